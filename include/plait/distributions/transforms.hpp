#pragma once

// Maps with an inverse and the determinant of their Jacobian.

#include <plait/distributions/constraints.hpp>

namespace plait::distributions {

class Distribution;
struct TransformDefinition;

/// A map between two sets. Copies share one definition, so any of the classes below may be held as a Transform.
class PLAIT_API Transform {
 public:
  explicit Transform(std::shared_ptr<const TransformDefinition> definition);
  /// The one of the classes below that has this name and takes no arguments. Throws ValueError if there is none.
  explicit Transform(std::string_view name);

  /// The image of `x`.
  [[nodiscard]] Tensor operator()(const Tensor& x) const;
  /// The inverse map.
  [[nodiscard]] Transform inv() const;
  /// `log |det dy/dx|` for each event, where `y` is the image of `x`.
  [[nodiscard]] Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const;
  /// The same map, which remembers its latest argument and result. The inverse of that very result is then exact.
  [[nodiscard]] Transform with_cache() const;
  /// Its domain, codomain, shapes and sign.
  const TransformDefinition* operator->() const noexcept { return definition_.get(); }
  /// Whether both are of one built-in class with equal arguments, or share their definition.
  [[nodiscard]] bool operator==(const Transform& other) const;

 private:
  std::shared_ptr<const TransformDefinition> definition_;
};

/// The base of a transform of your own. What has no default here throws NotImplementedError.
struct PLAIT_API TransformDefinition {
  virtual ~TransformDefinition();
  /// The map and its inverse.
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor inverse(const Tensor& y) const;
  /// As that of Transform.
  [[nodiscard]] virtual Tensor log_abs_det_jacobian(const Tensor& x, const Tensor& y) const;
  /// Where `x` and `y` lie; the real numbers unless overridden.
  [[nodiscard]] virtual Constraint domain() const;
  [[nodiscard]] virtual Constraint codomain() const;
  /// Whether the inverse undoes the map; true unless overridden.
  [[nodiscard]] virtual bool bijective() const { return true; }
  /// 1 where a map of numbers increases, and -1 where it decreases.
  [[nodiscard]] virtual Value sign() const;
  /// The shape of `y` from that of `x`, and the reverse; the same unless overridden.
  [[nodiscard]] virtual Shape forward_shape(const Shape& shape) const { return shape; }
  [[nodiscard]] virtual Shape inverse_shape(const Shape& shape) const { return shape; }

  /// The class and arguments of a built-in transform, which `==` compares.
  std::string name;
  std::vector<Value> settings;
  std::vector<Transform> parts;
};

/// `exp(x)`.
struct ExpTransform : Transform {
  ExpTransform() : Transform("ExpTransform") {}
};
/// `sigmoid(x)`, kept strictly between 0 and 1.
struct SigmoidTransform : Transform {
  SigmoidTransform() : Transform("SigmoidTransform") {}
};
/// `log(1 + exp(x))`.
struct SoftplusTransform : Transform {
  SoftplusTransform() : Transform("SoftplusTransform") {}
};
/// `tanh(x)`. It rounds to ±1 early, so use it `with_cache()`.
struct TanhTransform : Transform {
  TanhTransform() : Transform("TanhTransform") {}
};
/// `abs(x)`, which is not bijective.
struct AbsTransform : Transform {
  AbsTransform() : Transform("AbsTransform") {}
};
/// `softmax(x)`, which is not bijective.
struct SoftmaxTransform : Transform {
  SoftmaxTransform() : Transform("SoftmaxTransform") {}
};
/// A bijection from vectors to the simplex with one more element.
struct StickBreakingTransform : Transform {
  StickBreakingTransform() : Transform("StickBreakingTransform") {}
};
/// The lower triangle of a matrix, with `exp` of its diagonal.
struct LowerCholeskyTransform : Transform {
  LowerCholeskyTransform() : Transform("LowerCholeskyTransform") {}
};
/// That triangle times its transpose. The inverse needs a factorisation, and throws NotImplementedError.
struct PositiveDefiniteTransform : Transform {
  PositiveDefiniteTransform() : Transform("PositiveDefiniteTransform") {}
};
/// A bijection from `n (n - 1) / 2` numbers to the Cholesky factor of a correlation matrix of size `n`.
struct CorrCholeskyTransform : Transform {
  CorrCholeskyTransform() : Transform("CorrCholeskyTransform") {}
};

/// `loc + scale * x`, for events of `event_dim` dimensions.
struct PLAIT_API AffineTransform : Transform {
  AffineTransform(const Value& loc, const Value& scale, std::int64_t event_dim = 0);
};
/// `pow(x, exponent)`, for a positive `x`.
struct PLAIT_API PowerTransform : Transform {
  explicit PowerTransform(const Value& exponent);
};
/// Gives each event another shape.
struct PLAIT_API ReshapeTransform : Transform {
  ReshapeTransform(const Shape& in_shape, const Shape& out_shape);
};
/// The `cdf` of a distribution.
struct PLAIT_API CumulativeDistributionTransform : Transform {
  explicit CumulativeDistributionTransform(const Distribution& distribution);
};

/// Each of `parts` in turn; with none, the identity.
struct PLAIT_API ComposeTransform : Transform {
  explicit ComposeTransform(const std::vector<Transform>& parts);
};
/// `base`, with more dimensions in each event, over which its `log_abs_det_jacobian` is summed.
struct PLAIT_API IndependentTransform : Transform {
  IndependentTransform(const Transform& base, std::int64_t reinterpreted_batch_ndims);
};
/// Each of `parts` for its length along `dim`; 1 unless told.
struct PLAIT_API CatTransform : Transform {
  explicit CatTransform(const std::vector<Transform>& parts, Dim dim = 0, const Shape& lengths = {});
};
/// Each of `parts` for its place along `dim`.
struct PLAIT_API StackTransform : Transform {
  explicit StackTransform(const std::vector<Transform>& parts, Dim dim = 0);
};

/// A bijection from unconstrained numbers onto a built-in constraint. Throws NotImplementedError if none is known.
[[nodiscard]] PLAIT_API Transform biject_to(const Constraint& constraint);
/// Likewise a map that need not be bijective, and is better to optimise through.
[[nodiscard]] PLAIT_API Transform transform_to(const Constraint& constraint);

}  // namespace plait::distributions
