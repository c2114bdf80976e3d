#pragma once

// What elementwise functions that are composed of several steps share.

#include <functional>

#include "core/polynomial.hpp"
#include "primitives/arithmetic/replayed.hpp"
#include "primitives/common.hpp"

namespace plait {

/// A function of a float32 or float64 tensor.
using Curve = std::function<Tensor(In x)>;

inline Curve replaying(Tensor (*formula)(In)) {
  return [formula](In x) { return replayed(formula, x); };
}
inline auto replaying(Tensor (*formula)(In, In)) {
  return [formula](In a, In b) { return replayed(formula, a, b); };
}

/// The function of real numbers `value`, with the derivative `slope`. Only `x` is saved, and both are computed in the
/// working type.
Tensor with_slope(const char* name, In x, const Curve& value, const Curve& slope);

/// `value(a, b)` in the working type of `dtype`, rounded to that and with no history.
Tensor of_pair(const char* name, const Operand& a, const Operand& b, DType dtype,
               const std::function<Tensor(In, In)>& value);

/// `x` in the most precise dtype of its device.
inline Tensor in_widest(In x) { return x.to(widest_float(x.device())); }

}  // namespace plait
