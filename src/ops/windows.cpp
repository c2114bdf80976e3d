#include <algorithm>
#include <cmath>
#include <numbers>

#include <plait/ops/math.hpp>
#include <plait/ops/windows.hpp>

#include "ops/pointwise/composed.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// `shape` is given each point's distance from the middle, which is 1 at the ends. Mirrored points so get equal bits.
Tensor tapered(const char* name, int64_t length, bool is_periodic, const TensorOptions& options, const Curve& shape) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  const Device device = options.device.value_or(get_default_device());
  check_floating(name, dtype);
  check_shape(name, {length});
  if (length <= 1) return ones({length}, {dtype, device, options.requires_grad});
  const int64_t span = is_periodic ? length : length - 1;
  const Tensor distances = in_widest(abs(2 * coordinates({length}, 0, device) - span)) / span;
  return as_leaf(shape(distances).to(dtype), options.requires_grad);
}

/// `i0` of one number, by a series whose terms are all positive.
double series_for_i0(double x) {
  double sum = 1 + x * 0, term = 1;
  for (int k = 1; term > sum * 1e-17; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

/// On a few numbers that is quicker than the many steps of `i0`.
Tensor window_i0(In x) {
  constexpr int64_t kFew = 64;
  if (x.numel() > kFew || !is_free_to_read(x.device())) return i0(x);
  std::vector<double> values = x.to_vector<double>();
  std::ranges::transform(values, values.begin(), series_for_i0);
  return tensor(values, {x.dtype(), x.device()});
}

Tensor half_wave(In distance) { return cos(distance * std::numbers::pi); }

}  // namespace

Tensor bartlett_window(int64_t length, Flag periodic, const TensorOptions& options) {
  return tapered("bartlett_window", length, periodic, options, [](In t) { return 1 - t; });
}

Tensor hann_window(int64_t length, Flag periodic, const TensorOptions& options) {
  return tapered("hann_window", length, periodic, options, [](In t) { return 0.5 + 0.5 * half_wave(t); });
}

Tensor hamming_window(int64_t length, Flag periodic, double alpha, double beta, const TensorOptions& options) {
  return tapered("hamming_window", length, periodic, options, [=](In t) { return alpha + beta * half_wave(t); });
}

Tensor blackman_window(int64_t length, Flag periodic, const TensorOptions& options) {
  return tapered("blackman_window", length, periodic, options, [](In t) {
    // As a product, it is exactly 0 at the ends and nowhere negative.
    const Tensor wave = half_wave(t);
    return (1 + wave) * (0.34 + 0.16 * wave);
  });
}

Tensor kaiser_window(int64_t length, Flag periodic, double beta, const TensorOptions& options) {
  return tapered("kaiser_window", length, periodic, options, [beta](In t) {
    const Tensor peak = window_i0(t.new_full({1}, beta));
    if (!holds_everywhere(isfinite(peak)))
      fail<ValueError>("kaiser_window: i0 of a beta of {} is beyond {}", beta, t.dtype());
    return window_i0(beta * sqrt((1 - t) * (1 + t))) / peak;
  });
}

}  // namespace plait
