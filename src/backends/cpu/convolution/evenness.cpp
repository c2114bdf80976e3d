#include "backends/cpu/convolution/evenness.hpp"
#include "backends/cpu/simd/kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace plait::cpu::conv {
namespace {

// One filter of normal taps in ten thousand is past the first.
constexpr float kStrayRatio = 1 << 17;
constexpr float kStrayRatioOfOneSign = 1 << 5;
// A stray costs about twenty times what another filter does, and the direct method about twice.
constexpr int64_t kFiltersForEachStray = 24;
// About twice the most that any output channel has in trained ResNets, dead channels included.
constexpr float kMostSpread = 64;
constexpr float kMostWeightedSpread = 256;

/// Whether `is_found` holds for one of `values`. It looks in stretches that the compiler can vectorise.
template <class F>
bool any_of(std::span<const float> values, const F& is_found) {
  constexpr std::size_t kStretch = 16;
  std::size_t i = 0;
  for (; i + kStretch <= values.size(); i += kStretch) {
    int found = 0;
    for (std::size_t j = 0; j < kStretch; ++j) found |= is_found(values[i + j]) ? 1 : 0;
    if (found != 0) return true;
  }
  return std::any_of(values.begin() + static_cast<int64_t>(i), values.end(), is_found);
}

}  // namespace

bool has_one_sign(std::span<const float> values) {
  return any_of(values, [](float value) { return value < 0; }) != any_of(values, [](float value) { return value > 0; });
}

bool are_round_numbers(std::span<const float> values) {
  // All but five of the significant bits, which leaves out bfloat16.
  constexpr std::uint32_t kLowBits = (1U << 19U) - 1;
  const auto is_round = [](float value) {
    return (std::bit_cast<std::uint32_t>(value) & kLowBits) == 0 || value == std::trunc(value);
  };
  return std::ranges::all_of(values, is_round) && any_of(values, [](float value) { return value != 0; });
}

Evenness::Evenness(const Convolution& c, bool has_one_sign)
    : c_(c),
      stray_ratio_(has_one_sign ? kStrayRatioOfOneSign : kStrayRatio),
      most_strays_(1 + c.groups * c.out * c.in / kFiltersForEachStray),
      strays_(most_strays_) {}

void Evenness::survey(const Filters& filters, int64_t out, int64_t in, Spreads& spreads) {
  RowSurvey rows[kMostRows];
  simd_.survey_filters(filters, stray_ratio_, spreads, rows);
  for (int64_t k = 0; k < filters.count; ++k) {
    const auto [has_stray, is_uneven] = rows[k];
    for (int64_t channel = 0; (has_stray || is_uneven) && channel < filters.channels; ++channel) {
      const auto tap = [&](int64_t t) -> float& { return filters.data[(9 * k + t) * filters.row + channel]; };
      float least = std::abs(tap(0)), greatest = least;
      for (int64_t t = 1; t < 9; ++t) {
        least = std::min(least, std::abs(tap(t)));
        greatest = std::max(greatest, std::abs(tap(t)));
      }
      if (!(greatest > least * (is_uneven ? 1 : stray_ratio_))) continue;
      const int64_t place = stray_count_.fetch_add(1, std::memory_order_relaxed);
      if (place >= most_strays_) return reject();
      strays_.data()[place] = (out + channel) * c_.in + in + k;
      for (int64_t t = 0; t < 9; ++t) tap(t) = 0;
    }
  }
}

void Evenness::judge(const Spreads& spreads, int64_t channels) {
  for (int64_t i = 0; i < channels; ++i) {
    if (spreads.greatest[i] > kMostSpread * spreads.least[i] ||
        spreads.weighted_greatest[i] > kMostWeightedSpread * spreads.weighted_least[i])
      reject();
  }
}

std::span<const int64_t> Evenness::sorted_strays() {
  const std::span<int64_t> strays(strays_.data(), stray_count_.load());
  std::ranges::sort(strays);
  return strays;
}

int64_t Evenness::input_plane(int64_t filter, int64_t image) const {
  return (image * c_.groups + filter / c_.in / c_.out) * c_.in + filter % c_.in;
}

int64_t Evenness::output_plane(int64_t filter, int64_t image) const {
  return image * c_.groups * c_.out + filter / c_.in;
}

void Evenness::convolve_strays(const float* x, const float* weight, float* y) {
  const std::span<const int64_t> strays = sorted_strays();
  if (strays.empty()) return;
  const Phases phases(c_.window);
  const int64_t inputs = c_.window.inputs(), outputs = c_.window.outputs();
  const DenseLoop add = dense_loop(Op::add, float32, Splat::none);
  const int workers = workers_for(static_cast<double>(std::ssize(strays) * c_.batch * phases.size), kElementsPerWorker);
  const PerWorker<float> staged(workers, phases.size), terms(workers, outputs);
  parallel_tasks(workers, c_.batch, [&](int worker, int64_t image) {
    std::fill_n(staged[worker], phases.size, 0.F);
    for (const int64_t filter : strays) {
      const float* const from = x + input_plane(filter, image) * inputs;
      float* const to = y + output_plane(filter, image) * outputs;
      simd_.stage(phases, from, from + inputs, 0, staged[worker]);
      simd_.filter(phases, staged[worker], weight + 9 * filter, 0, terms[worker]);
      add(to, to, terms[worker], outputs);
    }
  });
}

void Evenness::correlate_strays(const float* x, const float* y, float* weight) {
  const std::span<const int64_t> strays = sorted_strays();
  if (strays.empty()) return;
  const Phases phases(c_.window);
  const int64_t inputs = c_.window.inputs(), outputs = c_.window.outputs();
  const int workers = workers_for(static_cast<double>(std::ssize(strays) * c_.batch * phases.size), kElementsPerWorker);
  const PerWorker<float> staged(workers, phases.size);
  parallel_tasks(workers, std::ssize(strays), [&](int worker, int64_t i) {
    const int64_t filter = strays[i];
    std::fill_n(staged[worker], phases.size, 0.F);
    std::fill_n(weight + 9 * filter, 9, 0.F);
    for (int64_t image = 0; image < c_.batch; ++image) {
      const float* const from = x + input_plane(filter, image) * inputs;
      const float* const given = y + output_plane(filter, image) * outputs;
      simd_.stage(phases, from, from + inputs, 0, staged[worker]);
      simd_.correlate(phases, staged[worker], given, given + outputs, weight + 9 * filter);
    }
  });
}

}  // namespace plait::cpu::conv
