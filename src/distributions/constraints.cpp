#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

using Bounds = const std::vector<Value>&;

Tensor is_whole(In x) { return x.is_floating_point() ? x - floor(x) == 0 : eq(x, x); }
Tensor is_zero_or_one(In x) { return (x == 0) | (x == 1); }
Tensor is_between(In x, Bounds bounds) { return ge(x, bounds[0]) & le(x, bounds[1]); }
Tensor is_square(In x) { return full(batch_shape(x.shape()), x.size(-1) == x.size(-2), {bool_, x.device()}); }
Tensor is_lower_triangular(In x) { return all_rightmost(tril(x) == x, 2); }
Tensor is_lower_cholesky(In x) { return is_lower_triangular(x) & (diagonal(x, 0, -2, -1) > 0).all(-1); }

Tensor is_on_simplex(In x, Bounds) {
  const double tolerance = std::max(1e-6, x.is_floating_point() ? finfo(x.dtype()).eps : 0);
  return (x >= 0).all(-1) & (abs(sum(x, -1) - 1) < tolerance);
}

Tensor is_symmetric(In x, Bounds) {
  return x.size(-1) == x.size(-2) ? all_rightmost(isclose(x, x.mT(), {.atol = 1e-6}), 2) : is_square(x);
}

Tensor is_corr_cholesky(In x, Bounds) {
  const double tolerance = 10 * finfo(x.dtype()).eps * static_cast<double>(x.size(-1));
  return is_lower_cholesky(x) & (abs(norm(x, 2, -1) - 1) <= tolerance).all(-1);
}

Tensor is_definite(In, Bounds) { fail_no_factorisation("checking that a matrix is positive definite"); }

struct ConstraintKind {
  std::string_view name;
  std::uint8_t bound_count;
  std::uint8_t event_dim;
  bool is_discrete;
  Tensor (*check)(In x, Bounds bounds);
};

constexpr ConstraintKind kConstraintKinds[] = {
    {"real", 0, 0, false, [](In x, Bounds) { return eq(x, x); }},
    {"positive", 0, 0, false, [](In x, Bounds) { return x > 0; }},
    {"nonnegative", 0, 0, false, [](In x, Bounds) { return x >= 0; }},
    {"unit_interval", 0, 0, false, [](In x, Bounds) { return (x >= 0) & (x <= 1); }},
    {"greater_than", 1, 0, false, [](In x, Bounds bounds) { return gt(x, bounds[0]); }},
    {"greater_than_eq", 1, 0, false, [](In x, Bounds bounds) { return ge(x, bounds[0]); }},
    {"less_than", 1, 0, false, [](In x, Bounds bounds) { return lt(x, bounds[0]); }},
    {"interval", 2, 0, false, is_between},
    {"half_open_interval", 2, 0, false, [](In x, Bounds bounds) { return ge(x, bounds[0]) & lt(x, bounds[1]); }},
    {"boolean", 0, 0, true, [](In x, Bounds) { return is_zero_or_one(x); }},
    {"nonnegative_integer", 0, 0, true, [](In x, Bounds) { return is_whole(x) & (x >= 0); }},
    {"integer_from", 1, 0, true, [](In x, Bounds bounds) { return is_whole(x) & ge(x, bounds[0]); }},
    {"integer_interval", 2, 0, true, [](In x, Bounds bounds) { return is_whole(x) & is_between(x, bounds); }},
    {"real_vector", 0, 1, false, [](In x, Bounds) { return eq(x, x).all(-1); }},
    {"simplex", 0, 1, false, is_on_simplex},
    {"one_hot", 0, 1, true, [](In x, Bounds) { return is_zero_or_one(x).all(-1) & (sum(x, -1) == 1); }},
    {"multinomial", 1, 1, true, [](In x, Bounds bounds) { return (x >= 0).all(-1) & le(sum(x, -1), bounds[0]); }},
    {"square", 0, 2, false, [](In x, Bounds) { return is_square(x); }},
    {"symmetric", 0, 2, false, is_symmetric},
    {"lower_triangular", 0, 2, false, [](In x, Bounds) { return is_lower_triangular(x); }},
    {"lower_cholesky", 0, 2, false, [](In x, Bounds) { return is_lower_cholesky(x); }},
    {"corr_cholesky", 0, 2, false, is_corr_cholesky},
    {"positive_definite", 0, 2, false, is_definite},
    {"positive_semidefinite", 0, 2, false, is_definite},
};

struct SimpleConstraint final : ConstraintDefinition {
  Tensor check(In value) const override {
    (void)without_last(name, value.shape(), kind->event_dim);
    return kind->check(value, bounds);
  }
  int64_t event_dim() const override { return kind->event_dim; }
  bool is_discrete() const override { return kind->is_discrete; }

  const ConstraintKind* kind = nullptr;
};

struct CompoundConstraint final : ConstraintDefinition {
  Tensor check(In value) const override {
    if (name == "independent") return all_rightmost(parts[0].check(value), dim);
    if (name == "mixture") {
      const int64_t kept = std::ssize(without_last(name, value.shape(), event_dim()));
      const Tensor of_each = parts[0].check(value.unsqueeze(kept));
      return all_rightmost(of_each, of_each.ndim() - kept);
    }
    const bool is_stack = name == "stack";
    std::vector<Tensor> pieces = split(value, lengths, dim);
    for (std::size_t i = 0; i < parts.size(); ++i)
      pieces[i] = parts[i].check(is_stack ? pieces[i].squeeze(dim) : pieces[i]);
    return is_stack ? stack(pieces, dim) : cat(pieces, dim);
  }

  int64_t event_dim() const override {
    int64_t most = 0;
    for (const Constraint& part : parts) most = std::max(most, part.event_dim());
    if (name == "independent") return most + dim;
    return name == "stack" && dim + most < 0 ? most + 1 : most;
  }

  bool is_discrete() const override { return std::ranges::any_of(parts, &Constraint::is_discrete); }
};

Constraint compound_constraint(const char* name, const std::vector<Constraint>& parts, int64_t dim,
                               const Shape& lengths = {}) {
  auto made = std::make_shared<CompoundConstraint>();
  made->name = name;
  made->parts = parts;
  made->dim = dim;
  made->lengths = lengths_of_parts(name, parts.size(), lengths);
  return Constraint(std::move(made));
}

}  // namespace

ConstraintDefinition::~ConstraintDefinition() = default;

std::string ConstraintDefinition::description() const {
  std::string arguments;
  for (const Constraint& part : parts) arguments += ", " + part.definition().description();
  for (const Value& bound : bounds) {
    const Tensor* x = bound.tensor();
    arguments += ", " + (x != nullptr ? "a tensor" : fmt::format("{}", bound.number().to<double>()));
  }
  return arguments.empty() ? name : fmt::format("{}({})", name, arguments.substr(2));
}

Constraint::Constraint(std::shared_ptr<const ConstraintDefinition> definition) : definition_(std::move(definition)) {
  if (!definition_) fail<ValueError>("Constraint: the definition is null");
}

Constraint::Constraint(std::string_view name, std::vector<Value> bounds) {
  const auto* kind = std::ranges::find(kConstraintKinds, name, &ConstraintKind::name);
  if (kind == std::end(kConstraintKinds) || kind->bound_count != bounds.size())
    fail<ValueError>("Constraint: none is called '{}' and has {} bounds", name, bounds.size());
  auto made = std::make_shared<SimpleConstraint>();
  made->kind = kind;
  made->name = name;
  made->bounds = std::move(bounds);
  definition_ = std::move(made);
}

Tensor Constraint::check(In value) const {
  const NoGrad no_grad;
  return definition_->check(value);
}

int64_t Constraint::event_dim() const { return definition_->event_dim(); }
bool Constraint::is_discrete() const { return definition_->is_discrete(); }

Constraint constraints::independent(const Constraint& base, int64_t count) {
  check_dim_count("independent", "reinterpreted_batch_ndims", count);
  return compound_constraint("independent", {base}, count);
}

Constraint constraints::cat(const std::vector<Constraint>& parts, Dim dim, const Shape& lengths) {
  return compound_constraint("cat", parts, dim, lengths);
}

Constraint constraints::stack(const std::vector<Constraint>& parts, Dim dim) {
  return compound_constraint("stack", parts, dim);
}

Constraint constraints::mixture(const Constraint& base) { return compound_constraint("mixture", {base}, 0); }

Constraint with_more_event_dims(const Constraint& base, int64_t count) {
  return count > 0 ? constraints::independent(base, count) : base;
}

void check_within(std::string_view owner, std::string_view what, In value, const Constraint& constraint) {
  const Tensor is_valid = constraint.check(value);
  if (holds_everywhere(is_valid)) return;
  const std::string rule =
      fmt::format("{} must satisfy the constraint {}", what, constraint.definition().description());
  // Where the elements are checked one by one, the message can quote the first that is wrong.
  if (is_valid.shape() == value.shape()) check_each(std::string(owner).c_str(), value.detach(), is_valid, rule.c_str());
  fail<ValueError>("{}: {}, and this one of shape {} does not", owner, rule, value.shape());
}

}  // namespace plait::distributions
