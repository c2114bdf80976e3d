// Distributions of probabilities.

#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

constexpr ParameterRule kTowardsOne{"concentration1", &Parameters::concentration1, constraints::positive};
constexpr ParameterRule kTowardsZero{"concentration0", &Parameters::concentration0, constraints::positive};

/// A Beta number is the first of a Dirichlet pair.
Parameters as_dirichlet(Of d) {
  Parameters pair;
  pair.concentration = stack({d.concentration1, d.concentration0}, -1);
  return pair;
}

constexpr Family kBeta{
    .name = "Beta",
    .rules = {kTowardsOne, kTowardsZero},
    .support = constraints::unit_interval,
    .rsample =
        [](Of d, const Shape& shape) {
          return family_named("Dirichlet").rsample(as_dirichlet(d), followed_by(shape, {2})).select(-1, 0);
        },
    .log_prob =
        [](Of d, In x) {
          const Tensor &a = d.concentration1, &b = d.concentration0;
          return xlogy(a - 1, x) + xlogy(b - 1, 1 - x) - log_beta(a, b);
        },
    .mean = [](Of d) { return d.concentration1 / (d.concentration1 + d.concentration0); },
    .mode = [](Of d) { return family_named("Dirichlet").mode(as_dirichlet(d)).select(-1, 0); },
    .variance =
        [](Of d) {
          const Tensor total = d.concentration1 + d.concentration0;
          return d.concentration1 * d.concentration0 / (square(total) * (total + 1));
        },
    .entropy = [](Of d) { return family_named("Dirichlet").entropy(as_dirichlet(d)); },
};

Tensor kumaraswamy_moment(Of d, int order) {
  return d.concentration0 * exp(log_beta(1 + order / d.concentration1, d.concentration0));
}

/// The number above which the probability is `exp(log_survival)`.
Tensor kumaraswamy_at(Of d, In log_survival) {
  return pow(-expm1(log_survival / d.concentration0), 1 / d.concentration1);
}

/// `log(1 - x ** concentration1)`, accurate at both ends.
Tensor kumaraswamy_log_rest(Of d, In x) {
  const Tensor power = d.concentration1 * log(x), is_near_one = power > -ln2;
  return where(is_near_one, log(-expm1(power)), log1p(-exp(where(is_near_one, -1, power))));
}

constexpr Family kKumaraswamy{
    .name = "Kumaraswamy",
    .rules = {kTowardsOne, kTowardsZero},
    .support = constraints::unit_interval,
    .rsample =
        [](Of d, const Shape& shape) {
          const FloatInfo limits = finfo(d.any().dtype());
          return clamp(kumaraswamy_at(d, -d.exponential_draws(shape)), limits.tiny, 1 - limits.eps / 2);
        },
    .log_prob =
        [](Of d, In x) {
          const Tensor &a = d.concentration1, &b = d.concentration0;
          return log(a * b) + xlogy(a - 1, x) + (b - 1) * where((b == 1) & (x == 1), 0, kumaraswamy_log_rest(d, x));
        },
    .cdf = [](Of d, In x) { return -expm1(d.concentration0 * kumaraswamy_log_rest(d, x)); },
    .icdf = [](Of d, In p) { return kumaraswamy_at(d, log1p(-p)); },
    .mean = [](Of d) { return kumaraswamy_moment(d, 1); },
    .mode =
        [](Of d) {
          const Tensor &a = d.concentration1, &b = d.concentration0;
          return where((a >= 1) & (b >= 1), pow((a - 1) / (a * b - 1), 1 / a), kNaN);
        },
    .variance = [](Of d) { return kumaraswamy_moment(d, 2) - square(kumaraswamy_moment(d, 1)); },
    .entropy =
        [](Of d) {
          const Tensor &a = d.concentration1, &b = d.concentration0;
          return (1 - 1 / b) + (1 - 1 / a) * (digamma(b + 1) + egamma) - log(a * b);
        },
};

/// The cumulants of ContinuousBernoulli: `log(expm1(t) / t)` and its first two derivatives. Their closed forms cancel
/// near 0, where a series in the Bernoulli numbers takes over.
Tensor tilted_cumulant(In t, int order) {
  // B(2k) / (2k (2k)!), the coefficient of t ** 2k.
  constexpr double kTerms[] = {
      1. / 24, -1. / 2880, 1. / 181440, -1. / 9676800, 1. / 479001600, -691. / 15692092416000, 1. / 1046139494400};
  const Tensor is_near = abs(t) < 0.5, near = where(is_near, t, 0), far = where(is_near, 1, t);
  const Tensor near_squared = square(near), size = abs(far), rest = -expm1(-size);
  Tensor series = zeros_like(near);
  for (int k = std::size(kTerms); k >= 1; --k)
    series = series * near_squared + kTerms[k - 1] * (order >= 1 ? 2 * k : 1) * (order == 2 ? 2 * k - 1 : 1);
  if (order == 0) return where(is_near, near / 2 + series * near_squared, relu(far) + log(rest / size));
  if (order == 1) return where(is_near, 0.5 + series * near, where(far > 0, 1, -exp(-size)) / rest - 1 / far);
  return where(is_near, series, 1 / square(far) - exp(-size) / square(rest));
}

/// Below this, the probabilities of ContinuousBernoulli are a short series around those of the uniform.
constexpr double kNearlyUniform = 1e-3;

Tensor tilted_cdf(Of d, In value) {
  const Tensor t = d.logits(), x = clamp(value, 0, 1), is_near = abs(t) < kNearlyUniform;
  const Tensor falling = -abs(where(is_near, 1, t));
  return where(is_near, x + t * x * (x - 1) * (0.5 + t * (2 * x - 1) / 12),
               exp(relu(t) * (x - 1)) * expm1(falling * x) / expm1(falling));
}

Tensor tilted_quantile(Of d, In p) {
  const Tensor t = d.logits(), is_near = abs(t) < kNearlyUniform, falling = -abs(where(is_near, 1, t));
  // A rising density is a falling one seen from 1.
  const Tensor from_peak = clamp(log1p(where(t > 0, 1 - p, p) * expm1(falling)) / falling, 0, 1);
  return where(is_near, p + t * p * (1 - p) * (0.5 + t * (1 - 2 * p) / 6), where(t > 0, 1 - from_peak, from_peak));
}

constexpr Family kContinuousBernoulli{
    .name = "ContinuousBernoulli",
    .rules = {kProbs, kLogits},
    .support = constraints::unit_interval,
    .rsample = [](Of d, const Shape& shape) { return tilted_quantile(d, d.uniform_draws(shape)); },
    .log_prob =
        [](Of d, In x) {
          const Tensor t = d.logits();
          return t * x - tilted_cumulant(t, 0);
        },
    .cdf = tilted_cdf,
    .icdf = tilted_quantile,
    .mean = [](Of d) { return tilted_cumulant(d.logits(), 1); },
    .variance = [](Of d) { return tilted_cumulant(d.logits(), 2); },
    .entropy =
        [](Of d) {
          const Tensor t = -abs(d.logits());
          return tilted_cumulant(t, 0) - t * tilted_cumulant(t, 1);
        },
};

constexpr Family kLogitRelaxedBernoulli{
    .name = "LogitRelaxedBernoulli",
    .rules = {kTemperature, kProbs, kLogits},
    .support = constraints::real,
    .rsample =
        [](Of d, const Shape& shape) {
          return (d.logits() + probs_to_logits(d.uniform_draws(shape), true)) / d.temperature;
        },
    .log_prob =
        [](Of d, In x) {
          const Tensor noise = x * d.temperature - d.logits();
          return log(d.temperature) + logsigmoid(noise) + logsigmoid(-noise);
        },
};

constexpr Family kUnitIntervalFamilies[] = {kBeta, kKumaraswamy, kContinuousBernoulli, kLogitRelaxedBernoulli};

}  // namespace

std::span<const Family> unit_interval_families() { return kUnitIntervalFamilies; }

}  // namespace plait::distributions
