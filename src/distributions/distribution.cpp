#include <atomic>

#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

std::atomic<bool> validates_by_default = true;

In checked_sample(const Distribution& distribution, In value) {
  if (!distribution.validates_args()) return value;
  check_sample_shape(distribution.name(), distribution.batch_shape(), distribution.event_shape(), value);
  check_within(distribution.name(), "a value", value, distribution.support());
  return value;
}

}  // namespace

void check_sample_shape(std::string_view owner, const Shape& batch_shape, const Shape& event_shape, In value) {
  const int64_t event_dim = std::ssize(event_shape);
  if (value.ndim() < event_dim || only_last(owner, value.shape(), event_dim) != event_shape)
    fail<ShapeError>("{}: the shape {} of a value must end in the event's, {}", owner, value.shape(), event_shape);
  (void)broadcast_shapes(std::string(owner).c_str(), value.shape(), joined(batch_shape, event_shape));
}

void set_default_validate_args(bool value) noexcept { validates_by_default = value; }

DistributionDefinition::DistributionDefinition(std::string name, Shape batch_shape, Shape event_shape)
    : name(std::move(name)), batch_shape(std::move(batch_shape)), event_shape(std::move(event_shape)) {}
DistributionDefinition::~DistributionDefinition() = default;

Constraint DistributionDefinition::support() const {
  return with_more_event_dims(constraints::real(), std::ssize(event_shape));
}
Tensor DistributionDefinition::parameter(std::string_view wanted) const {
  fail<ValueError>("{}: has no parameter '{}'", name, wanted);
}
Tensor DistributionDefinition::sample(const Shape& sample_shape) const { return rsample(sample_shape); }
Tensor DistributionDefinition::rsample(const Shape&) const { fail_no_formula(name, "rsample"); }
Tensor DistributionDefinition::log_prob(In) const { fail_no_formula(name, "log_prob"); }
Tensor DistributionDefinition::cdf(In) const { fail_no_formula(name, "cdf"); }
Tensor DistributionDefinition::icdf(In) const { fail_no_formula(name, "icdf"); }
Tensor DistributionDefinition::enumerate_support(bool) const { fail_no_formula(name, "enumerate_support"); }
Tensor DistributionDefinition::mean() const { fail_no_formula(name, "mean"); }
Tensor DistributionDefinition::mode() const { fail_no_formula(name, "mode"); }
Tensor DistributionDefinition::variance() const { fail_no_formula(name, "variance"); }
Tensor DistributionDefinition::stddev() const { return sqrt(variance()); }
Tensor DistributionDefinition::entropy() const { fail_no_formula(name, "entropy"); }
Distribution DistributionDefinition::expand(const Shape&) const { fail_no_formula(name, "expand"); }

Distribution::Distribution(std::shared_ptr<const DistributionDefinition> definition, ValidateOption options)
    : definition_(std::move(definition)), validates_args_(options.validate_args.value_or(validates_by_default)) {
  if (!definition_) fail<ValueError>("Distribution: the definition is null");
}

const std::string& Distribution::name() const { return definition_->name; }
const Shape& Distribution::batch_shape() const { return definition_->batch_shape; }
const Shape& Distribution::event_shape() const { return definition_->event_shape; }
Constraint Distribution::support() const { return definition_->support(); }
Tensor Distribution::parameter(std::string_view name) const { return definition_->parameter(name); }
bool Distribution::has_rsample() const { return definition_->has_rsample(); }
bool Distribution::has_enumerate_support() const { return definition_->has_enumerate_support(); }

Tensor Distribution::sample(const Shape& sample_shape) const {
  const NoGrad no_grad;
  return definition_->sample(sample_shape);
}

Tensor Distribution::rsample(const Shape& sample_shape) const { return definition_->rsample(sample_shape); }
Tensor Distribution::log_prob(In value) const { return definition_->log_prob(checked_sample(*this, value)); }
Tensor Distribution::cdf(In value) const { return definition_->cdf(checked_sample(*this, value)); }
Tensor Distribution::icdf(In value) const { return definition_->icdf(value); }
Tensor Distribution::enumerate_support(bool expand) const { return definition_->enumerate_support(expand); }
Tensor Distribution::mean() const { return definition_->mean(); }
Tensor Distribution::mode() const { return definition_->mode(); }
Tensor Distribution::variance() const { return definition_->variance(); }
Tensor Distribution::stddev() const { return definition_->stddev(); }
Tensor Distribution::entropy() const { return definition_->entropy(); }
Tensor Distribution::perplexity() const { return exp(entropy()); }

Distribution Distribution::expand(const Shape& shape) const {
  check_shape("expand", shape);
  if (broadcast_shapes("expand", batch_shape(), shape) != shape)
    fail<ShapeError>("{}: cannot expand the batch {} to {}", name(), batch_shape(), shape);
  Distribution larger = definition_->expand(shape);
  larger.validates_args_ = validates_args_;
  return larger;
}

}  // namespace plait::distributions
