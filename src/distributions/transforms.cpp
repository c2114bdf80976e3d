// The transforms that are not made of others.

#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

Tensor inside_unit_interval(In x) {
  const FloatInfo limits = finfo(x.dtype());
  return clamp(x, limits.tiny, 1 - limits.eps);
}

Tensor log_tanh_slope(In x) { return 2 * (ln2 - x + logsigmoid(2 * x)); }

Tensor without_last_place(In x) { return x.narrow(-1, 0, x.size(-1) - 1); }
Tensor one_place_of_ones(In like) { return like.new_ones(ending_in(like.shape(), {1})); }
Tensor after_a_one(In x) { return cat({one_place_of_ones(x), x}, -1); }

/// What makes zeros break a stick into equal pieces.
Tensor log_pieces_left(In x) { return log(x.size(-1) - counting(x.size(-1), x)); }

Tensor break_stick(In x) {
  const Tensor share = inside_unit_interval(sigmoid(x - log_pieces_left(x)));
  return cat({share, one_place_of_ones(share)}, -1) * after_a_one(cumprod(1 - share, -1));
}

Tensor join_stick(In y) {
  const Tensor pieces = without_last_place(y);
  // Summed from the far end, a short remainder keeps its digits.
  const Tensor rest = flip(cumsum(flip(y.narrow(-1, 1, pieces.size(-1)), -1), -1), -1);
  return log(pieces) - log(clamp(rest, finfo(y.dtype()).tiny)) + log_pieces_left(pieces);
}

Tensor with_diagonal(In x, Tensor (*f)(In)) { return tril(x, -1) + diag_embed(f(diagonal(x, 0, -2, -1))); }

Tensor to_corr_cholesky(In x) {
  const double most = 1 - finfo(x.dtype()).eps;
  const Tensor partial = vec_to_tril_matrix(clamp(tanh(x), -most, most), -1);
  const Tensor length_left = after_a_one(without_last_place(cumprod(sqrt(1 - square(partial)), -1)));
  return (partial + eye(partial.size(-1), {x.dtype(), x.device()})) * length_left;
}

/// For each element of a row of length 1, the squared length of what follows it.
Tensor squares_left(In y) { return 1 - cumsum(square(y), -1); }

Tensor from_corr_cholesky(In y) {
  const Tensor left = tril_matrix_to_vec(after_a_one(without_last_place(squares_left(y))), -1);
  return atanh(tril_matrix_to_vec(y, -1) / sqrt(left));
}

Tensor corr_cholesky_log_det(In x, In y) {
  const Tensor of_tanh = sum(log_tanh_slope(x), -1);
  return y.size(-1) < 2 ? of_tanh : of_tanh + sum(log(tril_matrix_to_vec(squares_left(y), -2)), -1) / 2;
}

Shape corr_cholesky_shape(const Shape& shape) {
  const int64_t size = std::llround(std::sqrt(0.25 + 2.0 * shape.back()) + 0.5);
  if (size * (size - 1) / 2 != shape.back())
    fail<ShapeError>("CorrCholeskyTransform: no square matrix has {} elements below its diagonal", shape.back());
  return followed_by(ending_in(shape, {size}), {size});
}

Shape corr_vector_shape(const Shape& shape) {
  const int64_t size = shape.back();
  if (shape[shape.size() - 2] != size) fail<ShapeError>("CorrCholeskyTransform: the shape {} is not square", shape);
  return followed_by(batch_shape(shape), {size * (size - 1) / 2});
}

struct TransformKind {
  std::string_view name;
  /// The domain is the real numbers, in events of this many dimensions.
  int event_dim;
  Constraint (*codomain)();
  Tensor (*forward)(In x);
  Tensor (*inverse)(In y);
  /// Null unless it is bijective. Each bijection of numbers here increases.
  Tensor (*log_det)(In x, In y) = nullptr;
  Shape (*forward_shape)(const Shape&) = nullptr;
  Shape (*inverse_shape)(const Shape&) = nullptr;
};

constexpr TransformKind kTransformKinds[] = {
    {"ExpTransform", 0, constraints::positive, exp, log, [](In x, In) { return x; }},
    {"SigmoidTransform", 0, constraints::unit_interval, [](In x) { return inside_unit_interval(sigmoid(x)); },
     [](In y) { return logit(inside_unit_interval(y)); }, [](In x, In) { return logsigmoid(x) + logsigmoid(-x); }},
    {"SoftplusTransform", 0, constraints::positive, [](In x) { return -logsigmoid(-x); },
     [](In y) { return y + log(-expm1(-y)); }, [](In x, In) { return logsigmoid(x); }},
    {"TanhTransform", 0, [] { return constraints::interval(-1.0, 1.0); }, tanh, atanh,
     [](In x, In) { return log_tanh_slope(x); }},
    {"AbsTransform", 0, constraints::positive, abs, [](In y) { return y; }},
    {"SoftmaxTransform", 1, constraints::simplex, [](In x) { return softmax(x, -1); }, log},
    {"StickBreakingTransform", 1, constraints::simplex, break_stick, join_stick,
     [](In x, In y) { return sum(logsigmoid(log_pieces_left(x) - x) + log(without_last_place(y)), -1); },
     [](const Shape& shape) { return ending_in(shape, {shape.back() + 1}); },
     [](const Shape& shape) { return ending_in(shape, {shape.back() - 1}); }},
    {"LowerCholeskyTransform", 2, constraints::lower_cholesky, [](In x) { return with_diagonal(x, exp); },
     [](In y) { return with_diagonal(y, log); }},
    {"PositiveDefiniteTransform", 2, constraints::positive_definite,
     [](In x) {
       const Tensor factor = with_diagonal(x, exp);
       return matmul(factor, factor.mT());
     },
     [](In) -> Tensor { fail_no_factorisation("the inverse of PositiveDefiniteTransform"); }},
    {"CorrCholeskyTransform", 1, constraints::corr_cholesky, to_corr_cholesky, from_corr_cholesky,
     corr_cholesky_log_det, corr_cholesky_shape, corr_vector_shape},
};

struct SimpleMap final : TransformDefinition {
  Tensor forward(In x) const override {
    (void)forward_shape(x.shape());
    return kind->forward(x);
  }
  Tensor inverse(In y) const override {
    (void)inverse_shape(y.shape());
    return kind->inverse(y);
  }
  Tensor log_abs_det_jacobian(In x, In y) const override {
    return bijective() ? kind->log_det(x, y) : TransformDefinition::log_abs_det_jacobian(x, y);
  }
  Constraint domain() const override {
    return kind->event_dim == 1 ? constraints::real_vector()
                                : with_more_event_dims(constraints::real(), kind->event_dim);
  }
  Constraint codomain() const override { return kind->codomain(); }
  bool bijective() const override { return kind->log_det != nullptr; }
  Value sign() const override { return bijective() && kind->event_dim == 0 ? 1 : TransformDefinition::sign(); }
  Shape forward_shape(const Shape& shape) const override {
    (void)without_last(name, shape, kind->event_dim);
    return kind->forward_shape != nullptr ? kind->forward_shape(shape) : shape;
  }
  Shape inverse_shape(const Shape& shape) const override {
    (void)without_last(name, shape, codomain().event_dim());
    return kind->inverse_shape != nullptr ? kind->inverse_shape(shape) : shape;
  }

  const TransformKind* kind = nullptr;
};

Value sign_of(const Value& value) {
  if (value.tensor() != nullptr) return sign(*value.tensor());
  const auto number = value.number().to<double>();
  return (number > 0 ? 1 : 0) - (number < 0 ? 1 : 0);
}

/// A map of numbers whose settings broadcast with its argument.
struct BroadcastingMap : TransformDefinition {
  Shape forward_shape(const Shape& shape) const final {
    Shape all = shape;
    for (const Value& setting : settings)
      if (setting.tensor() != nullptr) all = broadcast_shapes(name.c_str(), all, setting.tensor()->shape());
    return all;
  }
  Shape inverse_shape(const Shape& shape) const final { return forward_shape(shape); }
};

struct AffineMap final : BroadcastingMap {
  const Value& loc() const { return settings[0]; }
  const Value& scale() const { return settings[1]; }
  int64_t event_dim() const { return settings[2].number().to<int64_t>(); }

  Tensor forward(In x) const override { return add(loc(), mul(scale(), x)); }
  Tensor inverse(In y) const override { return div(sub(y, loc()), scale()); }
  Tensor log_abs_det_jacobian(In x, In) const override {
    const Tensor* factor = scale().tensor();
    if (factor != nullptr) return sum_rightmost(spread(log(abs(*factor)), x.shape()), event_dim());
    return sum_rightmost(broadcast_all({x, std::log(std::abs(scale().number().to<double>()))})[1], event_dim());
  }
  Constraint domain() const override { return with_more_event_dims(constraints::real(), event_dim()); }
  Constraint codomain() const override { return domain(); }
  Value sign() const override { return sign_of(scale()); }
};

struct PowerMap final : BroadcastingMap {
  const Value& exponent() const { return settings[0]; }

  Tensor forward(In x) const override { return pow(x, exponent()); }
  Tensor inverse(In y) const override { return pow(y, 1 / broadcast_all({y, exponent()})[1]); }
  Tensor log_abs_det_jacobian(In x, In y) const override { return log(abs(mul(exponent(), y) / x)); }
  Constraint domain() const override { return constraints::positive(); }
  Constraint codomain() const override { return domain(); }
  Value sign() const override { return sign_of(exponent()); }
};

struct ReshapeMap final : TransformDefinition {
  Tensor forward(In x) const override { return x.reshape(forward_shape(x.shape())); }
  Tensor inverse(In y) const override { return y.reshape(inverse_shape(y.shape())); }
  Tensor log_abs_det_jacobian(In x, In) const override { return x.new_zeros(replaced(x.shape(), in_shape, {})); }
  Constraint domain() const override { return constraints::independent(constraints::real(), std::ssize(in_shape)); }
  Constraint codomain() const override { return constraints::independent(constraints::real(), std::ssize(out_shape)); }
  Shape forward_shape(const Shape& shape) const override { return replaced(shape, in_shape, out_shape); }
  Shape inverse_shape(const Shape& shape) const override { return replaced(shape, out_shape, in_shape); }

  Shape replaced(const Shape& shape, const Shape& from, const Shape& to) const {
    if (only_last(name, shape, std::ssize(from)) != from)
      fail<ShapeError>("{}: the shape {} does not end in {}", name, shape, from);
    return joined(without_last(name, shape, std::ssize(from)), to);
  }

  Shape in_shape, out_shape;
};

struct CumulativeMap final : TransformDefinition {
  explicit CumulativeMap(Distribution distribution) : distribution(std::move(distribution)) {}

  Tensor forward(In x) const override { return distribution.cdf(x); }
  Tensor inverse(In y) const override { return distribution.icdf(y); }
  Tensor log_abs_det_jacobian(In x, In) const override { return distribution.log_prob(x); }
  Constraint domain() const override { return distribution.support(); }
  Constraint codomain() const override { return constraints::unit_interval(); }
  Value sign() const override { return 1; }

  Distribution distribution;
};

Transform with_settings(std::shared_ptr<TransformDefinition> made, const char* name, std::vector<Value> settings) {
  made->name = name;
  made->settings = std::move(settings);
  return Transform(std::move(made));
}

Transform reshape_map(const Shape& in_shape, const Shape& out_shape) {
  check_shape("ReshapeTransform", in_shape);
  check_shape("ReshapeTransform", out_shape);
  if (numel(in_shape) != numel(out_shape))
    fail<ShapeError>("ReshapeTransform: {} and {} have different numbers of elements", in_shape, out_shape);
  auto made = std::make_shared<ReshapeMap>();
  made->in_shape = in_shape;
  made->out_shape = out_shape;
  const Shape sizes = joined(followed_by(in_shape, {-1}), out_shape);
  return with_settings(std::move(made), "ReshapeTransform", {sizes.begin(), sizes.end()});
}

bool are_equal(const Value& a, const Value& b) {
  if (a.tensor() != nullptr || b.tensor() != nullptr) return holds_everywhere(eq(a, b));
  return a.number().to<double>() == b.number().to<double>();
}

}  // namespace

TransformDefinition::~TransformDefinition() = default;
Tensor TransformDefinition::inverse(In) const { fail_no_formula(name.empty() ? "Transform" : name, "its inverse"); }
Tensor TransformDefinition::log_abs_det_jacobian(In, In) const {
  fail_no_formula(name.empty() ? "Transform" : name, "log_abs_det_jacobian");
}
Value TransformDefinition::sign() const { fail_no_formula(name.empty() ? "Transform" : name, "its sign"); }
Constraint TransformDefinition::domain() const { return constraints::real(); }
Constraint TransformDefinition::codomain() const { return constraints::real(); }

Transform::Transform(std::shared_ptr<const TransformDefinition> definition) : definition_(std::move(definition)) {
  if (!definition_) fail<ValueError>("Transform: the definition is null");
}

Transform::Transform(std::string_view name) {
  const auto* kind = std::ranges::find(kTransformKinds, name, &TransformKind::name);
  if (kind == std::end(kTransformKinds)) fail<ValueError>("Transform: none is called '{}' and takes nothing", name);
  auto made = std::make_shared<SimpleMap>();
  made->kind = kind;
  made->name = name;
  definition_ = std::move(made);
}

Tensor Transform::operator()(In x) const { return definition_->forward(x); }
Tensor Transform::log_abs_det_jacobian(In x, In y) const { return definition_->log_abs_det_jacobian(x, y); }

bool Transform::operator==(const Transform& other) const {
  const TransformDefinition &a = *definition_, &b = *other.definition_;
  return &a == &b || (!a.name.empty() && a.name == b.name && a.parts == b.parts &&
                      std::ranges::equal(a.settings, b.settings, are_equal));
}

AffineTransform::AffineTransform(const Value& loc, const Value& scale, int64_t event_dim)
    : Transform(with_settings(std::make_shared<AffineMap>(), "AffineTransform", {loc, scale, event_dim})) {
  check_dim_count("AffineTransform", "event_dim", event_dim);
}

PowerTransform::PowerTransform(const Value& exponent)
    : Transform(with_settings(std::make_shared<PowerMap>(), "PowerTransform", {exponent})) {}

ReshapeTransform::ReshapeTransform(const Shape& in_shape, const Shape& out_shape)
    : Transform(reshape_map(in_shape, out_shape)) {}

CumulativeDistributionTransform::CumulativeDistributionTransform(const Distribution& distribution)
    : Transform(std::make_shared<CumulativeMap>(distribution)) {}

}  // namespace plait::distributions
