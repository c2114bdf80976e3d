// The draws of ir/draws.hpp and their slopes, an element at a time and in float64.

#include "ir/draws.hpp"

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "ir/gamma_slope.hpp"

namespace plait::cpu {
namespace {

/// Each takes tens of nanoseconds.
constexpr double kLeastDrawsEach = 1024;

struct Uniforms {
  static constexpr double resolution = 0x1p-53;

  double operator()(int i) const {
    return static_cast<double>(static_cast<int64_t>(ir::lanes::expand_key(key, i) >> 11) | 1) * resolution;
  }

  std::uint64_t key;
};

/// Stores `f(i, first[i], second[i])` for each element. `second` may be left out.
template <class F>
void map_parameters(const ir::Operand& first, const ir::Operand& second, void* result, const F& f) {
  const bool is_wide = first.dtype == float64;
  const void *firsts = first.data(), *seconds = second ? second.data() : firsts;
  const auto read = [is_wide](const void* values, int64_t i) {
    return is_wide ? static_cast<const double*>(values)[i] : static_cast<const float*>(values)[i];
  };
  parallel_ranges(workers_for(first.numel(), kLeastDrawsEach), first.numel(), [&](int, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double value = f(i, read(firsts, i), read(seconds, i));
      if (is_wide) {
        static_cast<double*>(result)[i] = value;
      } else {
        static_cast<float*>(result)[i] = static_cast<float>(value);
      }
    }
  });
}

}  // namespace

ir::Kernel offer_draws(const ir::Draws& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor, kRowMajor}, [](const ir::Draws& p, ir::Launch& launch) {
    const auto* keys = p.keys.data<std::uint64_t>();
    map_parameters(p.first, p.second, launch.make(), [&](int64_t i, double first, double second) {
      return ir::lanes::draw(p.law, first, second, Uniforms{keys[i]});
    });
  });
}

ir::Kernel offer_log_gamma_slope(const ir::LogGammaSlope& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::LogGammaSlope& p, ir::Launch& launch) {
    const double tolerance = p.log_draw.dtype == float64 ? 0x1p-53 : 0x1p-28;
    map_parameters(p.concentration, p.log_draw, launch.make(),
                   [=](int64_t, double a, double log_x) { return ir::lanes::gamma_slope(a, log_x, tolerance); });
  });
}

}  // namespace plait::cpu
