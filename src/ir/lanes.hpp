#pragma once

// For a method with loops and branches that is written once, for a kernel and its twin. Its `Real` is a double in the
// one and a tensor in the other, where a loop goes on until every element is done. These are the double's forms of the
// operations on tensors.

#include <cmath>

namespace plait::ir::lanes {

using std::abs, std::cos, std::exp, std::floor, std::log, std::log1p, std::sqrt;

inline double where(bool condition, double a, double b) { return condition ? a : b; }
inline bool holds_everywhere(bool condition) { return condition; }
inline bool logical_not(bool condition) { return !condition; }
inline bool logical_and(bool a, bool b) { return a && b; }
inline bool logical_or(bool a, bool b) { return a || b; }

/// `where(condition, first(), second())`, without the one that nothing needs.
template <class Mask, class First, class Second>
auto choose(const Mask& condition, const First& first, const Second& second) {
  if (holds_everywhere(condition)) return first();
  if (holds_everywhere(logical_not(condition))) return second();
  return where(condition, first(), second());
}

/// `quick || slow()`.
template <class Mask, class Slow>
Mask or_else(const Mask& quick, const Slow& slow) {
  return holds_everywhere(quick) ? quick : logical_or(quick, slow());
}

}  // namespace plait::ir::lanes
