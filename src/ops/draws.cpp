// Draws from distributions other than the uniform and the normal.

#include <plait/ops/elementwise.hpp>

#include "ops/random_source.hpp"
#include "primitives/arithmetic/draws.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

RandomSource source_like(const char* name, In x, const GeneratorOption& options) {
  return {name, x.shape(), x.device(), options.generator};
}

void check_positive_number(const char* name, const char* what, double value) {
  if (!(value > 0)) fail<ValueError>("{}: {} must be positive, not {}", name, what, value);
}

Tensor coin_flips(In like, double p, const GeneratorOption& options) {
  check_probability("bernoulli", "a probability", p);
  return source_like("bernoulli", like, options).uniform(float32) < p;
}

/// One draw for each element of the parameters, which have one shape and dtype. It has no history.
Tensor draw_each(const char* name, Law law, const GeneratorOption& options, In first, In second = {}) {
  const auto of_slab = [&](In first, In second) {
    return draw_by_keys(law, source_like(name, first, options).bits(), first, second);
  };
  return unrecorded([&] { return by_slabs(slabs_of(first, 0), of_slab, first, second); });
}

void check_concentrations(const char* name, In concentration) {
  check_floating(name, concentration.dtype());
  const Tensor a = concentration.detach();
  check_each(name, a, (a > 0) & (a < kInfinity), "a concentration must be positive and finite");
}

/// In the dtype of `concentration`, which is a working type.
Tensor log_gamma_draws(const char* name, In concentration, const GeneratorOption& options) {
  Tensor y = draw_each(name, Law::log_gamma, options, concentration);
  const auto rule = [](In g, In concentration, In y) { return g * log_gamma_slope(concentration, y); };
  record_elementwise(name, y, wrt(concentration, rule, concentration, y));
  return y;
}

}  // namespace

Tensor bernoulli(In probabilities, const GeneratorOption& options) {
  check_floating("bernoulli", probabilities.dtype());
  const Tensor p = widened(probabilities.detach());
  check_each("bernoulli", p, (p >= 0) & (p <= 1), "a probability must be within [0, 1]");
  const Tensor draws = RandomSource("bernoulli", p.shape(), p.device(), options.generator).uniform(p.dtype());
  Tensor y = (draws < p).to(probabilities.dtype());
  record_elementwise("bernoulli", y, wrt(probabilities, zero_gradient));
  return y;
}

Tensor bernoulli(In x, Number p, const GeneratorOption& options) {
  // Each example has a derivative of its own, even where they all draw the same.
  Tensor y = row_major_copy(batched_like(coin_flips(x, p, options).to(x.dtype()), x));
  record_elementwise("bernoulli", y, wrt(x, zero_gradient));
  return y;
}

In bernoulli_(In x, const Operand& p, const GeneratorOption& options) {
  if (p.tensor() != nullptr) return x.copy_(bernoulli(p.tensor()->expand_as(x), options));
  return write("bernoulli_", x, coin_flips(x, p.number().to<double>(), options));
}

In exponential_(In x, double rate, const GeneratorOption& options) {
  check_positive_number("exponential_", "lambd", rate);
  return write("exponential_", x, source_like("exponential_", x, options).exponential(x.dtype()) / rate);
}

In cauchy_(In x, double median, double sigma, const GeneratorOption& options) {
  check_floating("cauchy_", x.dtype());
  check_positive_number("cauchy_", "sigma", sigma);
  const DType dtype = working_type(x.dtype());
  // Half a step makes the angles symmetric, and keeps them from the pole.
  const Tensor centred = source_like("cauchy_", x, options).uniform(dtype) - 0.5 + finfo(dtype).eps / 4;
  const double below_pi = std::numbers::pi * (1 - finfo(dtype).eps / 2);
  return write("cauchy_", x, median + sigma * tan(below_pi * centred));
}

In log_normal_(In x, double mean, double std, const GeneratorOption& options) {
  check_positive_number("log_normal_", "std", std);
  return write("log_normal_", x, exp(source_like("log_normal_", x, options).normal(x.dtype()) * std + mean));
}

In geometric_(In x, double p, const GeneratorOption& options) {
  check_not_bool("geometric_", x.dtype());
  if (!(p > 0 && p < 1)) fail<ValueError>("geometric_: p must be within (0, 1), not {}", p);
  const DType dtype = x.is_floating_point() ? x.dtype() : widest_float(x.device());
  return write("geometric_", x, ceil(source_like("geometric_", x, options).exponential(dtype) / -std::log1p(-p)));
}

Tensor poisson(In rates, const GeneratorOption& options) {
  check_floating("poisson", rates.dtype());
  const Tensor rate = widened(rates.detach());
  check_each("poisson", rate, (rate >= 0) & (rate < kInfinity), "a rate must be finite and at least 0");
  Tensor y = draw_each("poisson", Law::poisson, options, rate).to(rates.dtype());
  record_elementwise("poisson", y, wrt(rates, zero_gradient));
  return y;
}

Tensor binomial(In count, In probabilities, const GeneratorOption& options) {
  check_floating("binomial", count.dtype());
  check_alike("binomial", count, probabilities);
  const Shape shape = broadcast_shapes("binomial", count.shape(), probabilities.shape());
  const Tensor n = widened(count.detach()), p = widened(probabilities.detach());
  check_each("binomial", n, (n >= 0) & (n - floor(n) == 0), "a count must be a whole number and at least 0");
  check_each("binomial", p, (p >= 0) & (p <= 1), "a probability must be within [0, 1]");
  const Tensor draws = draw_each("binomial", Law::binomial, options, n.expand(shape), p.expand(shape));
  Tensor y = ordered_as({count, probabilities}, draws.to(count.dtype()));
  record_elementwise("binomial", y, wrt(count, zero_gradient), wrt(probabilities, zero_gradient));
  return y;
}

Tensor standard_gamma(In concentration, const GeneratorOption& options) {
  check_concentrations("standard_gamma", concentration);
  const Tensor a = widened(concentration);
  Tensor y = maximum(draw_each("standard_gamma", Law::gamma, options, a), finfo(a.dtype()).tiny);
  const auto rule = [](In g, In a, In y) { return g * (y * log_gamma_slope(a, log(y))); };
  record_elementwise("standard_gamma", y, wrt(a, rule, a, y));
  if (a.dtype() == concentration.dtype()) return y;
  return maximum(y, finfo(concentration.dtype()).tiny).to(concentration.dtype());
}

Tensor log_standard_gamma(In concentration, const GeneratorOption& options) {
  check_concentrations("log_standard_gamma", concentration);
  return log_gamma_draws("log_standard_gamma", widened(concentration), options).to(concentration.dtype());
}

Tensor sample_dirichlet(In concentration, const GeneratorOption& options) {
  constexpr const char* kName = "sample_dirichlet";
  check_concentrations(kName, concentration);
  if (concentration.ndim() == 0) fail<DimensionError>("{}: the concentrations need a dimension, but are 0-d", kName);
  const FloatInfo limits = finfo(concentration.dtype());
  const auto of_rows = [&](In rows) {
    // The logarithms of large draws differ only in their last digits, and those of tiny ones may be out of range.
    const Tensor logs = log_gamma_draws(kName, rows.to(widest_float(rows.device())), options);
    const Tensor shares = softmax(maximum(logs, -finfo(logs.dtype()).max), -1);
    return clamp(shares, limits.tiny, 1 - limits.eps / 2).to(rows.dtype());
  };
  return by_slabs(slabs_of(concentration, dim_bit(concentration.ndim() - 1)), of_rows, concentration);
}

}  // namespace plait
