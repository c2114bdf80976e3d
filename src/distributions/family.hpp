#pragma once

// A built-in distribution is a table of formulas over its parameters, which both languages read.

#include <span>

#include "distributions/common.hpp"

namespace plait::distributions {

/// Those that a family does not have are undefined.
struct Parameters {
  Tensor loc, scale, rate, concentration, concentration1, concentration0, df, df1, df2, low, high, alpha;
  Tensor total_count, temperature, scale_tril;
  /// At least one of these, in a family that has them.
  Tensor given_probs, given_logits;
  /// The trials of a Multinomial, or the size of an LKJCholesky.
  std::int64_t count = 0;
  Shape batch_shape, event_shape;
  bool is_binary = false;
  /// Which of the two it was constructed with, and so is exact.
  bool is_from_logits = false;

  Tensor probs() const;
  Tensor logits() const;
  /// One of them, for its dtype and device.
  In any() const;
  TensorOptions options() const { return {any().dtype(), any().device()}; }
  /// `number` for each element of each event of the batch.
  Tensor filled(double number) const;

  Tensor normal_draws(const Shape& shape) const;
  Tensor cauchy_draws(const Shape& shape) const;
  /// In [0, 1).
  Tensor uniform_draws(const Shape& shape) const;
  /// Above 0.
  Tensor exponential_draws(const Shape& shape) const;
};
using Of = const Parameters&;

struct ParameterRule {
  std::string_view name;
  /// Null for the `count`.
  Tensor Parameters::*member = nullptr;
  /// Null if only the family's `check` looks at it.
  Constraint (*constraint)() = nullptr;
  /// Whether it has the batch's shape, and then `Family::parameter_dims` more.
  bool is_batched = true;

  bool is_chance() const { return member == &Parameters::given_probs || member == &Parameters::given_logits; }
};

constexpr ParameterRule kLoc{"loc", &Parameters::loc, constraints::real};
constexpr ParameterRule kScale{"scale", &Parameters::scale, constraints::positive};
constexpr ParameterRule kRate{"rate", &Parameters::rate, constraints::positive};
constexpr ParameterRule kConcentration{"concentration", &Parameters::concentration, constraints::positive};
constexpr ParameterRule kTemperature{"temperature", &Parameters::temperature, nullptr, false};
/// Of one trial, and of several outcomes.
constexpr ParameterRule kProbs{"probs", &Parameters::given_probs, constraints::unit_interval};
constexpr ParameterRule kLogits{"logits", &Parameters::given_logits, constraints::real};
constexpr ParameterRule kClassProbs{"probs", &Parameters::given_probs, constraints::simplex};
constexpr ParameterRule kClassLogits{"logits", &Parameters::given_logits, constraints::real_vector};

/// A formula that is null is not implemented.
struct Family {
  /// Takes the shape of the whole result.
  using Draw = Tensor (*)(Of d, const Shape& shape);
  using AtValue = Tensor (*)(Of d, In value);
  using Statistic = Tensor (*)(Of d);

  std::string_view name;
  /// In the order of the constructor's, with the chances last. The rest have no name.
  std::array<ParameterRule, 3> rules;
  /// 1 if the batched parameters are vectors.
  int parameter_dims = 0;
  /// Completes the shapes, which at first are those of the parameters' batch and of their vectors.
  void (*arrange)(Parameters& d) = nullptr;
  /// Validates what the constraints cannot.
  void (*check)(Of d) = nullptr;
  /// One or the other.
  Constraint (*support)() = nullptr;
  Constraint (*support_of)(Of d) = nullptr;
  /// `sample` is `rsample` unless given, and `stddev` follows from `variance`.
  Draw sample = nullptr, rsample = nullptr;
  AtValue log_prob = nullptr, cdf = nullptr, icdf = nullptr;
  Statistic mean = nullptr, mode = nullptr, variance = nullptr, stddev = nullptr, entropy = nullptr;
  /// Every outcome of one member of the batch, along the first dimension.
  Statistic outcomes = nullptr;

  std::span<const ParameterRule> named_rules() const {
    return {rules.begin(), std::ranges::find(rules, "", &ParameterRule::name)};
  }
};

/// Each file's own.
std::span<const Family> real_families();
std::span<const Family> positive_families();
std::span<const Family> unit_interval_families();
std::span<const Family> discrete_families();
std::span<const Family> multivariate_families();
/// Throws ValueError if there is none.
const Family& family_named(std::string_view name);

/// From a constructor's arguments, one for each rule: broadcast, normalised and with their shapes.
Parameters prepared(const Family& family, const std::vector<std::optional<Value>>& arguments);
/// Throws ValueError for a parameter outside its constraint.
void validate(const Family& family, Of d);

struct Member final : DistributionDefinition {
  Member(const Family& family, Parameters parameters);

  Constraint support() const override;
  Tensor parameter(std::string_view wanted) const override;
  bool has_rsample() const override { return family.rsample != nullptr; }
  bool has_enumerate_support() const override { return family.outcomes != nullptr; }
  Tensor sample(const Shape& sample_shape) const override;
  Tensor rsample(const Shape& sample_shape) const override;
  Tensor log_prob(In value) const override { return at(family.log_prob, "log_prob", value); }
  Tensor cdf(In value) const override { return at(family.cdf, "cdf", value); }
  Tensor icdf(In value) const override { return at(family.icdf, "icdf", value); }
  Tensor enumerate_support(bool expand) const override;
  Tensor mean() const override { return statistic(family.mean, "mean"); }
  Tensor mode() const override { return statistic(family.mode, "mode"); }
  Tensor variance() const override { return statistic(family.variance, "variance"); }
  Tensor stddev() const override { return family.stddev != nullptr ? family.stddev(parameters) : sqrt(variance()); }
  Tensor entropy() const override { return statistic(family.entropy, "entropy"); }
  Distribution expand(const Shape& shape) const override;

  Tensor at(Family::AtValue formula, const char* what, In value) const;
  Tensor statistic(Family::Statistic formula, const char* what) const;

  const Family& family;
  Parameters parameters;
};

/// The names of the pairs of families whose divergence has a formula.
std::vector<std::pair<std::string_view, std::string_view>> kl_pairs();
/// Undefined if the pair has none.
Tensor kl_of_members(const Member& p, const Member& q);

// Formulas that several files need.

Tensor generalized_pareto_log_survival(Of d, In value);
/// The `x` for which `x @ lower.mT` is `rows`.
Tensor solve_rows(In lower, In rows);
Tensor log_det_of_triangle(In lower);
/// The inverse of a MultivariateNormal's covariance.
Tensor precision_of(In scale_tril);

}  // namespace plait::distributions
