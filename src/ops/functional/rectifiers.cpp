// The activations that are made of straight pieces.

#include <cmath>

#include <plait/nn/activation.hpp>
#include <plait/ops/random.hpp>

#include "ops/pointwise/composed.hpp"

namespace plait {
namespace {

/// `y`, which follows `x` with a slope of 1 but where `x` `is_flat`. There even an infinite gradient gives 0.
Tensor with_flats(const char* name, In x, Tensor y, const Curve& is_flat) {
  if (!is_recorded(x)) return y;
  const auto rule = [is_flat](In g, In x) { return where(is_flat(x), 0, g); };
  record_elementwise(name, y, wrt(x, rule, x));
  return y;
}

Curve within(double radius) {
  return [radius](In x) { return abs(x) <= radius; };
}

/// A setting beside `x`. As in PyTorch, beside integers it loses its fraction.
Scalar setting_for(In x, double number) { return x.is_floating_point() ? Scalar(number) : round_to(int64, number); }

Tensor bounded(const char* name, In x, double low, double high) {
  check_not_bool(name, x.dtype());
  if (low > high) fail<ValueError>("{}: min_val {} exceeds max_val {}", name, low, high);
  Tensor y = unrecorded([&] { return clamp(x, setting_for(x, low), setting_for(x, high)); });
  return with_flats(name, x, std::move(y), [=](In x) { return ~((widened(x) > low) & (widened(x) < high)); });
}

Tensor hard_gate(In x) { return clamp(x + 3, 0, 6) / 6; }

/// `x` where it is positive, else `slopes * x`.
Tensor with_leaks(const char* name, In x, In slopes) {
  const auto leak = [](In value, In x, In slopes) { return where(x > 0, value, value * slopes); };
  Tensor y = unrecorded([&] { return leak(x, x, slopes); });
  const auto by_slopes = [](In g, In x) { return where(x > 0, 0, widened(g) * widened(x)); };
  record_elementwise(name, y, wrt(x, leak, x, slopes), wrt(slopes, by_slopes, x));
  return y;
}

}  // namespace

Tensor hardshrink(In x, double lambd) {
  check_floating("hardshrink", x.dtype());
  const Curve is_flat = within(lambd);
  return with_flats("hardshrink", x, unrecorded([&] { return where(is_flat(x), 0, x); }), is_flat);
}

Tensor prelu(In x, In weight) {
  if (is_autocasting()) return autocast(kLower, prelu, x, weight);
  check_floating("prelu", x.dtype());
  check_alike("prelu", x, weight);
  const int64_t channels = x.ndim() > 1 ? x.size(1) : 1;
  if (weight.ndim() > 1 || (weight.numel() != 1 && weight.numel() != channels))
    fail<ShapeError>("prelu: an input of shape {} needs a vector of 1 or {} weights, not shape {}", x.shape(), channels,
                     weight.shape());
  Shape column;
  column.resize(x.ndim(), 1);
  if (x.ndim() > 1) column[1] = weight.numel();
  return with_leaks("prelu", x, weight.reshape(column));
}

namespace nn::functional {

Tensor hardtanh(In x, Number min_val, Number max_val) { return bounded("hardtanh", x, min_val, max_val); }
Tensor relu6(In x) { return bounded("relu6", x, 0, 6); }

Tensor hardsigmoid(In x) {
  check_floating("hardsigmoid", x.dtype());
  Tensor y = unrecorded([&] { return hard_gate(widened(x)).to(x.dtype()); });
  const auto rule = [](In g, In x) { return where(abs(x) < 3, g / 6, 0); };
  record_elementwise("hardsigmoid", y, wrt(x, rule, x));
  return y;
}

Tensor hardswish(In x) {
  check_floating("hardswish", x.dtype());
  return with_slope(
      "hardswish", x, [](In x) { return x * hard_gate(x); },
      [](In x) { return where(x <= -3, 0, where(x < 3, x / 3 + 0.5, 1)); });
}

Tensor threshold(In x, Number threshold, Number value) {
  check_not_bool("threshold", x.dtype());
  const Curve is_flat = [limit = setting_for(x, threshold)](In x) { return widened(x) <= limit; };
  return with_flats("threshold", x, unrecorded([&] { return where(is_flat(x), setting_for(x, value), x); }), is_flat);
}

Tensor softshrink(In x, Number lambd) {
  check_floating("softshrink", x.dtype());
  const double radius = lambd;
  if (!(radius >= 0 && radius <= finfo(x.dtype()).max))
    fail<ValueError>("softshrink: lambd must be from 0 to the largest {}, not {}", x.dtype(), radius);
  return with_flats("softshrink", x, unrecorded([&] { return x - clamp(x, -radius, radius); }), within(radius));
}

Tensor rrelu(In x, const RReluOptions& options) {
  check_floating("rrelu", x.dtype());
  const double lower = options.lower, upper = options.upper;
  if (!(lower <= upper && std::isfinite(upper - lower)))
    fail<ValueError>("rrelu: lower and upper must be finite and in order, not {} and {}", lower, upper);
  if (!options.training) return leaky_relu(x, (lower + upper) / 2).contiguous();
  const Tensor draws = rand_like(x, {.dtype = working_type(x.dtype()), .generator = options.generator});
  return with_leaks("rrelu", x, (draws * (upper - lower) + lower).to(x.dtype())).contiguous();
}

}  // namespace nn::functional
}  // namespace plait
