#pragma once

// The built-in distributions. Parameters broadcast, and are tensors or plain numbers.

#include <plait/distributions/distribution.hpp>

namespace plait::distributions {

/// Exactly one of `probs` and `logits`, as in `Categorical({.logits = scores})`.
struct ChanceOptions {
  std::optional<Value> probs = {};
  std::optional<Value> logits = {};
  /// As in ValidateOption.
  std::optional<bool> validate_args = {};
};

namespace detail {
/// The arguments are in the order of the constructor's.
PLAIT_API Distribution of_family(std::string_view name, const std::vector<Value>& arguments, ValidateOption options);
PLAIT_API Distribution of_chances(std::string_view name, const std::vector<Value>& arguments,
                                  const ChanceOptions& chances);
}  // namespace detail

/// The bell curve with mean `loc` and standard deviation `scale`.
struct Normal : Distribution {
  Normal(const Value& loc, const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("Normal", {loc, scale}, options)) {}
};
/// The ratio of two normal numbers; half of its mass lies within `scale` of `loc`.
struct Cauchy : Distribution {
  Cauchy(const Value& loc, const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("Cauchy", {loc, scale}, options)) {}
};
/// A density that falls exponentially on both sides of `loc`.
struct Laplace : Distribution {
  Laplace(const Value& loc, const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("Laplace", {loc, scale}, options)) {}
};
/// The limit of the largest of many light-tailed numbers.
struct Gumbel : Distribution {
  Gumbel(const Value& loc, const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("Gumbel", {loc, scale}, options)) {}
};
/// A bell with heavy tails, and `df` degrees of freedom.
struct StudentT : Distribution {
  explicit StudentT(const Value& df, const Value& loc = 0.0, const Value& scale = 1.0, ValidateOption options = {})
      : Distribution(detail::of_family("StudentT", {df, loc, scale}, options)) {}
};
/// A constant density on [low, high).
struct Uniform : Distribution {
  Uniform(const Value& low, const Value& high, ValidateOption options = {})
      : Distribution(detail::of_family("Uniform", {low, high}, options)) {}
};
/// An angle around `loc`, drawn within [-pi, pi). Its variance is the circular one.
struct VonMises : Distribution {
  VonMises(const Value& loc, const Value& concentration, ValidateOption options = {})
      : Distribution(detail::of_family("VonMises", {loc, concentration}, options)) {}
};
/// The excess over the threshold `loc`, whose tail has the shape `concentration`.
struct PLAIT_API GeneralizedPareto : Distribution {
  GeneralizedPareto(const Value& loc, const Value& scale, const Value& concentration, ValidateOption options = {})
      : Distribution(detail::of_family("GeneralizedPareto", {loc, scale, concentration}, options)) {}
  /// `log(1 - cdf(value))`, accurate far into the tail.
  [[nodiscard]] Tensor log_survival_function(const Tensor& value) const;
};
/// The wait for an event that comes at a constant `rate`.
struct Exponential : Distribution {
  explicit Exponential(const Value& rate, ValidateOption options = {})
      : Distribution(detail::of_family("Exponential", {rate}, options)) {}
};
/// The wait for `concentration` such events.
struct Gamma : Distribution {
  Gamma(const Value& concentration, const Value& rate, ValidateOption options = {})
      : Distribution(detail::of_family("Gamma", {concentration, rate}, options)) {}
};
/// The sum of the squares of `df` standard normal numbers.
struct PLAIT_API Chi2 : Gamma {
  explicit Chi2(const Value& df, ValidateOption options = {});
};
/// The reciprocal of a Gamma number.
struct InverseGamma : Distribution {
  InverseGamma(const Value& concentration, const Value& rate, ValidateOption options = {})
      : Distribution(detail::of_family("InverseGamma", {concentration, rate}, options)) {}
};
/// The F distribution: the ratio of two estimates of a variance.
struct FisherSnedecor : Distribution {
  FisherSnedecor(const Value& df1, const Value& df2, ValidateOption options = {})
      : Distribution(detail::of_family("FisherSnedecor", {df1, df2}, options)) {}
};
/// The exponential of a Normal number.
struct LogNormal : Distribution {
  LogNormal(const Value& loc, const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("LogNormal", {loc, scale}, options)) {}
};
/// The magnitude of a Normal number around 0.
struct HalfNormal : Distribution {
  explicit HalfNormal(const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("HalfNormal", {scale}, options)) {}
};
/// The magnitude of a Cauchy number around 0.
struct HalfCauchy : Distribution {
  explicit HalfCauchy(const Value& scale, ValidateOption options = {})
      : Distribution(detail::of_family("HalfCauchy", {scale}, options)) {}
};
/// A power law with the index `alpha`, from `scale` upwards.
struct Pareto : Distribution {
  Pareto(const Value& scale, const Value& alpha, ValidateOption options = {})
      : Distribution(detail::of_family("Pareto", {scale, alpha}, options)) {}
};
/// A lifetime whose hazard is a power of the age.
struct Weibull : Distribution {
  Weibull(const Value& scale, const Value& concentration, ValidateOption options = {})
      : Distribution(detail::of_family("Weibull", {scale, concentration}, options)) {}
};
/// A probability; the concentrations pull it towards 1 and towards 0.
struct Beta : Distribution {
  Beta(const Value& concentration1, const Value& concentration0, ValidateOption options = {})
      : Distribution(detail::of_family("Beta", {concentration1, concentration0}, options)) {}
};
/// A relative of Beta whose `cdf` is elementary.
struct Kumaraswamy : Distribution {
  Kumaraswamy(const Value& concentration1, const Value& concentration0, ValidateOption options = {})
      : Distribution(detail::of_family("Kumaraswamy", {concentration1, concentration0}, options)) {}
};
/// A density on [0, 1] in proportion to `exp(logits * x)`.
struct ContinuousBernoulli : Distribution {
  explicit ContinuousBernoulli(const ChanceOptions& chances)
      : Distribution(detail::of_chances("ContinuousBernoulli", {}, chances)) {}
};
/// 1 with the probability `probs`, else 0.
struct Bernoulli : Distribution {
  explicit Bernoulli(const ChanceOptions& chances) : Distribution(detail::of_chances("Bernoulli", {}, chances)) {}
};
/// The successes in `total_count` trials.
struct Binomial : Distribution {
  Binomial(const Value& total_count, const ChanceOptions& chances)
      : Distribution(detail::of_chances("Binomial", {total_count}, chances)) {}
};
/// The successes before `total_count` failures.
struct NegativeBinomial : Distribution {
  NegativeBinomial(const Value& total_count, const ChanceOptions& chances)
      : Distribution(detail::of_chances("NegativeBinomial", {total_count}, chances)) {}
};
/// The failures before the first success.
struct Geometric : Distribution {
  explicit Geometric(const ChanceOptions& chances) : Distribution(detail::of_chances("Geometric", {}, chances)) {}
};
/// The count of events that come at a constant `rate`.
struct Poisson : Distribution {
  explicit Poisson(const Value& rate, ValidateOption options = {})
      : Distribution(detail::of_family("Poisson", {rate}, options)) {}
};
/// An int64 place along the last dimension of weights, which need not add up to 1.
struct Categorical : Distribution {
  explicit Categorical(const ChanceOptions& chances) : Distribution(detail::of_chances("Categorical", {}, chances)) {}
};
/// A Categorical place, as a vector with a 1 there.
struct OneHotCategorical : Distribution {
  explicit OneHotCategorical(const ChanceOptions& chances)
      : Distribution(detail::of_chances("OneHotCategorical", {}, chances)) {}
};
/// A OneHotCategorical whose `rsample` has the gradient of `probs`.
struct OneHotCategoricalStraightThrough : Distribution {
  explicit OneHotCategoricalStraightThrough(const ChanceOptions& chances)
      : Distribution(detail::of_chances("OneHotCategoricalStraightThrough", {}, chances)) {}
};
/// How often each place comes up in `total_count` Categorical draws.
struct Multinomial : Distribution {
  Multinomial(std::int64_t total_count, const ChanceOptions& chances)
      : Distribution(detail::of_chances("Multinomial", {total_count}, chances)) {}
};
/// The logit of a RelaxedBernoulli number.
struct LogitRelaxedBernoulli : Distribution {
  LogitRelaxedBernoulli(const Value& temperature, const ChanceOptions& chances)
      : Distribution(detail::of_chances("LogitRelaxedBernoulli", {temperature}, chances)) {}
};
/// The logarithm of a RelaxedOneHotCategorical vector.
struct ExpRelaxedCategorical : Distribution {
  ExpRelaxedCategorical(const Value& temperature, const ChanceOptions& chances)
      : Distribution(detail::of_chances("ExpRelaxedCategorical", {temperature}, chances)) {}
};
/// A vector of probabilities, along the last dimension of `concentration`.
struct Dirichlet : Distribution {
  explicit Dirichlet(const Value& concentration, ValidateOption options = {})
      : Distribution(detail::of_family("Dirichlet", {concentration}, options)) {}
};
/// A normal vector whose covariance is the lower triangular `scale_tril` times its transpose.
struct MultivariateNormal : Distribution {
  MultivariateNormal(const Value& loc, const Value& scale_tril, ValidateOption options = {})
      : Distribution(detail::of_family("MultivariateNormal", {loc, scale_tril}, options)) {}
};
/// The Cholesky factor of a correlation matrix; uniform over those at a `concentration` of 1.
struct LKJCholesky : Distribution {
  explicit LKJCholesky(std::int64_t dim, const Value& concentration = 1.0, ValidateOption options = {})
      : Distribution(detail::of_family("LKJCholesky", {dim, concentration}, options)) {}
};

/// A Bernoulli number softened to lie between 0 and 1, the more so the higher the `temperature`.
struct RelaxedBernoulli : TransformedDistribution {
  RelaxedBernoulli(const Value& temperature, const ChanceOptions& chances)
      : TransformedDistribution(LogitRelaxedBernoulli(temperature, chances), {SigmoidTransform()},
                                {chances.validate_args}) {}
};
/// A OneHotCategorical vector softened likewise: the Gumbel-softmax distribution.
struct RelaxedOneHotCategorical : TransformedDistribution {
  RelaxedOneHotCategorical(const Value& temperature, const ChanceOptions& chances)
      : TransformedDistribution(ExpRelaxedCategorical(temperature, chances), {ExpTransform()},
                                {chances.validate_args}) {}
};
/// A Normal vector, taken to the simplex by StickBreakingTransform.
struct PLAIT_API LogisticNormal : TransformedDistribution {
  LogisticNormal(const Value& loc, const Value& scale, ValidateOption options = {});
};

}  // namespace plait::distributions
