// What the classes of plait.distributions call. They hold their own parameters and parts, which a program may replace
// or override. So each call builds the library's object anew, around parts that call back into Python.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "conversions.hpp"
#include "define.hpp"
#include "distributions/compound_distributions.hpp"
#include "distributions/family.hpp"

namespace plait::python {
namespace {

using namespace plait::distributions;

Value value_in(nb::handle object) {
  if (const Tensor* tensor = tensor_in(object)) return *tensor;
  if (const std::optional<Scalar> number = read<Scalar>(object, {true})) return *number;
  fail<ValueError>("distributions: expected a tensor or a number, not {}", brief(object));
}

std::vector<Value> values_in(nb::handle objects) {
  std::vector<Value> values;
  for (const nb::handle object : objects) values.push_back(value_in(object));
  return values;
}

nb::object object_of(const Value& value) {
  return value.tensor() != nullptr ? to_python(*value.tensor()) : to_python(value.number());
}

Shape shape_in(nb::handle object) {
  if (std::optional<Shape> shape = read<Shape>(object, {true})) return *shape;
  fail<TypeError>("distributions: expected a shape, not {}", brief(object));
}

Tensor result_in(nb::handle object) { return broadcast_all({value_in(object)})[0]; }

/// A Python object that the library may hold and call without the GIL.
class Foreign {
 public:
  explicit Foreign(nb::handle object) : object_(share_with_library(nb::borrow(object))) {}

  /// These three need the GIL.
  nb::handle object() const { return *object_; }
  nb::object attribute(const char* name) const {
    return checked_result(or_wait_for_exit([&] { return PyObject_GetAttrString(object_->ptr(), name); }));
  }
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    return call_python(attribute(method), nb::make_tuple(arguments...));
  }

  bool flag(const char* name) const {
    const HoldGil gil;
    return static_cast<bool>(nb::bool_(attribute(name)));
  }
  Tensor tensor(const char* name) const {
    const HoldGil gil;
    return result_in(attribute(name));
  }
  template <class... Arguments>
  Tensor result(const char* method, const Arguments&... arguments) const {
    const HoldGil gil;
    return result_in(call(method, arguments...));
  }
  Shape shape(const char* method, const Shape& argument) const {
    const HoldGil gil;
    return shape_in(call(method, to_size(argument)));
  }
  Tensor draws(const char* method, const Shape& shape) const {
    const HoldGil gil;
    return result_in(call(method, to_size(shape)));
  }
  Constraint constraint(const char* name) const;

 private:
  std::shared_ptr<nb::object> object_;
};

struct ForeignConstraint final : ConstraintDefinition, Foreign {
  using Foreign::Foreign;

  Tensor check(In value) const override { return result("check", value); }
  bool is_discrete() const override { return flag("is_discrete"); }
  std::int64_t event_dim() const override {
    const HoldGil gil;
    return nb::cast<std::int64_t>(attribute("event_dim"));
  }
  std::string description() const override {
    const HoldGil gil;
    return nb::repr(object()).c_str();
  }
};

Constraint constraint_in(nb::handle object) { return Constraint(std::make_shared<ForeignConstraint>(object)); }

Constraint Foreign::constraint(const char* name) const {
  const HoldGil gil;
  return constraint_in(attribute(name));
}

/// Python's own object, or the name of a built-in constraint and the arguments of its class.
nb::object described(const Constraint& constraint) {
  const ConstraintDefinition& set = constraint.definition();
  if (const auto* foreign = dynamic_cast<const ForeignConstraint*>(&set)) return nb::borrow(foreign->object());
  nb::list bounds, parts;
  for (const Value& bound : set.bounds) bounds.append(object_of(bound));
  for (const Constraint& part : set.parts) parts.append(described(part));
  return nb::make_tuple(set.name, bounds, parts, set.dim, set.lengths);
}

struct ForeignTransform final : TransformDefinition, Foreign {
  using Foreign::Foreign;

  Tensor forward(In x) const override { return result("__call__", x); }
  Tensor inverse(In y) const override { return result("inv", y); }
  Tensor log_abs_det_jacobian(In x, In y) const override { return result("log_abs_det_jacobian", x, y); }
  Constraint domain() const override { return constraint("domain"); }
  Constraint codomain() const override { return constraint("codomain"); }
  bool bijective() const override { return flag("bijective"); }
  Shape forward_shape(const Shape& of_x) const override { return shape("forward_shape", of_x); }
  Shape inverse_shape(const Shape& of_y) const override { return shape("inverse_shape", of_y); }
  Value sign() const override {
    const HoldGil gil;
    return value_in(attribute("sign"));
  }
};

std::vector<Transform> transforms_in(nb::handle objects) {
  std::vector<Transform> parts;
  for (const nb::handle object : objects) parts.emplace_back(std::make_shared<ForeignTransform>(object));
  return parts;
}

Distribution distribution_in(nb::handle object, const char* name = "Distribution");

struct ForeignDistribution final : DistributionDefinition, Foreign {
  ForeignDistribution(nb::handle object, const char* name)
      : DistributionDefinition(name, shape_in(object.attr("batch_shape")), shape_in(object.attr("event_shape"))),
        Foreign(object) {}

  Constraint support() const override { return constraint("support"); }
  Tensor parameter(std::string_view wanted) const override { return tensor(std::string(wanted).c_str()); }
  bool has_rsample() const override { return flag("has_rsample"); }
  bool has_enumerate_support() const override { return flag("has_enumerate_support"); }
  Tensor sample(const Shape& sample_shape) const override { return draws("sample", sample_shape); }
  Tensor rsample(const Shape& sample_shape) const override { return draws("rsample", sample_shape); }
  Tensor log_prob(In value) const override { return result("log_prob", value); }
  Tensor cdf(In value) const override { return result("cdf", value); }
  Tensor icdf(In value) const override { return result("icdf", value); }
  Tensor enumerate_support(bool expands) const override { return result("enumerate_support", expands); }
  Tensor mean() const override { return tensor("mean"); }
  Tensor mode() const override { return tensor("mode"); }
  Tensor variance() const override { return tensor("variance"); }
  Tensor entropy() const override { return result("entropy"); }
  Distribution expand(const Shape& larger) const override {
    const HoldGil gil;
    return distribution_in(call("expand", to_size(larger)), name.c_str());
  }
};

/// Python's classes validate their own arguments.
constexpr ValidateOption kUnchecked{false};

Distribution distribution_in(nb::handle object, const char* name) {
  return Distribution(std::make_shared<ForeignDistribution>(object, name), kUnchecked);
}

/// `attributes` are those of a Python object, which has `probs` or `logits` only once it was given or asked for them.
Distribution member_with(std::string_view name, const nb::dict& attributes) {
  const Family& family = family_named(name);
  const auto find = [&](std::string_view key, bool is_needed = true) -> nb::handle {
    PyObject* found = PyDict_GetItemString(attributes.ptr(), key.data());  // NOLINT: each is a literal
    if (found == nullptr && is_needed) fail<ValueError>("{}: has no {}; was its __init__ called?", name, key);
    return found;
  };
  Parameters d;
  d.batch_shape = shape_in(find("_batch_shape"));
  d.event_shape = shape_in(find("_event_shape"));
  d.is_binary = family.parameter_dims == 0;
  d.is_from_logits = find("_is_from_logits", false).ptr() == Py_True;
  for (const ParameterRule& rule : family.named_rules()) {
    const nb::handle object = find(rule.name, !rule.is_chance());
    if (!object.is_valid()) continue;
    if (rule.member == nullptr) {
      d.count = nb::cast<std::int64_t>(object);
    } else {
      const Tensor* tensor = tensor_in(object);
      d.*rule.member = tensor != nullptr ? *tensor : result_in(object);
    }
  }
  return Distribution(std::make_shared<Member>(family, std::move(d)), kUnchecked);
}

const Member& member_in(const Distribution& distribution) {
  const auto* member = dynamic_cast<const Member*>(&distribution.definition());
  if (member == nullptr) fail<TypeError>("{}: is of no built-in family", distribution.name());
  return *member;
}

nb::dict attributes_of(const Family& family, Of d) {
  nb::dict attributes;
  attributes["_batch_shape"] = to_size(d.batch_shape);
  attributes["_event_shape"] = to_size(d.event_shape);
  attributes["_is_from_logits"] = d.is_from_logits;
  for (const ParameterRule& rule : family.named_rules()) {
    const nb::str key(rule.name.data(), rule.name.size());
    if (rule.member == nullptr) {
      attributes[key] = d.count;
    } else if ((d.*rule.member).defined()) {
      attributes[key] = d.*rule.member;
    }
  }
  return attributes;
}

nb::dict prepare(std::string_view name, const nb::tuple& objects) {
  std::vector<std::optional<Value>> arguments;
  for (const nb::handle object : objects)
    arguments.push_back(object.is_none() ? std::nullopt : std::optional(value_in(object)));
  const Family& family = family_named(name);
  return attributes_of(family, without_python([&] { return prepared(family, arguments); }));
}

nb::dict describe_family(std::string_view name) {
  const Family& family = family_named(name);
  nb::dict facts, constraints;
  for (const ParameterRule& rule : family.named_rules())
    if (rule.constraint != nullptr)
      constraints[nb::str(rule.name.data(), rule.name.size())] = described(rule.constraint());
  facts["arg_constraints"] = constraints;
  facts["support"] = family.support != nullptr ? described(family.support()) : nb::none();
  facts["has_sample"] = family.sample != nullptr;
  facts["has_rsample"] = family.rsample != nullptr;
  facts["has_stddev"] = family.stddev != nullptr;
  facts["has_enumerate_support"] = family.outcomes != nullptr;
  return facts;
}

const nb::call_guard<MayReleaseGil> kLongWork;

void bind_constraints(nb::module_& module) {
  nb::class_<Constraint>(module, "Constraint", "The library's form of a constraint.")
      .def("check", &Constraint::check, kLongWork)
      .def("event_dim", &Constraint::event_dim)
      .def("is_discrete", &Constraint::is_discrete);
  module.def("simple_constraint",
             [](std::string_view name, nb::handle bounds) { return Constraint(name, values_in(bounds)); });
  module.def("compound_constraint", [](std::string_view name, nb::handle objects, Dim dim, const Shape& lengths) {
    std::vector<Constraint> parts;
    for (const nb::handle object : objects) parts.push_back(constraint_in(object));
    if (name == "cat") return constraints::cat(parts, dim, lengths);
    if (name == "stack") return constraints::stack(parts, dim);
    return name == "mixture" ? constraints::mixture(parts.at(0)) : constraints::independent(parts.at(0), dim);
  });
  module.def("check_within", [](std::string_view owner, std::string_view what, In value, nb::handle object) {
    const Constraint constraint = constraint_in(object);
    without_python([&] { check_within(owner, what, value, constraint); });
  });
  module.def("check_sample_shape", &check_sample_shape);
}

void bind_transforms(nb::module_& module) {
  using Self = const Transform&;
  nb::class_<Transform>(module, "Transform", "The library's form of a transform.")
      .def("forward", &Transform::operator(), kLongWork)
      .def(
          "inverse", [](Self self, In y) { return self->inverse(y); }, kLongWork)
      .def("log_abs_det_jacobian", &Transform::log_abs_det_jacobian, kLongWork)
      .def("equals", &Transform::operator==, kLongWork)
      .def("domain", [](Self self) { return described(self->domain()); })
      .def("codomain", [](Self self) { return described(self->codomain()); })
      .def("bijective", [](Self self) { return self->bijective(); })
      .def("sign", [](Self self) { return object_of(self->sign()); })
      .def("forward_shape", [](Self self, const Shape& shape) { return to_size(self->forward_shape(shape)); })
      .def("inverse_shape", [](Self self, const Shape& shape) { return to_size(self->inverse_shape(shape)); });
  module.def("simple_transform", [](std::string_view name) { return Transform(name); });
  module.def("affine_transform", [](nb::handle loc, nb::handle scale, Dim event_dim) -> Transform {
    return AffineTransform(value_in(loc), value_in(scale), event_dim);
  });
  module.def("power_transform", [](In exponent) -> Transform { return PowerTransform(exponent); });
  module.def("reshape_transform",
             [](const Shape& in, const Shape& out) -> Transform { return ReshapeTransform(in, out); });
  module.def("cumulative_transform",
             [](nb::handle object) -> Transform { return CumulativeDistributionTransform(distribution_in(object)); });
  module.def("compound_transform",
             [](std::string_view name, nb::handle objects, Dim dim, const Shape& lengths) -> Transform {
               const std::vector<Transform> parts = transforms_in(objects);
               if (name == "cat") return CatTransform(parts, dim, lengths);
               if (name == "stack") return StackTransform(parts, dim);
               if (name == "independent") return IndependentTransform(parts.at(0), dim);
               return ComposeTransform(parts);
             });
}

void bind_distribution_class(nb::module_& module) {
  using Self = const Distribution&;
  nb::class_<Distribution>(module, "Distribution", "The library's form of a distribution.")
      .def("shapes", [](Self self) { return nb::make_tuple(to_size(self.batch_shape()), to_size(self.event_shape())); })
      .def("support", [](Self self) { return described(self.support()); })
      .def("parameter", &Distribution::parameter, kLongWork)
      .def("has_rsample", &Distribution::has_rsample)
      .def("has_enumerate_support", &Distribution::has_enumerate_support)
      .def("sample", &Distribution::sample, kLongWork)
      .def("rsample", &Distribution::rsample, kLongWork)
      .def("log_prob", &Distribution::log_prob, kLongWork)
      .def("cdf", &Distribution::cdf, kLongWork)
      .def("icdf", &Distribution::icdf, kLongWork)
      .def("enumerate_support", &Distribution::enumerate_support, kLongWork)
      .def("mean", &Distribution::mean, kLongWork)
      .def("mode", &Distribution::mode, kLongWork)
      .def("variance", &Distribution::variance, kLongWork)
      .def("stddev", &Distribution::stddev, kLongWork)
      .def("entropy", &Distribution::entropy, kLongWork)
      // The rest are for the members of families.
      .def(
          "validate", [](Self self) { validate(member_in(self).family, member_in(self).parameters); }, kLongWork)
      .def(
          "pareto_log_survival",
          [](Self self, In value) { return generalized_pareto_log_survival(member_in(self).parameters, value); },
          kLongWork)
      .def(
          "kl", [](Self self, Self q) { return kl_divergence(self, q); }, kLongWork)
      .def("expanded_attributes", [](Self self, const Shape& shape) {
        const Distribution larger = self.expand(shape);
        return attributes_of(member_in(larger).family, member_in(larger).parameters);
      });
  module.def("prepare", &prepare);
  module.def("member", &member_with);
  module.def("describe_family", &describe_family);
  module.def("kl_pairs", &kl_pairs);

  module.def("independent",
             [](nb::handle base, Dim count) -> Distribution { return Independent(distribution_in(base), count); });
  module.def("mixture", [](nb::handle mixture, nb::handle components) -> Distribution {
    return MixtureSameFamily(distribution_in(mixture, "Categorical"), distribution_in(components), kUnchecked);
  });
  module.def("transformed", [](nb::handle base, nb::handle parts, const Shape& batch, const Shape& event) {
    return transformed(distribution_in(base), ComposeTransform(transforms_in(parts)), batch, event, kUnchecked);
  });
  module.def("transformed_shapes", [](nb::handle parts, const Shape& batch, const Shape& event) {
    const TransformedShapes shapes = transformed_shapes(batch, event, ComposeTransform(transforms_in(parts)));
    return nb::make_tuple(to_size(shapes.base_batch_shape), shapes.reinterpreted_batch_ndims, shapes.batch_shape,
                          shapes.event_shape);
  });
}

}  // namespace

void bind_distributions(nb::module_& module, nb::handle error) {
  const nb::exception<NotImplementedError> type(module, "NoFormulaError",
                                                nb::make_tuple(error, nb::handle(PyExc_NotImplementedError)));
  type.attr("__doc__") = "A quantity that a distribution or a transform has no formula for.";
  bind_constraints(module);
  bind_transforms(module);
  bind_distribution_class(module);
  module.def("broadcast_all", [](nb::handle values) { return broadcast_all(values_in(values)); });
  module.def("sum_rightmost", &sum_rightmost, kLongWork);
  module.def("clamp_probs", &clamp_probs, kLongWork);
  module.def("probs_to_logits", &probs_to_logits, kLongWork);
  module.def("logits_to_probs", &logits_to_probs, kLongWork);
  module.def("tril_matrix_to_vec", &tril_matrix_to_vec, kLongWork);
  module.def("vec_to_tril_matrix", &vec_to_tril_matrix, kLongWork);
}

}  // namespace plait::python
