#include "primitives/images/filter_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/rounding.hpp"

namespace plait {
namespace {

/// How far from its centre a filter is not zero.
int reach_of(FilterKind kind) { return kind == FilterKind::linear ? 1 : kind == FilterKind::cubic ? 2 : 3; }

double weight_at(double gap, const ResizeFilter& filtering) {
  gap = std::abs(gap);
  const int reach = reach_of(filtering.kind);
  if (gap >= reach) return 0;
  if (filtering.kind == FilterKind::linear) return 1 - gap;
  if (filtering.kind == FilterKind::lanczos) {
    const double angle = std::numbers::pi * gap;
    return gap == 0 ? 1 : reach * std::sin(angle) * std::sin(angle / reach) / (angle * angle);
  }
  // Antialiasing follows Pillow, and the plain filter OpenCV.
  const double a = filtering.antialiases ? -0.5 : ir::Sampling::kCubicSlope;
  return gap < 1 ? ((a + 2) * gap - (a + 3)) * gap * gap + 1 : (((gap - 5) * gap + 8) * gap - 4) * a;
}

ir::Band blank_band(const Resizing& resizing, int64_t width) {
  const auto [from, to, factor] = resizing;
  width = std::min(width, from);
  return {from, width, std::vector<int64_t>(to), std::vector<int64_t>(to), std::vector<double>(to * width)};
}

/// Taps beyond an end fall on the place at that end.
template <class T>
ir::Band interpolating_band(const Resizing& resizing, const ResizeFilter& filtering) {
  const int reach = reach_of(filtering.kind);
  const T step = resizing.step<T>(filtering.aligns_corners);
  ir::Band band = blank_band(resizing, 2 * reach);
  const auto inside = [&](int64_t place) { return std::clamp<int64_t>(place, 0, band.from - 1); };
  for (int64_t i = 0; i < resizing.to; ++i) {
    const auto own = static_cast<T>(i);
    T centre = filtering.aligns_corners ? step * own : std::fma(step, own + T{0.5}, T{-0.5});
    if (filtering.kind == FilterKind::linear) centre = std::max<T>(centre, 0);
    const int64_t before = std::min(static_cast<int64_t>(std::floor(centre)), band.from - 1);
    const double share = std::min<T>(centre - static_cast<T>(before), 1);
    band.firsts[i] = inside(before + 1 - reach);
    band.counts[i] = inside(before + reach) + 1 - band.firsts[i];
    for (int k = 1 - reach; k <= reach; ++k)
      band.weights[i * band.width + inside(before + k) - band.firsts[i]] += weight_at(k - share, filtering);
  }
  return band;
}

/// The filter is as wide as a step, and its weights within the input are scaled to add up to 1.
template <class T>
ir::Band antialiasing_band(const Resizing& resizing, const ResizeFilter& filtering) {
  const T step = resizing.step<T>(filtering.aligns_corners), stretch = std::max<T>(step, 1);
  const T reach = static_cast<T>(reach_of(filtering.kind)) * stretch;
  ir::Band band = blank_band(resizing, 2 * static_cast<int64_t>(std::ceil(reach)) + 1);
  for (int64_t i = 0; i < resizing.to; ++i) {
    const auto centre = static_cast<T>(step * (static_cast<double>(i) + 0.5));
    const auto nearest = [&](T place) { return std::clamp<int64_t>(std::floor(place + 0.5), 0, band.from); };
    const int64_t first = band.firsts[i] = std::min(nearest(centre - reach), band.from - 1);
    band.counts[i] = std::clamp<int64_t>(nearest(centre + reach) - first, 0, band.width);
    const std::span weights(band.weights.data() + i * band.width, band.counts[i]);
    double total = 0;
    for (int64_t k = 0; k < band.counts[i]; ++k)
      total += weights[k] = weight_at((static_cast<double>(first + k) + 0.5 - centre) / stretch, filtering);
    for (double& weight : weights) weight /= total == 0 ? 1 : total;
  }
  return band;
}

}  // namespace

ir::Band filter_weights(const Resizing& resizing, const ResizeFilter& filtering) {
  // At the same size, only PyTorch's plain cubic still goes by a factor such as 1.01.
  const bool follows_factor = filtering.kind == FilterKind::cubic && !filtering.antialiases;
  if (resizing.from == resizing.to && (!follows_factor || resizing.step<double>(filtering.aligns_corners) == 1))
    return {};
  if (filtering.antialiases)
    return (filtering.is_double ? antialiasing_band<double> : antialiasing_band<float>)(resizing, filtering);
  return (filtering.is_double ? interpolating_band<double> : interpolating_band<float>)(resizing, filtering);
}

ir::Band area_weights(const Resizing& resizing) {
  const auto [from, to, factor] = resizing;
  if (from == to) return {};
  ir::Band band = blank_band(resizing, divide_up(from, to) + 1);
  for (int64_t i = 0; i < to; ++i) {
    band.firsts[i] = i * from / to;
    band.counts[i] = divide_up((i + 1) * from, to) - band.firsts[i];
    std::fill_n(band.weights.begin() + i * band.width, band.counts[i], 1 / static_cast<double>(band.counts[i]));
  }
  return band;
}

}  // namespace plait
