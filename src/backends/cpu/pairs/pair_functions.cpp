// Functions of two numbers that loop, a pair at a time.

#include <bit>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "ir/incomplete_gamma.hpp"

namespace plait::cpu {
namespace {

template <class T, class F>
void map_pairs(const ir::Operand& first, const ir::Operand& second, ir::Launch& launch, const F& f) {
  // Each takes tens of nanoseconds.
  constexpr double kLeastEach = 512;
  const T *const a = first.data<T>(), *const b = second.data<T>();
  T* const out = launch.make<T>();
  parallel_ranges(workers_for(first.numel(), kLeastEach), first.numel(), [&](int, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = static_cast<T>(f(a[i], b[i]));
  });
}

/// Stein's algorithm, which needs no division.
std::uint64_t common_divisor(std::uint64_t a, std::uint64_t b) {
  if (a == 0 || b == 0) return a | b;
  const int twos = std::countr_zero(a | b);
  a >>= std::countr_zero(a);
  b >>= std::countr_zero(b);
  while (a != b) {
    const std::uint64_t least = std::min(a, b);
    b = (std::max(a, b) - least) >> std::countr_zero(a - b);
    a = least;
  }
  return a << twos;
}

}  // namespace

ir::Kernel offer_gamma_share(const ir::GammaShare& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::GammaShare& p, ir::Launch& launch) {
    const auto share = [&p](double a, double x) { return ir::lanes::gamma_share(a, x, p.is_upper, p.tolerance); };
    p.a.dtype == float64 ? map_pairs<double>(p.a, p.x, launch, share) : map_pairs<float>(p.a, p.x, launch, share);
  });
}

ir::Kernel offer_common_divisor(const ir::CommonDivisor& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::CommonDivisor& p, ir::Launch& launch) {
    visit_bits(p.a.dtype, [&]<class Bits>(Bits) {
      const auto size_of = [is_signed = is_signed_integer(p.a.dtype)](Bits x) {
        return is_signed && static_cast<std::make_signed_t<Bits>>(x) < 0 ? static_cast<Bits>(-x) : x;
      };
      map_pairs<Bits>(p.a, p.b, launch, [=](Bits a, Bits b) { return common_divisor(size_of(a), size_of(b)); });
    });
  });
}

}  // namespace plait::cpu
