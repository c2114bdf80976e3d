#include <numbers>

#include <plait/nn/activation.hpp>
#include <plait/ops/elementwise.hpp>

#include "ops/pointwise/composed.hpp"
#include "primitives/layers/dropout.hpp"

plait::Dim plait::detail::implied_softmax_dim(const char* operation, const Tensor& x) {
  if (x.ndim() > 2)
    fail<DimensionError>(
        "{}: shape {} needs a dim: give -1 for the last dimension, or {} for the one that PyTorch would guess",
        operation, x.shape(), x.ndim() == 3 ? 0 : 1);
  return -1;
}

namespace plait::nn::functional {
namespace {

/// The standard normal density at zero.
constexpr double kNormalPeak = std::numbers::inv_sqrtpi * std::numbers::sqrt2 / 2;

Tensor activation(const char* name, In x, const Curve& value, const Curve& slope) {
  check_floating(name, x.dtype());
  return with_slope(name, x, value, slope);
}

/// `scale * x` where `x` is positive, else `scale * alpha * (exp(x / width) - 1)`.
Tensor exponential_linear(const char* name, In x, double alpha, double scale, double width) {
  const double depth = alpha * scale;
  const auto narrowed = [width](In x) { return width == 1 ? x : x / width; };
  return activation(
      name, x, [=](In x) { return where(x > 0, scale == 1 ? x : x * scale, expm1(narrowed(x)) * depth); },
      // The stand-in keeps an overflow in the unused branch out of the second derivative.
      [=](In x) { return where(x > 0, scale, exp(narrowed(where(x >= 0, 0, x))) * (depth / width)); });
}

Tensor normal_density(In x) { return exp(x * x * -0.5) * kNormalPeak; }

/// The chance that a standard normal number is below `x`.
Tensor normal_below(In x) {
  Tensor y = elementwise("gelu", {Op::normal_cdf, x.dtype(), x.dtype()}, {x});
  const auto rule = [](In g, In x) { return g * normal_density(x); };
  record_elementwise("gelu", y, wrt(x, rule, x));
  return y;
}

Tensor exact_gelu(In x) {
  const auto slope = [](In x) { return normal_below(x) + x * normal_density(x); };
  return activation(
      "gelu", x, [](In x) { return x * normal_below(x); }, slope);
}

Tensor tanh_gelu(In x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the lower tail.
  static constexpr double kLinear = 4 * kNormalPeak;
  static constexpr double kCubic = kLinear * 0.044715;
  const auto gate = [](In x) { return sigmoid((x * x * kCubic + kLinear) * x); };
  const auto slope = [gate](In x) {
    const Tensor open = gate(x);
    // This vanishes long before the cube of x overflows, so it is multiplied first.
    const Tensor change = open * (1 - open) * x;
    return open + change * kLinear + change * x * x * (3 * kCubic);
  };
  return activation(
      "gelu", x, [gate](In x) { return x * gate(x); }, slope);
}

}  // namespace

Tensor elu(In x, Number alpha) { return exponential_linear("elu", x, alpha, 1, 1); }

Tensor celu(In x, Number alpha) {
  if (alpha == 0) fail<ValueError>("celu: alpha must not be 0");
  return exponential_linear("celu", x, alpha, 1, alpha);
}

Tensor selu(In x) { return exponential_linear("selu", x, 1.6732632423543772, 1.0507009873554805, 1); }

Tensor mish(In x) {
  // With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2). That is 1 from here on, even in float64.
  static constexpr double kSaturated = 21;
  const auto value = [](In x) {
    const Tensor e = exp(minimum(x, kSaturated));
    const Tensor n = e * (e + 2);
    return x * (n / (n + 2));
  };
  const auto slope = [](In x) {
    const Tensor capped = minimum(x, kSaturated);
    const Tensor e = exp(capped);
    const Tensor n = e * (e + 2);
    const Tensor below = n + 2;
    return (n + capped * (4 * e * (e + 1) / below)) / below;
  };
  return activation("mish", x, value, slope);
}

Tensor tanhshrink(In x) {
  return with_slope(
      "tanhshrink", x, [](In x) { return x - tanh(x); }, [](In x) { return square(tanh(x)); });
}

Tensor softsign(In x) {
  return with_slope(
      "softsign", x, [](In x) { return x / (1 + abs(x)); }, [](In x) { return square(1 / (1 + abs(x))); });
}

Tensor glu(In x, Dim dim) {
  check_floating("glu", x.dtype());
  if (x.ndim() == 0) fail<DimensionError>("glu: the input needs a dimension to halve");
  const auto along = static_cast<int64_t>(wrap_dim("glu", dim, x.ndim()));
  const int64_t half = x.size(along) / 2;
  if (x.size(along) % 2 != 0) fail<ShapeError>("glu: cannot halve dimension {} of shape {}", along, x.shape());
  const Tensor values = x.narrow(along, 0, half), gates = x.narrow(along, half, half);
  Tensor y = unrecorded([&] { return (widened(values) * sigmoid(widened(gates))).to(x.dtype()); });
  const auto by_values = [](In g, In gates) { return widened(g) * sigmoid(widened(gates)); };
  const auto by_gates = [](In g, In values, In gates) {
    const Tensor open = sigmoid(widened(gates));
    return (1 - open) * open * widened(values) * widened(g);
  };
  record_elementwise("glu", y, wrt(values, by_values, gates), wrt(gates, by_gates, values, gates));
  return y;
}

Tensor gelu(In x, GeluOptions options) {
  if (options.approximate == "none") return exact_gelu(x);
  if (options.approximate == "tanh") return tanh_gelu(x);
  fail<ValueError>(R"(gelu: approximate must be "none" or "tanh", not "{}")", options.approximate);
}

Tensor silu(In x) {
  const auto slope = [](In x) {
    const Tensor open = sigmoid(x);
    return open * (1 + x * (1 - open));
  };
  return activation(
      "silu", x, [](In x) { return x * sigmoid(x); }, slope);
}

Tensor softplus(In x, SoftplusOptions options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, softplus, x, options);
  const auto value = [options](In x) {
    const auto formula = [](In x, Settings settings) {
      const auto [beta, threshold] = settings;
      const Tensor scaled = x * beta;
      return where(scaled > threshold, x, logsigmoid(-scaled) / -beta);
    };
    return replayed(formula, x, {options.beta, options.threshold});
  };
  const auto slope = [options](In x) {
    const Tensor scaled = x * options.beta;
    return where(scaled > options.threshold, 1, sigmoid(scaled));
  };
  return activation("softplus", x, value, slope);
}

Tensor logsigmoid(In x) {
  return activation(
      "logsigmoid", x, [](In x) { return (minimum(x, 0) - log1p(exp(-abs(x)))).contiguous(); },
      [](In x) { return sigmoid(-x); });
}

Tensor dropout(In x, Number p, Flag training) {
  check_probability("dropout", "p", p);
  const double chance = p;
  if (!training || chance == 0) return x;
  check_floating("dropout", x.dtype());
  return DropoutMask("dropout", chance, x.numel())(x);
}

}  // namespace plait::nn::functional
