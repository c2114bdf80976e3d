#include <cmath>
#include <numbers>

#include <plait/nn/init.hpp>
#include <plait/ops/creation.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/ops/reduction.hpp>

#include "primitives/common.hpp"

namespace plait::nn::init {
namespace {

struct Fans {
  double in;
  double out;
};

/// At least 1, so that an empty weight needs no case of its own.
Fans fans_of(const char* name, In x) {
  if (x.ndim() < 2) fail<DimensionError>("{}: a weight needs at least 2 dimensions, not shape {}", name, x.shape());
  const auto kernel = static_cast<double>(numel(Shape(x.shape().begin() + 2, x.shape().end())));
  return {std::max(1.0, kernel * x.size(1)), std::max(1.0, kernel * x.size(0))};
}

double xavier_deviation(const char* name, In x, double gain) {
  const Fans fans = fans_of(name, x);
  return gain * std::sqrt(2 / (fans.in + fans.out));
}

double kaiming_deviation(const char* name, In x, const KaimingOptions& options) {
  if (options.mode != "fan_in" && options.mode != "fan_out")
    fail<ValueError>(R"({}: mode must be "fan_in" or "fan_out", not "{}")", name, options.mode);
  const Fans fans = fans_of(name, x);
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(options.mode == "fan_in" ? fans.in : fans.out);
}

In uniform_with_deviation(In x, double deviation, const GeneratorOption& options) {
  const double bound = std::numbers::sqrt3 * deviation;
  return uniform_(x, -bound, bound, options);
}

void check_is_matrix(const char* name, In x) {
  if (x.ndim() != 2) fail<DimensionError>("{}: needs a matrix, not shape {}", name, x.shape());
}

/// Gram and Schmidt's method in place, by halves so that the work is in matrix products.
void orthonormalize(In rows) {
  const int64_t count = rows.size(0);
  if (count == 1) return void(rows.div_(norm(rows)));
  const Tensor first = rows.narrow(0, 0, count / 2), rest = rows.narrow(0, count / 2, count - count / 2);
  orthonormalize(first);
  rest.sub_(matmul(matmul(rest, first.t()), first));
  orthonormalize(rest);
}

}  // namespace

In zeros_(In x) { return constant_(x, 0); }
In ones_(In x) { return constant_(x, 1); }

In constant_(In x, Scalar value) {
  const NoGrad guard;
  return x.fill_(value);
}

In uniform_(In x, double low, double high, const GeneratorOption& options) {
  const NoGrad guard;
  return x.uniform_(low, high, options);
}

In normal_(In x, double mean, double std, const GeneratorOption& options) {
  const NoGrad guard;
  return x.normal_(mean, std, options);
}

In trunc_normal_(In x, double mean, double std, double low, double high, const GeneratorOption& options) {
  check_floating("trunc_normal_", x.dtype());
  if (!(std > 0 && low <= high))
    fail<ValueError>("trunc_normal_: needs a positive std and ordered bounds, not {} and [{}, {}]", std, low, high);
  // The inverse of the distribution function, at uniform draws between its values at the bounds.
  const double spread = std * std::numbers::sqrt2;
  const Tensor levels = x.new_empty(x.shape(), {widest_float(x.device())});
  const double from = std::erf((low - mean) / spread);
  const double to = std::erf((high - mean) / spread);
  if (low < high && to - from < 1024 * finfo(levels.dtype()).eps)
    fail<ValueError>("trunc_normal_: [{}, {}] holds too little of a normal with mean {} and std {} to draw from", low,
                     high, mean, std);
  // An end of (-1, 1) would give an infinity.
  const double edge = 1 - finfo(levels.dtype()).eps;
  const NoGrad guard;
  return x.copy_(clamp(erfinv(levels.uniform_(from, to, options).clamp(-edge, edge)) * spread + mean, low, high));
}

In eye_(In x) {
  check_is_matrix("eye_", x);
  const NoGrad guard;
  return x.copy_(eye(x.size(0), x.size(1), {x.dtype(), x.device()}));
}

In dirac_(In x, int64_t groups) {
  if (x.ndim() < 3 || x.ndim() > 5) fail<DimensionError>("dirac_: needs 3 to 5 dimensions, not shape {}", x.shape());
  if (groups < 1 || x.size(0) % groups != 0)
    fail<ValueError>("dirac_: {} output channels do not divide into {} groups", x.size(0), groups);
  if (x.numel() == 0) return x;
  Tensor centre = zeros_(x).detach();
  while (centre.ndim() > 2) centre = centre.select(2, centre.size(2) / 2);
  const int64_t each = x.size(0) / groups;
  centre.unflatten(0, {groups, each}).copy_(eye(each, x.size(1), {x.dtype(), x.device()}));
  return x;
}

In orthogonal_(In x, double gain, const GeneratorOption& options) {
  check_floating("orthogonal_", x.dtype());
  if (x.ndim() < 2) fail<DimensionError>("orthogonal_: needs at least 2 dimensions, not shape {}", x.shape());
  if (x.numel() == 0 || x.is_meta()) return x;
  const NoGrad guard;
  const NoAutocast exact;
  const int64_t out = x.size(0), in = x.numel() / out;
  const Tensor rows = x.new_empty({std::min(out, in), std::max(out, in)}, {widest_float(x.device())});
  orthonormalize(rows.normal_(0, 1, options));
  // One sweep loses as many digits as the draw is ill-conditioned, which only a wider dtype has to spare.
  if (rows.dtype() == working_type(x.dtype())) orthonormalize(rows);
  return x.copy_((gain * (out <= in ? rows : rows.t())).reshape(x.shape()));
}

In sparse_(In x, double sparsity, double std, const GeneratorOption& options) {
  check_is_matrix("sparse_", x);
  if (!(sparsity >= 0)) fail<ValueError>("sparse_: sparsity must be at least 0, not {}", sparsity);
  const NoGrad guard;
  x.normal_(0, std, options);
  const Tensor shuffled_rows = x.new_empty(x.shape(), {widest_float(x.device())}).uniform_(0, 1, options).argsort(0);
  const auto zeros = static_cast<int64_t>(std::ceil(std::min(sparsity, 1.0) * static_cast<double>(x.size(0))));
  return x.copy_(where(shuffled_rows < zeros, 0, x.detach()));
}

double calculate_gain(std::string_view nonlinearity, std::optional<double> slope) {
  for (const std::string_view name :
       {"linear", "sigmoid", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"})
    if (nonlinearity == name) return 1;
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "selu") return 0.75;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + std::pow(slope.value_or(0.01), 2)));
  fail<ValueError>(R"(calculate_gain: no gain is known for "{}")", nonlinearity);
}

In xavier_uniform_(In x, double gain, const GeneratorOption& options) {
  return uniform_with_deviation(x, xavier_deviation("xavier_uniform_", x, gain), options);
}

In xavier_normal_(In x, double gain, const GeneratorOption& options) {
  return normal_(x, 0, xavier_deviation("xavier_normal_", x, gain), options);
}

In kaiming_uniform_(In x, const KaimingOptions& options) {
  return uniform_with_deviation(x, kaiming_deviation("kaiming_uniform_", x, options), {options.generator});
}

In kaiming_normal_(In x, const KaimingOptions& options) {
  return normal_(x, 0, kaiming_deviation("kaiming_normal_", x, options), {options.generator});
}

}  // namespace plait::nn::init
