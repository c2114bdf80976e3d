#pragma once

// The sets in which parameters and samples lie.

#include <string_view>

#include <plait/distributions/utils.hpp>

namespace plait::distributions {

struct ConstraintDefinition;

/// A set of values. Copies share one definition.
class PLAIT_API Constraint {
 public:
  explicit Constraint(std::shared_ptr<const ConstraintDefinition> definition);
  /// The one of namespace `constraints` that has this name and these bounds. Throws ValueError if there is none.
  explicit Constraint(std::string_view name, std::vector<Value> bounds = {});

  /// Whether each event of `value` is in the set.
  [[nodiscard]] Tensor check(const Tensor& value) const;
  /// How many last dimensions make one event.
  [[nodiscard]] std::int64_t event_dim() const;
  /// Whether the set is countable.
  [[nodiscard]] bool is_discrete() const;
  /// Its name, bounds and parts.
  [[nodiscard]] const ConstraintDefinition& definition() const noexcept { return *definition_; }

 private:
  std::shared_ptr<const ConstraintDefinition> definition_;
};

/// The base of a constraint of your own, which needs only `check`.
struct PLAIT_API ConstraintDefinition {
  virtual ~ConstraintDefinition();
  /// As those of Constraint.
  [[nodiscard]] virtual Tensor check(const Tensor& value) const = 0;
  [[nodiscard]] virtual std::int64_t event_dim() const { return 0; }
  [[nodiscard]] virtual bool is_discrete() const { return false; }
  /// For messages.
  [[nodiscard]] virtual std::string description() const;

  /// The function of namespace `constraints` that made it.
  std::string name;
  /// The arguments of that function, where it has them. The `count` of `independent` is held as `dim`.
  std::vector<Value> bounds;
  std::vector<Constraint> parts;
  std::int64_t dim = 0;
  Shape lengths;
};

namespace constraints {

/// Anything but NaN.
inline Constraint real() { return Constraint("real"); }
/// Above 0, or from 0.
inline Constraint positive() { return Constraint("positive"); }
inline Constraint nonnegative() { return Constraint("nonnegative"); }
/// [0, 1].
inline Constraint unit_interval() { return Constraint("unit_interval"); }
/// Half-lines.
inline Constraint greater_than(const Value& lower_bound) { return Constraint("greater_than", {lower_bound}); }
inline Constraint greater_than_eq(const Value& lower_bound) { return Constraint("greater_than_eq", {lower_bound}); }
inline Constraint less_than(const Value& upper_bound) { return Constraint("less_than", {upper_bound}); }
/// With both ends.
inline Constraint interval(const Value& lower_bound, const Value& upper_bound) {
  return Constraint("interval", {lower_bound, upper_bound});
}
/// Without the upper end.
inline Constraint half_open_interval(const Value& lower_bound, const Value& upper_bound) {
  return Constraint("half_open_interval", {lower_bound, upper_bound});
}

/// 0 and 1.
inline Constraint boolean() { return Constraint("boolean"); }
/// Whole numbers from a bound, from 0, or from 1.
inline Constraint integer_from(const Value& lower_bound) { return Constraint("integer_from", {lower_bound}); }
inline Constraint nonnegative_integer() { return Constraint("nonnegative_integer"); }
inline Constraint positive_integer() { return integer_from(1); }
/// Whole numbers, with both ends.
inline Constraint integer_interval(const Value& lower_bound, const Value& upper_bound) {
  return Constraint("integer_interval", {lower_bound, upper_bound});
}

/// Vectors without NaN.
inline Constraint real_vector() { return Constraint("real_vector"); }
/// Vectors of probabilities that add up to 1.
inline Constraint simplex() { return Constraint("simplex"); }
/// Vectors of zeros and a single 1.
inline Constraint one_hot() { return Constraint("one_hot"); }
/// Vectors of counts that add up to at most `upper_bound`.
inline Constraint multinomial(const Value& upper_bound) { return Constraint("multinomial", {upper_bound}); }

/// Matrices of these kinds.
inline Constraint square() { return Constraint("square"); }
inline Constraint symmetric() { return Constraint("symmetric"); }
inline Constraint lower_triangular() { return Constraint("lower_triangular"); }
/// Lower triangular matrices with a positive diagonal.
inline Constraint lower_cholesky() { return Constraint("lower_cholesky"); }
/// Those whose rows also have length 1.
inline Constraint corr_cholesky() { return Constraint("corr_cholesky"); }
/// For `transform_to`. Their `check` needs a factorisation, and throws NotImplementedError.
inline Constraint positive_definite() { return Constraint("positive_definite"); }
inline Constraint positive_semidefinite() { return Constraint("positive_semidefinite"); }

/// `base`, with `count` more dimensions in each event.
[[nodiscard]] PLAIT_API Constraint independent(const Constraint& base, std::int64_t count);
/// Each of `parts` for its length along `dim`; 1 unless told.
[[nodiscard]] PLAIT_API Constraint cat(const std::vector<Constraint>& parts, Dim dim = 0, const Shape& lengths = {});
/// Each of `parts` for its place along `dim`.
[[nodiscard]] PLAIT_API Constraint stack(const std::vector<Constraint>& parts, Dim dim = 0);
/// What lies in `base` for every component of a mixture.
[[nodiscard]] PLAIT_API Constraint mixture(const Constraint& base);

}  // namespace constraints
}  // namespace plait::distributions
