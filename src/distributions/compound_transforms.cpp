// The transforms that are made of others.

#include <algorithm>
#include <mutex>

#include "distributions/common.hpp"

namespace plait::distributions {
namespace {

/// Each of `parts` in turn. With a single one, it is the base of the maps that change one thing about it.
struct ChainedMap : TransformDefinition {
  Tensor forward(In x) const override {
    Tensor y = x;
    for (const Transform& part : parts) y = part(y);
    return y;
  }

  Tensor inverse(In y) const override {
    Tensor x = y;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) x = (*part)->inverse(x);
    return x;
  }

  Tensor log_abs_det_jacobian(In x, In y) const override {
    if (parts.empty()) return zeros_like(x);
    int64_t event_dim = ChainedMap::domain().event_dim();
    Tensor total, before = x;
    for (const Transform& part : parts) {
      const Tensor after = &part == &parts.back() ? y : part(before);
      const int64_t untouched = event_dim - part->domain().event_dim();
      autograd::add_term(total, sum_rightmost(part.log_abs_det_jacobian(before, after), untouched));
      event_dim = untouched + part->codomain().event_dim();
      before = after;
    }
    return total;
  }

  Constraint domain() const override {
    if (parts.empty()) return constraints::real();
    int64_t untouched = 0, event_dim = 0;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
      untouched = std::max<int64_t>(event_dim - (*part)->codomain().event_dim(), 0);
      event_dim = untouched + (*part)->domain().event_dim();
    }
    return with_more_event_dims(parts.front()->domain(), untouched);
  }

  Constraint codomain() const override {
    if (parts.empty()) return constraints::real();
    int64_t untouched = 0, event_dim = 0;
    for (const Transform& part : parts) {
      untouched = std::max<int64_t>(event_dim - part->domain().event_dim(), 0);
      event_dim = untouched + part->codomain().event_dim();
    }
    return with_more_event_dims(parts.back()->codomain(), untouched);
  }

  bool bijective() const override {
    return std::ranges::all_of(parts, [](const Transform& part) { return part->bijective(); });
  }

  Value sign() const override {
    Value product = 1;
    for (const Transform& part : parts) product = times(product, part->sign());
    return product.tensor() != nullptr ? product : Value(product.number().to<int64_t>());
  }

  Shape forward_shape(const Shape& shape) const override {
    Shape result = shape;
    for (const Transform& part : parts) result = part->forward_shape(result);
    return result;
  }

  Shape inverse_shape(const Shape& shape) const override {
    Shape result = shape;
    for (auto part = parts.rbegin(); part != parts.rend(); ++part) result = (*part)->inverse_shape(result);
    return result;
  }
};

struct InverseMap final : ChainedMap {
  Tensor forward(In x) const override { return parts[0]->inverse(x); }
  Tensor inverse(In y) const override { return parts[0](y); }
  Tensor log_abs_det_jacobian(In x, In y) const override { return -parts[0].log_abs_det_jacobian(y, x); }
  Constraint domain() const override { return parts[0]->codomain(); }
  Constraint codomain() const override { return parts[0]->domain(); }
  Shape forward_shape(const Shape& shape) const override { return parts[0]->inverse_shape(shape); }
  Shape inverse_shape(const Shape& shape) const override { return parts[0]->forward_shape(shape); }
};

class CachedMap final : public ChainedMap {
 public:
  Tensor forward(In x) const override {
    if (const Pair known = latest(); known.x.defined() && known.x.is_same(x)) return known.y;
    return remember({x, parts[0](x)}).y;
  }
  Tensor inverse(In y) const override {
    if (const Pair known = latest(); known.y.defined() && known.y.is_same(y)) return known.x;
    return remember({parts[0]->inverse(y), y}).x;
  }

 private:
  struct Pair {
    Tensor x, y;
  };

  Pair latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }
  Pair remember(const Pair& pair) const {
    const std::lock_guard lock(mutex_);
    return latest_ = pair;
  }

  mutable std::mutex mutex_;
  mutable Pair latest_;
};

struct IndependentMap final : ChainedMap {
  int64_t count() const { return settings[0].number().to<int64_t>(); }

  Tensor forward(In x) const override {
    (void)without_last(name, x.shape(), domain().event_dim());
    return parts[0](x);
  }
  Tensor inverse(In y) const override {
    (void)without_last(name, y.shape(), codomain().event_dim());
    return parts[0]->inverse(y);
  }
  Tensor log_abs_det_jacobian(In x, In y) const override {
    return sum_rightmost(parts[0].log_abs_det_jacobian(x, y), count());
  }
  Constraint domain() const override { return constraints::independent(parts[0]->domain(), count()); }
  Constraint codomain() const override { return constraints::independent(parts[0]->codomain(), count()); }
};

/// A part for each piece along `dim`. Those of a stack do not see that dimension.
struct PiecewiseMap final : TransformDefinition {
  Tensor forward(In x) const override { return by_pieces(x, &TransformDefinition::forward); }
  Tensor inverse(In y) const override { return by_pieces(y, &TransformDefinition::inverse); }

  Tensor log_abs_det_jacobian(In x, In y) const override {
    const std::vector<Tensor> ys = pieces_of(y);
    std::vector<Tensor> terms = pieces_of(x);
    int64_t most = 0;
    for (const Transform& part : parts) most = std::max(most, part->domain().event_dim());
    for (std::size_t i = 0; i < parts.size(); ++i)
      terms[i] = sum_rightmost(parts[i].log_abs_det_jacobian(terms[i], ys[i]), most - parts[i]->domain().event_dim());
    // The terms have lost the dimensions of an event, and `dim` may have been among those.
    const int64_t from_end = (dim < 0 ? dim : dim - x.ndim()) + most;
    if (from_end < 0) return is_stack ? stack(terms, from_end) : cat(terms, from_end);
    return sum(stack(terms), 0);
  }

  Constraint domain() const override { return joined_sets(&TransformDefinition::domain); }
  Constraint codomain() const override { return joined_sets(&TransformDefinition::codomain); }
  bool bijective() const override {
    return std::ranges::all_of(parts, [](const Transform& part) { return part->bijective(); });
  }

  std::vector<Tensor> pieces_of(In x) const {
    std::vector<Tensor> pieces = split(x, lengths, dim);
    return is_stack ? unbind(x, dim) : pieces;
  }

  Tensor by_pieces(In x, Tensor (TransformDefinition::*map)(In) const) const {
    std::vector<Tensor> pieces = pieces_of(x);
    for (std::size_t i = 0; i < parts.size(); ++i) pieces[i] = (parts[i].operator->()->*map)(pieces[i]);
    return is_stack ? stack(pieces, dim) : cat(pieces, dim);
  }

  Constraint joined_sets(Constraint (TransformDefinition::*set)() const) const {
    std::vector<Constraint> sets;
    sets.reserve(parts.size());
    for (const Transform& part : parts) sets.push_back((part.operator->()->*set)());
    return is_stack ? constraints::stack(sets, dim) : constraints::cat(sets, dim, lengths);
  }

  bool is_stack = false;
  int64_t dim = 0;
  Shape lengths;
};

Transform with_parts(std::shared_ptr<TransformDefinition> made, const char* name, const std::vector<Transform>& parts,
                     const Shape& settings = {}) {
  made->name = name;
  made->parts = parts;
  made->settings.assign(settings.begin(), settings.end());
  return Transform(std::move(made));
}

Transform piecewise_map(bool is_stack, const std::vector<Transform>& parts, int64_t dim, const Shape& lengths) {
  const char* name = is_stack ? "StackTransform" : "CatTransform";
  const auto made = std::make_shared<PiecewiseMap>();
  made->is_stack = is_stack;
  made->dim = dim;
  made->lengths = lengths_of_parts(name, parts.size(), lengths);
  return with_parts(made, name, parts, followed_by(made->lengths, {dim}));
}

Transform map_onto(const Constraint& constraint, bool is_bijection) {
  const ConstraintDefinition& set = constraint.definition();
  const std::string& name = set.name;
  std::vector<Transform> parts;
  parts.reserve(set.parts.size());
  for (const Constraint& part : set.parts) parts.push_back(map_onto(part, is_bijection));
  const auto then_affine = [&](const Transform& first, const Value& scale) {
    return ComposeTransform({first, AffineTransform(set.bounds.at(0), scale)});
  };

  if (name == "real") return ComposeTransform({});
  if (name == "real_vector") return IndependentTransform(ComposeTransform({}), 1);
  if (name == "positive" || name == "nonnegative") return ExpTransform();
  if (name == "unit_interval") return SigmoidTransform();
  if (name == "greater_than" || name == "greater_than_eq") return then_affine(ExpTransform(), 1);
  if (name == "less_than") return then_affine(ExpTransform(), -1);
  if (name == "interval" || name == "half_open_interval") {
    const Value &low = set.bounds.at(0), &high = set.bounds.at(1);
    if (low.tensor() != nullptr || high.tensor() != nullptr) return then_affine(SigmoidTransform(), sub(high, low));
    return then_affine(SigmoidTransform(), high.number().to<double>() - low.number().to<double>());
  }
  if (name == "simplex") return Transform(is_bijection ? "StickBreakingTransform" : "SoftmaxTransform");
  if (name == "corr_cholesky") return CorrCholeskyTransform();
  if (name == "independent") return IndependentTransform(parts.at(0), set.dim);
  if (name == "cat" || name == "stack") return piecewise_map(name == "stack", parts, set.dim, set.lengths);
  if (!is_bijection && name == "lower_cholesky") return LowerCholeskyTransform();
  if (!is_bijection && (name == "positive_definite" || name == "positive_semidefinite"))
    return PositiveDefiniteTransform();
  fail<NotImplementedError>("{}: knows no map onto {}", is_bijection ? "biject_to" : "transform_to", set.description());
}

}  // namespace

Transform Transform::inv() const {
  if (dynamic_cast<const InverseMap*>(definition_.get()) != nullptr) return definition_->parts[0];
  return with_parts(std::make_shared<InverseMap>(), "inverse", {*this});
}

Transform Transform::with_cache() const { return with_parts(std::make_shared<CachedMap>(), "cached", {*this}); }

ComposeTransform::ComposeTransform(const std::vector<Transform>& parts)
    : Transform(with_parts(std::make_shared<ChainedMap>(), "ComposeTransform", parts)) {}

IndependentTransform::IndependentTransform(const Transform& base, int64_t count)
    : Transform(with_parts(std::make_shared<IndependentMap>(), "IndependentTransform", {base}, {count})) {
  check_dim_count("IndependentTransform", "reinterpreted_batch_ndims", count);
}

CatTransform::CatTransform(const std::vector<Transform>& parts, Dim dim, const Shape& lengths)
    : Transform(piecewise_map(false, parts, dim, lengths)) {}

StackTransform::StackTransform(const std::vector<Transform>& parts, Dim dim)
    : Transform(piecewise_map(true, parts, dim, {})) {}

Transform biject_to(const Constraint& constraint) { return map_onto(constraint, true); }
Transform transform_to(const Constraint& constraint) { return map_onto(constraint, false); }

}  // namespace plait::distributions
