// Distributions of real numbers that can be shifted.

#include "distributions/family.hpp"
#include "ops/pointwise/bessel.hpp"

namespace plait::distributions {
namespace {

Tensor location(Of d) { return d.loc; }
Tensor standardized(Of d, In x) { return (x - d.loc) / d.scale; }
Tensor placed(Of d, In z) { return d.loc + d.scale * z; }

Tensor normal_sample(Of d, const Shape& shape) { return placed(d, d.normal_draws(shape)); }

constexpr Family kNormal{
    .name = "Normal",
    .rules = {kLoc, kScale},
    .support = constraints::real,
    .sample = normal_sample,
    .rsample = normal_sample,
    .log_prob = [](Of d, In x) { return square(standardized(d, x)) * -0.5 - (log(d.scale) + kLogRootTwoPi); },
    .cdf = [](Of d, In x) { return erfc(standardized(d, x) / -sqrt2) / 2; },
    .icdf = [](Of d, In p) { return placed(d, erfinv(2 * p - 1) * sqrt2); },
    .mean = location,
    .mode = location,
    .variance = [](Of d) { return square(d.scale); },
    .stddev = [](Of d) { return d.scale; },
    .entropy = [](Of d) { return log(d.scale) + (0.5 + kLogRootTwoPi); },
};

constexpr Family kCauchy{
    .name = "Cauchy",
    .rules = {kLoc, kScale},
    .support = constraints::real,
    .rsample = [](Of d, const Shape& shape) { return placed(d, d.cauchy_draws(shape)); },
    .log_prob = [](Of d, In x) { return -log1p(square(standardized(d, x))) - (log(d.scale) + kLogPi); },
    .cdf = [](Of d, In x) { return atan2(d.scale, d.loc - x) / pi; },
    .icdf = [](Of d, In p) { return placed(d, tan(pi * (p - 0.5))); },
    .mean = [](Of d) { return d.filled(kNaN); },
    .mode = location,
    .variance = [](Of d) { return d.filled(kInfinity); },
    .entropy = [](Of d) { return log(d.scale) + (2 * ln2 + kLogPi); },
};

constexpr Family kLaplace{
    .name = "Laplace",
    .rules = {kLoc, kScale},
    .support = constraints::real,
    .rsample =
        [](Of d, const Shape& shape) {
          const Tensor size = d.exponential_draws(shape);
          return placed(d, where(d.uniform_draws(shape) < 0.5, -size, size));
        },
    .log_prob = [](Of d, In x) { return -abs(standardized(d, x)) - log(2 * d.scale); },
    .cdf =
        [](Of d, In x) {
          const Tensor z = standardized(d, x), is_below = z < 0;
          const Tensor tail = exp(where(is_below, z, -z)) / 2;
          return where(is_below, tail, 1 - tail);
        },
    .icdf =
        [](Of d, In p) {
          const Tensor is_below = p < 0.5, log_tail = log(2 * where(is_below, p, 1 - p));
          return placed(d, where(is_below, log_tail, -log_tail));
        },
    .mean = location,
    .mode = location,
    .variance = [](Of d) { return 2 * square(d.scale); },
    .stddev = [](Of d) { return sqrt2 * d.scale; },
    .entropy = [](Of d) { return log(2 * d.scale) + 1; },
};

constexpr Family kGumbel{
    .name = "Gumbel",
    .rules = {kLoc, kScale},
    .support = constraints::real,
    .rsample = [](Of d, const Shape& shape) { return placed(d, -log(d.exponential_draws(shape))); },
    .log_prob =
        [](Of d, In x) {
          const Tensor z = standardized(d, x);
          return -(z + exp(-z) + log(d.scale));
        },
    .cdf = [](Of d, In x) { return exp(-exp(-standardized(d, x))); },
    .icdf = [](Of d, In p) { return placed(d, -log(-log(p))); },
    .mean = [](Of d) { return d.loc + egamma * d.scale; },
    .mode = location,
    .variance = [](Of d) { return square(d.scale) * (pi * pi / 6); },
    .stddev = [](Of d) { return d.scale * (pi / std::sqrt(6.0)); },
    .entropy = [](Of d) { return log(d.scale) + (1 + egamma); },
};

Tensor student_log_norm(Of d) {
  // The two gamma functions nearly cancel when there are many degrees of freedom.
  const Tensor df = in_widest(d.df);
  return log(d.scale) + ((log(df) + kLogPi) / 2 + lgamma(df / 2) - lgamma((df + 1) / 2)).to(d.df.dtype());
}

constexpr Family kStudentT{
    .name = "StudentT",
    .rules = {{{"df", &Parameters::df, constraints::positive}, kLoc, kScale}},
    .support = constraints::real,
    .rsample =
        [](Of d, const Shape& shape) {
          const Tensor half = d.df / 2, z = d.normal_draws(shape);
          return placed(d, z * rsqrt(standard_gamma(half.expand(shape)) / half));
        },
    .log_prob = [](Of d,
                   In x) { return log1p(square(standardized(d, x)) / d.df) * ((d.df + 1) / -2) - student_log_norm(d); },
    .mean = [](Of d) { return where(d.df > 1, d.loc, kNaN); },
    .mode = location,
    .variance =
        [](Of d) {
          const Tensor finite = square(d.scale) * d.df / where(d.df > 2, d.df - 2, 1);
          return where(d.df > 1, where(d.df > 2, finite, kInfinity), kNaN);
        },
    .entropy =
        [](Of d) {
          const Tensor half = in_widest(d.df) / 2;
          return student_log_norm(d) + ((half + 0.5) * (digamma(half + 0.5) - digamma(half))).to(d.df.dtype());
        },
};

Tensor uniform_quantile(Of d, In p) { return d.low + p * (d.high - d.low); }

constexpr Family kUniform{
    .name = "Uniform",
    .rules = {{{"low", &Parameters::low}, {"high", &Parameters::high}}},
    .check = [](Of d) { check_each("Uniform", d.low.detach(), d.low < d.high, "low must be below high"); },
    .support_of = [](Of d) { return constraints::interval(d.low, d.high); },
    .rsample = [](Of d, const Shape& shape) { return uniform_quantile(d, d.uniform_draws(shape)); },
    .log_prob = [](Of d, In x) { return log(((x >= d.low) & (x < d.high)).to(d.low.dtype())) - log(d.high - d.low); },
    .cdf = [](Of d, In x) { return clamp((x - d.low) / (d.high - d.low), 0, 1); },
    .icdf = uniform_quantile,
    .mean = [](Of d) { return (d.low + d.high) / 2; },
    .mode = [](Of d) { return d.filled(kNaN); },
    .variance = [](Of d) { return square(d.high - d.low) / 12; },
    .stddev = [](Of d) { return (d.high - d.low) / std::sqrt(12.0); },
    .entropy = [](Of d) { return log(d.high - d.low); },
};

/// By rejection from a wrapped Cauchy distribution (Best and Fisher, 1979), in terms of the tangent of half the angle,
/// which loses no digits at any concentration.
Tensor von_mises_sample(Of d, const Shape& shape) {
  const Tensor k = in_widest(d.concentration);
  check_each("VonMises", k, (k >= 0) & (k < kInfinity), "a concentration must be finite and at least 0");
  const Tensor sharpness = hypot(2 * k, 1) + 2 * k, least = 1 / (2 * sharpness) + 0.5;
  const RandomOptions options{k.dtype(), k.device()};
  Tensor angle, is_done;
  // At least two attempts in three succeed, so the limit is out of reach.
  for (int round = 0; round < 200 && (round == 0 || !holds_everywhere(is_done)); ++round) {
    const Tensor tangent = tan(pi * (rand(shape, options) - 0.5)) * rsqrt(sharpness);
    const Tensor c = least + 2 * k * square(tangent) / (1 + square(tangent));
    const Tensor accepts = rand(shape, options) < c * exp(1 - c);
    angle = round == 0 ? 2 * atan(tangent) : where(is_done, angle, 2 * atan(tangent));
    is_done = round == 0 ? accepts : is_done | accepts;
  }
  return ((angle + d.loc + pi) % (2 * pi) - pi).to(d.loc.dtype());
}

constexpr Family kVonMises{
    .name = "VonMises",
    .rules = {kLoc, kConcentration},
    .support = constraints::real,
    .sample = von_mises_sample,
    .log_prob =
        [](Of d, In x) {
          const Tensor log_norm =
              log(2 * pi * scaled_bessel_i(0, in_widest(d.concentration))).to(d.concentration.dtype());
          return -2 * d.concentration * square(sin((x - d.loc) / 2)) - log_norm;
        },
    .mean = location,
    .mode = location,
    .variance =
        [](Of d) {
          const Tensor k = in_widest(d.concentration);
          return (1 - scaled_bessel_i(1, k) / scaled_bessel_i(0, k)).to(d.concentration.dtype());
        },
};

/// `f(c * z) / c` for `log1p` or `expm1`, whose second derivative at 0 is `curvature`. It is smooth where `c` is 0.
Tensor per_concentration(Tensor (*f)(In), double curvature, In c, In z) {
  const Tensor is_flat = abs(c) <= 1e-8, safe = where(is_flat, 1, c);
  const Tensor near = z + where(is_flat & isfinite(z), z, 0).square() * c * (curvature / 2);
  return where(is_flat, near, f(safe * where(is_flat, 0, z)) / safe);
}

Tensor generalized_pareto_quantile(Of d, In p) {
  return placed(d, per_concentration(expm1, 1, d.concentration, -log1p(-p)));
}

constexpr Family kGeneralizedPareto{
    .name = "GeneralizedPareto",
    .rules = {{kLoc, kScale, {"concentration", &Parameters::concentration, constraints::real}}},
    .support_of =
        [](Of d) {
          return constraints::interval(d.loc, where(d.concentration < 0, d.loc - d.scale / d.concentration, kInfinity));
        },
    .rsample = [](Of d, const Shape& shape) { return generalized_pareto_quantile(d, d.uniform_draws(shape)); },
    .log_prob =
        [](Of d, In x) {
          // A concentration of -1 is uniform, up to and including the end at which nothing survives.
          const Tensor power = 1 + d.concentration, log_survival = generalized_pareto_log_survival(d, x);
          return power * where((power == 0) & isinf(log_survival), 0, log_survival) - log(d.scale);
        },
    .cdf = [](Of d, In x) { return -expm1(generalized_pareto_log_survival(d, x)); },
    .icdf = generalized_pareto_quantile,
    .mean =
        [](Of d) {
          const Tensor exists = d.concentration < 1;
          return where(exists, d.loc + d.scale / where(exists, 1 - d.concentration, 1), kNaN);
        },
    .mode = location,
    .variance =
        [](Of d) {
          const Tensor exists = d.concentration < 0.5, c = where(exists, d.concentration, 0);
          return where(exists, square(d.scale / (1 - c)) / (1 - 2 * c), kNaN);
        },
    .entropy = [](Of d) { return log(d.scale) + d.concentration + 1; },
};

constexpr Family kRealFamilies[] = {kNormal, kUniform,  kCauchy,   kLaplace,
                                    kGumbel, kStudentT, kVonMises, kGeneralizedPareto};

}  // namespace

Tensor generalized_pareto_log_survival(Of d, In x) {
  return -per_concentration(log1p, -1, d.concentration, standardized(d, x));
}

Tensor GeneralizedPareto::log_survival_function(In value) const {
  if (validates_args()) check_within(name(), "a value", value, support());
  return generalized_pareto_log_survival(dynamic_cast<const Member&>(definition()).parameters, value);
}

std::span<const Family> real_families() { return kRealFamilies; }

}  // namespace plait::distributions
