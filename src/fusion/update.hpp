#pragma once

// Writing several arrays in one pass, by a rule that adds its steps straight to the Program. It makes no pending work,
// whose nodes would cost more than the whole pass over a small array.

#include <functional>

#include "fusion/fusion.hpp"

namespace plait::fusion {

/// One element in a rule, not yet computed. Numbers become arguments of the kernel, so they may differ at each call.
class Value {
 public:
  Value(Program& program, std::uint8_t step) : program_(&program), step_(step) {}

  std::uint8_t step() const { return step_; }

  friend Value operator-(Value a) { return a.with(Op::neg, a); }
  friend Value sqrt(Value a) { return a.with(Op::sqrt, a); }
  friend Value abs(Value a) { return a.with(Op::abs, a); }
  friend Value operator+(Value a, Value b) { return a.with(Op::add, b); }
  friend Value operator-(Value a, Value b) { return a.with(Op::sub, b); }
  friend Value operator*(Value a, Value b) { return a.with(Op::mul, b); }
  friend Value operator/(Value a, Value b) { return a.with(Op::div, b); }
  friend Value maximum(Value a, Value b) { return a.with(Op::maximum, b); }
  friend Value maximum(Value a, double b) { return maximum(a, a.constant(b)); }
  friend Value minimum(Value a, double b) { return a.with(Op::minimum, a.constant(b)); }
  friend Value operator+(Value a, double b) { return a + a.constant(b); }
  friend Value operator*(Value a, double b) { return a * a.constant(b); }
  /// `a < b ? then : otherwise`.
  friend Value where_less(Value a, Value b, Value then, Value otherwise) {
    const std::uint8_t is_less = a.program_->apply(Op::lt, bool_, a.step_, b.step_);
    return {*a.program_, a.program_->apply(Op::where, then.dtype(), is_less, then.step_, otherwise.step_)};
  }

  /// A number of this value's dtype.
  Value constant(double number) const { return {*program_, program_->constant(dtype(), number)}; }

 private:
  DType dtype() const { return program_->steps[step_].dtype; }
  Value with(Op op, Value other) const { return {*program_, program_->apply(op, dtype(), step_, other.step_)}; }

  Program* program_;
  std::uint8_t step_;
};

inline constexpr std::size_t kMostTargets = 4;
/// Each operation of a rule is a step, and so is each number.
inline constexpr std::size_t kMostRuleSteps = 64;

/// Replaces the old value of each target by its new one. It runs under the graph's lock, so it must not touch an array.
using Rule = std::function<void(std::span<Value> targets, Value source)>;

/// Applies `rule`, in the compute type `working`, to each element of `targets`, which have one shape and the device of
/// `source`. Otherwise as `write`: `source` broadcasts, may overlap a target, and if it is pending joins the pass.
/// Throws ValueError if two targets may overlap.
void update(const char* operation, std::span<const Array* const> targets, const Array& source, DType working,
            const Rule& rule);

}  // namespace plait::fusion
