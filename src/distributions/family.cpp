#include "distributions/family.hpp"

namespace plait::distributions {
namespace {

Tensor floating(In x, DType dtype) { return x.is_floating_point() ? x : x.to(dtype); }

/// Gives the batched parameters one shape, and floating dtypes.
void broadcast_parameters(const Family& family, const std::vector<std::optional<Value>>& arguments, Parameters& d) {
  std::vector<Value> values;
  std::vector<Tensor*> places;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i] || !family.rules[i].is_batched) continue;
    values.push_back(*arguments[i]);
    places.push_back(&(d.*family.rules[i].member));
  }
  const std::vector<Tensor> tensors = broadcast_all(values);
  const auto real = std::ranges::find_if(tensors, &Tensor::is_floating_point);
  const DType dtype = real != tensors.end() ? real->dtype() : get_default_dtype();
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = floating(tensors[i], dtype);
  d.batch_shape = without_last(family.name, tensors[0].shape(), family.parameter_dims);
  d.event_shape = only_last(family.name, tensors[0].shape(), family.parameter_dims);
}

Distribution member_of(const Family& family, const std::vector<std::optional<Value>>& arguments,
                       ValidateOption options) {
  const auto member = std::make_shared<Member>(family, prepared(family, arguments));
  Distribution made(member, options);
  if (made.validates_args()) validate(family, member->parameters);
  return made;
}

}  // namespace

Tensor Parameters::probs() const {
  return given_probs.defined() ? given_probs : logits_to_probs(given_logits, is_binary);
}

Tensor Parameters::logits() const {
  return given_logits.defined() ? given_logits : probs_to_logits(given_probs, is_binary);
}

In Parameters::any() const {
  for (const Tensor* x : {&loc, &scale, &concentration, &rate, &given_logits, &given_probs, &concentration1, &df1})
    if (x->defined()) return *x;
  return low;
}

Tensor Parameters::filled(double number) const { return full(joined(batch_shape, event_shape), number, options()); }
Tensor Parameters::normal_draws(const Shape& shape) const { return randn(shape, {any().dtype(), any().device()}); }
Tensor Parameters::uniform_draws(const Shape& shape) const { return rand(shape, {any().dtype(), any().device()}); }

// These two do not fill a tensor in place, which could not give each example of a vmap its own draws.
Tensor Parameters::exponential_draws(const Shape& shape) const {
  const DType dtype = any().dtype(), wide = working_type(dtype);
  const Tensor draws = -log1p(-rand(shape, {wide, any().device()}));
  return clamp(draws, std::max(finfo(wide).eps / 4, finfo(dtype).tiny)).to(dtype);
}

Tensor Parameters::cauchy_draws(const Shape& shape) const {
  const DType wide = working_type(any().dtype());
  const double eps = finfo(wide).eps;
  // Half a step makes the angles symmetric, and keeps them from the pole.
  return tan((rand(shape, {wide, any().device()}) - 0.5 + eps / 4) * (pi * (1 - eps / 2))).to(any().dtype());
}

const Family& family_named(std::string_view name) {
  for (const auto families :
       {real_families(), discrete_families(), positive_families(), unit_interval_families(), multivariate_families()})
    if (const auto found = std::ranges::find(families, name, &Family::name); found != families.end()) return *found;
  fail<ValueError>("distributions: there is no family '{}'", name);
}

Parameters prepared(const Family& family, const std::vector<std::optional<Value>>& arguments) {
  const std::span rules = family.named_rules();
  if (arguments.size() != rules.size()) fail<ValueError>("{}: takes {} parameters", family.name, rules.size());
  if (rules.back().is_chance() && arguments.back().has_value() == arguments[rules.size() - 2].has_value())
    fail<ValueError>("{}: give either probs or logits", family.name);
  for (std::size_t i = 0; i < rules.size(); ++i)
    if (!arguments[i] && !rules[i].is_chance()) fail<ValueError>("{}: {} is missing", family.name, rules[i].name);

  Parameters d;
  d.is_binary = family.parameter_dims == 0;
  broadcast_parameters(family, arguments, d);
  for (std::size_t i = 0; i < rules.size(); ++i) {
    const std::optional<Value>& value = arguments[i];
    if (rules[i].is_batched || !value) continue;
    if (rules[i].member != nullptr) {
      d.*rules[i].member = value->tensor() != nullptr ? *value->tensor() : full({}, value->number(), d.options());
    } else if (value->tensor() == nullptr && value->number().dtype() == int64) {
      d.count = value->number().to<int64_t>();
    } else {
      fail<TypeError>("{}: {} must be one integer for the whole batch", family.name, rules[i].name);
    }
  }
  d.is_from_logits = d.given_logits.defined();
  if (d.total_count.defined()) d.total_count = d.total_count.to(d.any().dtype());
  if (!d.is_binary && d.given_probs.defined()) d.given_probs = d.given_probs / sum(d.given_probs, -1, true);
  if (!d.is_binary && d.given_logits.defined()) d.given_logits = log_softmax(d.given_logits, -1);
  if (family.arrange != nullptr) family.arrange(d);
  return d;
}

void validate(const Family& family, Of d) {
  for (const ParameterRule& rule : family.named_rules())
    if (rule.constraint != nullptr && (d.*rule.member).defined())
      check_within(family.name, rule.name, d.*rule.member, rule.constraint());
  if (family.check != nullptr) family.check(d);
}

Member::Member(const Family& family, Parameters parameters)
    : DistributionDefinition(std::string(family.name), parameters.batch_shape, parameters.event_shape),
      family(family),
      parameters(std::move(parameters)) {}

Constraint Member::support() const {
  return family.support != nullptr ? family.support() : family.support_of(parameters);
}

Tensor Member::parameter(std::string_view wanted) const {
  for (const ParameterRule& rule : family.named_rules()) {
    if (rule.name != wanted) continue;
    if (rule.is_chance()) return wanted == "probs" ? parameters.probs() : parameters.logits();
    return rule.member != nullptr ? parameters.*rule.member : full({}, parameters.count);
  }
  if (In lower = parameters.scale_tril;
      lower.defined() && (wanted == "covariance_matrix" || wanted == "precision_matrix"))
    return spread(wanted == "covariance_matrix" ? matmul(lower, lower.mT()) : precision_of(lower),
                  followed_by(batch_shape, {1, 1}));
  return DistributionDefinition::parameter(wanted);
}

Tensor Member::sample(const Shape& sample_shape) const {
  if (family.sample == nullptr) return rsample(sample_shape);
  const Shape shape = joined(sample_shape, joined(batch_shape, event_shape));
  check_shape("sample", shape);
  return family.sample(parameters, shape);
}

Tensor Member::rsample(const Shape& sample_shape) const {
  if (family.rsample == nullptr) fail_no_formula(name, "rsample");
  const Shape shape = joined(sample_shape, joined(batch_shape, event_shape));
  check_shape("rsample", shape);
  return family.rsample(parameters, shape);
}

Tensor Member::enumerate_support(bool expand) const {
  const Tensor all = statistic(family.outcomes, "enumerate_support");
  const auto with_batch = [&](const Shape& batch) { return joined(joined({all.size(0)}, batch), event_shape); };
  const Tensor each = all.reshape(with_batch(std::vector<int64_t>(batch_shape.size(), 1)));
  return expand ? each.expand(with_batch(batch_shape)) : each;
}

Distribution Member::expand(const Shape& shape) const {
  Parameters larger = parameters;
  larger.batch_shape = shape;
  for (const ParameterRule& rule : family.named_rules()) {
    if (!rule.is_batched) continue;
    Tensor& x = larger.*rule.member;
    if (x.defined()) x = x.expand(joined(shape, only_last(name, x.shape(), family.parameter_dims)));
  }
  return Distribution(std::make_shared<Member>(family, std::move(larger)));
}

Tensor Member::at(Family::AtValue formula, const char* what, In value) const {
  if (formula == nullptr) fail_no_formula(name, what);
  // A Categorical's places stay integers, which a narrow float could not hold.
  return formula(parameters, name == "Categorical" ? value : floating(value, parameters.any().dtype()));
}

Tensor Member::statistic(Family::Statistic formula, const char* what) const {
  if (formula == nullptr) fail_no_formula(name, what);
  return formula(parameters);
}

Distribution detail::of_family(std::string_view name, const std::vector<Value>& arguments, ValidateOption options) {
  return member_of(family_named(name), {arguments.begin(), arguments.end()}, options);
}

Distribution detail::of_chances(std::string_view name, const std::vector<Value>& arguments,
                                const ChanceOptions& chances) {
  std::vector<std::optional<Value>> all(arguments.begin(), arguments.end());
  all.push_back(chances.probs);
  all.push_back(chances.logits);
  return member_of(family_named(name), all, {chances.validate_args});
}

Chi2::Chi2(const Value& df, ValidateOption options) : Gamma(times(df, 0.5), 0.5, options) {}

}  // namespace plait::distributions
