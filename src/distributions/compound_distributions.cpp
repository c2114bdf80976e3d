#include "distributions/compound_distributions.hpp"

#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

Distribution with_batch(const Distribution& distribution, const Shape& shape) {
  return distribution.batch_shape() == shape ? distribution : distribution.expand(shape);
}

struct Reinterpreted final : DistributionDefinition {
  static constexpr const char* kName = "Independent";

  Reinterpreted(const Distribution& base, int64_t count)
      : DistributionDefinition(kName, without_last(kName, base.batch_shape(), count),
                               joined(only_last(kName, base.batch_shape(), count), base.event_shape())),
        base(base),
        count(count) {}

  Constraint support() const override { return with_more_event_dims(base.support(), count); }
  Tensor parameter(std::string_view wanted) const override { return base.parameter(wanted); }
  bool has_rsample() const override { return base.has_rsample(); }
  bool has_enumerate_support() const override { return count == 0 && base.has_enumerate_support(); }
  Tensor sample(const Shape& shape) const override { return base.sample(shape); }
  Tensor rsample(const Shape& shape) const override { return base.rsample(shape); }
  Tensor log_prob(In value) const override { return sum_rightmost(base.log_prob(value), count); }
  Tensor enumerate_support(bool expand) const override {
    return count == 0 ? base.enumerate_support(expand) : DistributionDefinition::enumerate_support(expand);
  }
  Tensor mean() const override { return base.mean(); }
  Tensor mode() const override { return base.mode(); }
  Tensor variance() const override { return base.variance(); }
  Tensor entropy() const override { return sum_rightmost(base.entropy(), count); }
  Distribution expand(const Shape& shape) const override {
    return Independent(base.expand(joined(shape, only_last(kName, base.batch_shape(), count))), count);
  }

  Distribution base;
  int64_t count;
};

struct Transformed final : DistributionDefinition {
  static constexpr const char* kName = "TransformedDistribution";

  Transformed(Distribution base, Transform chain, const Shape& batch_shape, const Shape& event_shape)
      : DistributionDefinition(kName, batch_shape, event_shape), base(std::move(base)), chain(std::move(chain)) {}

  Constraint support() const override {
    if (chain->parts.empty()) return base.support();
    const Constraint last = chain->parts.back()->codomain();
    return with_more_event_dims(last, std::ssize(event_shape) - last.event_dim());
  }
  Tensor parameter(std::string_view wanted) const override { return base.parameter(wanted); }
  bool has_rsample() const override { return base.has_rsample(); }
  Tensor sample(const Shape& shape) const override { return chain(base.sample(shape)); }
  Tensor rsample(const Shape& shape) const override { return chain(base.rsample(shape)); }

  Tensor log_prob(In value) const override {
    int64_t event_dim = std::ssize(event_shape);
    Tensor y = value, stretch;
    for (std::size_t i = chain->parts.size(); i-- > 0;) {
      const Transform& part = chain->parts[i];
      const Tensor x = part->inverse(y);
      const int64_t untouched = event_dim - part->codomain().event_dim();
      autograd::add_term(stretch, sum_rightmost(part.log_abs_det_jacobian(x, y), untouched));
      event_dim = untouched + part->domain().event_dim();
      y = x;
    }
    const Tensor of_base = sum_rightmost(base.log_prob(y), event_dim - std::ssize(base.event_shape()));
    return stretch.defined() ? of_base - stretch : of_base;
  }

  Tensor cdf(In value) const override { return from_same_end(base.cdf(chain->inverse(value))); }
  Tensor icdf(In value) const override { return chain(base.icdf(from_same_end(value))); }

  Distribution expand(const Shape& shape) const override {
    const Shape of_base = chain->inverse_shape(joined(shape, event_shape));
    return transformed(base.expand(without_last(kName, of_base, std::ssize(base.event_shape()))), chain, shape,
                       event_shape, {});
  }

  /// A decreasing map swaps the two tails.
  Tensor from_same_end(In probability) const {
    const Value sign = chain->sign();
    if (sign.tensor() != nullptr) return where(*sign.tensor() < 0, 1 - probability, probability);
    return sign.number().to<double>() < 0 ? 1 - probability : probability;
  }

  Distribution base;
  Transform chain;
};

struct Mixture final : DistributionDefinition {
  static constexpr const char* kName = "MixtureSameFamily";

  Mixture(Distribution mixture, const Distribution& components)
      : DistributionDefinition(kName, without_last(kName, components.batch_shape(), 1), components.event_shape()),
        mixture(std::move(mixture)),
        components(components) {}

  Constraint support() const override { return constraints::mixture(components.support()); }

  Tensor sample(const Shape& shape) const override {
    const Shape batch = broadcast_shapes(kName, mixture.batch_shape(), batch_shape);
    const Tensor picks = against_events(with_batch(mixture, batch).sample(shape).unsqueeze(-1));
    const Tensor each = with_batch(components, followed_by(batch, {count()})).sample(shape);
    return gather(each, dim(), spread(picks, event_shape)).squeeze(dim());
  }

  Tensor log_prob(In value) const override {
    return logsumexp(components.log_prob(value.unsqueeze(dim())) + log_softmax(mixture.parameter("logits"), -1), -1);
  }
  Tensor cdf(In value) const override {
    return sum(components.cdf(value.unsqueeze(dim())) * mixture.parameter("probs"), -1);
  }
  Tensor mean() const override { return average(components.mean()); }
  Tensor variance() const override {
    const Tensor means = components.mean();
    return average(components.variance() + square(means - average(means).unsqueeze(dim())));
  }
  Distribution expand(const Shape& shape) const override {
    return MixtureSameFamily(mixture.expand(shape), components.expand(followed_by(shape, {count()})));
  }

  int64_t count() const { return components.batch_shape().back(); }
  /// Where the components lie in a sample of theirs.
  int64_t dim() const { return -1 - std::ssize(event_shape); }
  Tensor against_events(In x) const {
    return x.reshape(joined(x.shape(), std::vector<int64_t>(event_shape.size(), 1)));
  }
  Tensor average(In of_each) const { return sum(against_events(mixture.parameter("probs")) * of_each, dim()); }

  Distribution mixture, components;
};

Distribution reinterpreted(const Distribution& base, int64_t count) {
  check_dim_count(Reinterpreted::kName, "reinterpreted_batch_ndims", count);
  // The base checks its own values.
  return Distribution(std::make_shared<Reinterpreted>(base, count), {false});
}

Distribution fitted_and_transformed(const Distribution& base, const Transform& chain, ValidateOption options) {
  const TransformedShapes shapes = transformed_shapes(base.batch_shape(), base.event_shape(), chain);
  Distribution fitted = with_batch(base, shapes.base_batch_shape);
  if (shapes.reinterpreted_batch_ndims > 0) fitted = reinterpreted(fitted, shapes.reinterpreted_batch_ndims);
  return transformed(fitted, chain, shapes.batch_shape, shapes.event_shape, options);
}

Distribution logistic_normal_base(const Distribution& normal) {
  return normal.batch_shape().empty() ? normal.expand({1}) : normal;
}

}  // namespace

TransformedShapes transformed_shapes(const Shape& batch_shape, const Shape& event_shape, const Transform& chain) {
  constexpr const char* kName = Transformed::kName;
  const Shape of_base = joined(batch_shape, event_shape);
  const int64_t taken = chain->domain().event_dim(), held = std::ssize(event_shape);
  (void)without_last(kName, of_base, taken);
  const Shape shape = chain->forward_shape(of_base);
  const int64_t event_dim = chain->codomain().event_dim() + std::max<int64_t>(held - taken, 0);
  return {without_last(kName, chain->inverse_shape(shape), held), std::max<int64_t>(taken - held, 0),
          without_last(kName, shape, event_dim), only_last(kName, shape, event_dim)};
}

Distribution transformed(const Distribution& base, const Transform& chain, const Shape& batch_shape,
                         const Shape& event_shape, ValidateOption options) {
  return Distribution(std::make_shared<Transformed>(base, chain, batch_shape, event_shape), options);
}

Tensor kl_of_bases(const Distribution& p, const Distribution& q) {
  const auto* wide_p = dynamic_cast<const Reinterpreted*>(&p.definition());
  const auto* wide_q = dynamic_cast<const Reinterpreted*>(&q.definition());
  if (wide_p != nullptr && wide_q != nullptr && wide_p->count == wide_q->count)
    return sum_rightmost(kl_divergence(wide_p->base, wide_q->base), wide_p->count);
  const auto* mapped_p = dynamic_cast<const Transformed*>(&p.definition());
  const auto* mapped_q = dynamic_cast<const Transformed*>(&q.definition());
  if (mapped_p != nullptr && mapped_q != nullptr && mapped_p->chain == mapped_q->chain &&
      p.event_shape() == q.event_shape())
    return kl_divergence(mapped_p->base, mapped_q->base);
  return {};
}

Independent::Independent(const Distribution& base, int64_t count) : Distribution(reinterpreted(base, count)) {}

TransformedDistribution::TransformedDistribution(const Distribution& base, const std::vector<Transform>& transforms,
                                                 ValidateOption options)
    : Distribution(fitted_and_transformed(base, ComposeTransform(transforms), options)) {}

LogisticNormal::LogisticNormal(const Value& loc, const Value& scale, ValidateOption options)
    : TransformedDistribution(logistic_normal_base(Normal(loc, scale, options)), {StickBreakingTransform()}, options) {}

MixtureSameFamily::MixtureSameFamily(const Distribution& mixture, const Distribution& components,
                                     ValidateOption options)
    : Distribution(std::make_shared<Mixture>(mixture, components), options) {
  if (mixture.name() != "Categorical")
    fail<ValueError>("{}: the mixture must be a Categorical, not a {}", name(), mixture.name());
  (void)broadcast_shapes(Mixture::kName, mixture.batch_shape(), batch_shape());
  if (const int64_t weights = mixture.parameter("logits").size(-1); weights != components.batch_shape().back())
    fail<ShapeError>("{}: {} weights do not suit components whose batch is {}", name(), weights,
                     components.batch_shape());
}

}  // namespace plait::distributions
