#pragma once

// A distribution is a batch of independent ones. A sample's shape is `sample_shape`, `batch_shape`, then `event_shape`.

#include <functional>

#include <plait/distributions/transforms.hpp>

namespace plait::distributions {

struct DistributionDefinition;

struct ValidateOption {
  /// Whether a parameter, or an argument of `log_prob` or `cdf`, outside its set is a ValueError.
  std::optional<bool> validate_args = {};
};

/// What `validate_args` is unless told; true at first.
PLAIT_API void set_default_validate_args(bool value) noexcept;

/// A probability distribution. Copies share one definition, so any of the classes derived from this may be held as a
/// Distribution. A quantity that it has no formula for throws NotImplementedError.
class PLAIT_API Distribution {
 public:
  explicit Distribution(std::shared_ptr<const DistributionDefinition> definition, ValidateOption options = {});

  /// The name of its class, under which `register_kl` knows it.
  [[nodiscard]] const std::string& name() const;
  /// The shape of its batch, and that of one outcome.
  [[nodiscard]] const Shape& batch_shape() const;
  [[nodiscard]] const Shape& event_shape() const;
  /// Where its samples lie.
  [[nodiscard]] Constraint support() const;
  /// A parameter, such as `"loc"`. One that has `"probs"` has `"logits"` too. Throws ValueError for any other name.
  [[nodiscard]] Tensor parameter(std::string_view name) const;
  /// Whether `rsample` has a formula.
  [[nodiscard]] bool has_rsample() const;
  /// Whether `enumerate_support` has one.
  [[nodiscard]] bool has_enumerate_support() const;

  /// Draws with no gradient history.
  [[nodiscard]] Tensor sample(const Shape& sample_shape = {}) const;
  /// Draws through which gradients reach the parameters.
  [[nodiscard]] Tensor rsample(const Shape& sample_shape = {}) const;
  /// The logarithm of the density or mass at each event of `value`.
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  /// The probability of an outcome up to `value`, and the inverse of that.
  [[nodiscard]] Tensor cdf(const Tensor& value) const;
  [[nodiscard]] Tensor icdf(const Tensor& value) const;
  /// Every outcome, along a new first dimension. Unless `expand`, the batch's dimensions have size 1.
  [[nodiscard]] Tensor enumerate_support(bool expand = true) const;

  /// For each element of an event; NaN where there is none.
  [[nodiscard]] Tensor mean() const;
  [[nodiscard]] Tensor mode() const;
  [[nodiscard]] Tensor variance() const;
  [[nodiscard]] Tensor stddev() const;
  /// The entropy in nats, and its exponential.
  [[nodiscard]] Tensor entropy() const;
  [[nodiscard]] Tensor perplexity() const;

  /// The same distribution with a larger batch, which copies no parameter.
  [[nodiscard]] Distribution expand(const Shape& batch_shape) const;
  /// What it was made from.
  [[nodiscard]] const DistributionDefinition& definition() const noexcept { return *definition_; }
  /// Whether it checks arguments.
  [[nodiscard]] bool validates_args() const noexcept { return validates_args_; }

 private:
  std::shared_ptr<const DistributionDefinition> definition_;
  bool validates_args_;
};

/// The base of a distribution of your own.
struct PLAIT_API DistributionDefinition {
  DistributionDefinition(std::string name, Shape batch_shape, Shape event_shape = {});
  virtual ~DistributionDefinition();

  /// As those of Distribution. Unless overridden, the support is the real numbers, `sample` is `rsample`, `stddev`
  /// follows from `variance`, and the others throw.
  [[nodiscard]] virtual Constraint support() const;
  [[nodiscard]] virtual Tensor parameter(std::string_view name) const;
  [[nodiscard]] virtual bool has_rsample() const { return false; }
  [[nodiscard]] virtual bool has_enumerate_support() const { return false; }
  [[nodiscard]] virtual Tensor sample(const Shape& sample_shape) const;
  [[nodiscard]] virtual Tensor rsample(const Shape& sample_shape) const;
  [[nodiscard]] virtual Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] virtual Tensor cdf(const Tensor& value) const;
  [[nodiscard]] virtual Tensor icdf(const Tensor& value) const;
  [[nodiscard]] virtual Tensor enumerate_support(bool expand) const;
  [[nodiscard]] virtual Tensor mean() const;
  [[nodiscard]] virtual Tensor mode() const;
  [[nodiscard]] virtual Tensor variance() const;
  [[nodiscard]] virtual Tensor stddev() const;
  [[nodiscard]] virtual Tensor entropy() const;
  [[nodiscard]] virtual Distribution expand(const Shape& batch_shape) const;

  /// What it was constructed with.
  std::string name;
  Shape batch_shape;
  Shape event_shape;
};

/// `base`, with its last batch dimensions counted as part of each event.
struct PLAIT_API Independent : Distribution {
  Independent(const Distribution& base, std::int64_t reinterpreted_batch_ndims);
};

/// The distribution of samples of `base` after each of `transforms` in turn.
struct PLAIT_API TransformedDistribution : Distribution {
  TransformedDistribution(const Distribution& base, const std::vector<Transform>& transforms,
                          ValidateOption options = {});
};

/// Draws from the place along the last batch dimension of `components` that the Categorical `mixture` picks.
struct PLAIT_API MixtureSameFamily : Distribution {
  MixtureSameFamily(const Distribution& mixture, const Distribution& components, ValidateOption options = {});
};

/// The Kullback-Leibler divergence KL(p ‖ q). Throws NotImplementedError for a pair with no formula.
[[nodiscard]] PLAIT_API Tensor kl_divergence(const Distribution& p, const Distribution& q);
/// Gives `kl_divergence` a formula for the distributions with these names, in place of any that it had.
PLAIT_API void register_kl(const std::string& p_name, const std::string& q_name,
                           std::function<Tensor(const Distribution&, const Distribution&)> formula);

}  // namespace plait::distributions
