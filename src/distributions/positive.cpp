// Distributions of positive numbers.

#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

Tensor zero_mode(Of d) { return d.filled(0); }
Tensor at_least_tiny(In x) { return clamp(x, finfo(x.dtype()).tiny); }
/// `numerator / denominator`, or `otherwise` unless the denominator is positive. No gradient is NaN.
Tensor ratio_or(In numerator, In denominator, double otherwise) {
  return where(denominator > 0, numerator / where(denominator > 0, denominator, 1), otherwise);
}

constexpr Family kExponential{
    .name = "Exponential",
    .rules = {kRate},
    .support = constraints::nonnegative,
    .rsample = [](Of d, const Shape& shape) { return d.exponential_draws(shape) / d.rate; },
    .log_prob = [](Of d, In x) { return log(d.rate) - d.rate * x; },
    .cdf = [](Of d, In x) { return -expm1(-d.rate * x); },
    .icdf = [](Of d, In p) { return -log1p(-p) / d.rate; },
    .mean = [](Of d) { return 1 / d.rate; },
    .mode = zero_mode,
    .variance = [](Of d) { return 1 / square(d.rate); },
    .stddev = [](Of d) { return 1 / d.rate; },
    .entropy = [](Of d) { return 1 - log(d.rate); },
};

Tensor gamma_log_norm(Of d) { return lgamma(d.concentration) - xlogy(d.concentration, d.rate); }

constexpr Family kGamma{
    .name = "Gamma",
    .rules = {kConcentration, kRate},
    .support = constraints::nonnegative,
    .rsample = [](Of d,
                  const Shape& shape) { return at_least_tiny(standard_gamma(d.concentration.expand(shape)) / d.rate); },
    .log_prob = [](Of d, In x) { return xlogy(d.concentration - 1, x) - d.rate * x - gamma_log_norm(d); },
    .cdf = [](Of d, In x) { return igamma(d.concentration, d.rate * x); },
    .mean = [](Of d) { return d.concentration / d.rate; },
    .mode = [](Of d) { return clamp((d.concentration - 1) / d.rate, 0); },
    .variance = [](Of d) { return d.concentration / square(d.rate); },
    .entropy =
        [](Of d) {
          In a = d.concentration;
          return a + lgamma(a) + (1 - a) * digamma(a) - log(d.rate);
        },
};

constexpr Family kInverseGamma{
    .name = "InverseGamma",
    .rules = {kConcentration, kRate},
    .support = constraints::positive,
    .rsample = [](Of d, const Shape& shape) { return 1 / kGamma.rsample(d, shape); },
    .log_prob = [](Of d, In x) { return -((d.concentration + 1) * log(x) + d.rate / x + gamma_log_norm(d)); },
    .cdf = [](Of d, In x) { return igammac(d.concentration, d.rate / x); },
    .mean = [](Of d) { return ratio_or(d.rate, d.concentration - 1, kInfinity); },
    .mode = [](Of d) { return d.rate / (d.concentration + 1); },
    .variance =
        [](Of d) { return ratio_or(square(d.rate), square(d.concentration - 1) * (d.concentration - 2), kInfinity); },
    .entropy =
        [](Of d) {
          In a = d.concentration;
          return a + lgamma(a) - (1 + a) * digamma(a) + log(d.rate);
        },
};

constexpr Family kFisherSnedecor{
    .name = "FisherSnedecor",
    .rules = {{{"df1", &Parameters::df1, constraints::positive}, {"df2", &Parameters::df2, constraints::positive}}},
    .support = constraints::positive,
    .rsample =
        [](Of d, const Shape& shape) {
          const Tensor above = log_standard_gamma((d.df1 / 2).expand(shape));
          const Tensor ratio = exp(above - log_standard_gamma((d.df2 / 2).expand(shape))) * (d.df2 / d.df1);
          return clamp(ratio, finfo(ratio.dtype()).tiny, finfo(ratio.dtype()).max);
        },
    .log_prob =
        [](Of d, In x) {
          const Tensor a = d.df1 / 2, b = d.df2 / 2, ratio = d.df1 / d.df2;
          return (a - 1) * log(x) - (a + b) * log1p(ratio * x) + (a * log(ratio) - log_beta(a, b));
        },
    .mean = [](Of d) { return ratio_or(d.df2, d.df2 - 2, kNaN); },
    .mode = [](Of d) { return where(d.df1 > 2, (d.df1 - 2) / d.df1 * d.df2 / (d.df2 + 2), kNaN); },
    .variance =
        [](Of d) {
          return ratio_or(2 * square(d.df2) * (d.df1 + d.df2 - 2), d.df1 * square(d.df2 - 2) * (d.df2 - 4), kNaN);
        },
};

constexpr Family kLogNormal{
    .name = "LogNormal",
    .rules = {kLoc, kScale},
    .support = constraints::positive,
    .rsample = [](Of d, const Shape& shape) { return exp(d.loc + d.scale * d.normal_draws(shape)); },
    .log_prob =
        [](Of d, In x) {
          const Tensor y = log(x);
          return family_named("Normal").log_prob(d, y) - y;
        },
    .cdf = [](Of d, In x) { return family_named("Normal").cdf(d, log(x)); },
    .icdf = [](Of d, In p) { return exp(family_named("Normal").icdf(d, p)); },
    .mean = [](Of d) { return exp(d.loc + square(d.scale) / 2); },
    .mode = [](Of d) { return exp(d.loc - square(d.scale)); },
    .variance = [](Of d) { return expm1(square(d.scale)) * exp(2 * d.loc + square(d.scale)); },
    .entropy = [](Of d) { return family_named("Normal").entropy(d) + d.loc; },
};

constexpr Family kHalfNormal{
    .name = "HalfNormal",
    .rules = {kScale},
    .support = constraints::nonnegative,
    .rsample = [](Of d, const Shape& shape) { return d.scale * abs(d.normal_draws(shape)); },
    .log_prob =
        [](Of d, In x) {
          return where(x >= 0, square(x / d.scale) * -0.5 - (log(d.scale) + (kLogRootTwoPi - ln2)), -kInfinity);
        },
    .cdf = [](Of d, In x) { return erf(x / (sqrt2 * d.scale)); },
    .icdf = [](Of d, In p) { return sqrt2 * d.scale * erfinv(p); },
    .mean = [](Of d) { return d.scale * std::sqrt(2 / pi); },
    .mode = zero_mode,
    .variance = [](Of d) { return square(d.scale) * (1 - 2 / pi); },
    .entropy = [](Of d) { return log(d.scale) + (0.5 + kLogRootTwoPi - ln2); },
};

constexpr Family kHalfCauchy{
    .name = "HalfCauchy",
    .rules = {kScale},
    .support = constraints::nonnegative,
    .rsample = [](Of d, const Shape& shape) { return d.scale * abs(d.cauchy_draws(shape)); },
    .log_prob =
        [](Of d, In x) {
          return where(x >= 0, -log1p(square(x / d.scale)) - (log(d.scale) + (kLogPi - ln2)), -kInfinity);
        },
    .cdf = [](Of d, In x) { return atan(x / d.scale) * (2 / pi); },
    .icdf = [](Of d, In p) { return d.scale * tan(p * (pi / 2)); },
    .mean = [](Of d) { return d.filled(kInfinity); },
    .mode = zero_mode,
    .variance = [](Of d) { return d.filled(kInfinity); },
    .entropy = [](Of d) { return log(d.scale) + (ln2 + kLogPi); },
};

constexpr Family kPareto{
    .name = "Pareto",
    .rules = {{kScale, {"alpha", &Parameters::alpha, constraints::positive}}},
    .support_of = [](Of d) { return constraints::greater_than_eq(d.scale); },
    .rsample = [](Of d, const Shape& shape) { return d.scale * exp(d.exponential_draws(shape) / d.alpha); },
    .log_prob = [](Of d, In x) { return log(d.alpha / d.scale) - (d.alpha + 1) * log(x / d.scale); },
    .cdf = [](Of d, In x) { return -expm1(-d.alpha * log(x / d.scale)); },
    .icdf = [](Of d, In p) { return d.scale * exp(-log1p(-p) / d.alpha); },
    .mean = [](Of d) { return ratio_or(d.alpha * d.scale, d.alpha - 1, kInfinity); },
    .mode = [](Of d) { return d.scale; },
    .variance =
        [](Of d) { return ratio_or(d.alpha * square(d.scale), square(d.alpha - 1) * (d.alpha - 2), kInfinity); },
    .entropy = [](Of d) { return log(d.scale / d.alpha) + 1 / d.alpha + 1; },
};

/// The number whose cumulative hazard is `hazard`.
Tensor weibull_at(Of d, In hazard) { return d.scale * pow(hazard, 1 / d.concentration); }
Tensor weibull_moment(Of d, int order) { return exp(lgamma(1 + order / d.concentration)); }

constexpr Family kWeibull{
    .name = "Weibull",
    .rules = {kScale, kConcentration},
    .support = constraints::positive,
    .rsample = [](Of d, const Shape& shape) { return at_least_tiny(weibull_at(d, d.exponential_draws(shape))); },
    .log_prob =
        [](Of d, In x) {
          const Tensor z = x / d.scale;
          return log(d.concentration / d.scale) + (d.concentration - 1) * log(z) - pow(z, d.concentration);
        },
    .cdf = [](Of d, In x) { return -expm1(-pow(x / d.scale, d.concentration)); },
    .icdf = [](Of d, In p) { return weibull_at(d, -log1p(-p)); },
    .mean = [](Of d) { return d.scale * weibull_moment(d, 1); },
    .mode = [](Of d) { return weibull_at(d, clamp(1 - 1 / d.concentration, 0)); },
    .variance = [](Of d) { return square(d.scale) * (weibull_moment(d, 2) - square(weibull_moment(d, 1))); },
    .entropy = [](Of d) { return egamma * (1 - 1 / d.concentration) + log(d.scale / d.concentration) + 1; },
};

constexpr Family kPositiveFamilies[] = {kExponential, kGamma,      kInverseGamma, kFisherSnedecor, kLogNormal,
                                        kHalfNormal,  kHalfCauchy, kPareto,       kWeibull};

}  // namespace

std::span<const Family> positive_families() { return kPositiveFamilies; }

}  // namespace plait::distributions
