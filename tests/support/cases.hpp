#pragma once

// One call of an operation beside its reference, which `check` tries in every way that an input can vary.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/expect.hpp"
#include "support/gradients.hpp"
#include "support/reference.hpp"
#include "support/samples.hpp"

namespace plait::test {

/// The dtypes that an operation takes. It must refuse the rest with a TypeError.
enum class Takes : std::uint8_t { all, numbers, floats, integers, integers_and_bool };

struct Argument {
  Shape shape;
  Domain domain = {};
  /// Set for an argument that keeps its dtype while the others vary.
  std::optional<DType> dtype = {};
};

/// Indices into a dimension of size `extent`.
inline Argument places(const Shape& shape, int64_t extent) {
  return {shape, {0, static_cast<double>(extent - 1)}, int64};
}
inline Argument mask(const Shape& shape) { return {shape, {0, 1}, bool_}; }

using In = const Tensors&;
using Ref = const std::vector<Values>&;

struct Case {
  /// Opens with the name of the operation, which a TypeError must mention.
  std::string name;
  std::vector<Argument> arguments;
  Operation run;
  std::function<Values(Ref)> reference;
  /// The form that writes to the first argument, and returns it.
  Operation in_place = {};
  Takes takes = Takes::all;
  /// Whether the result shares the first argument's storage; if not, it is dense and shares with no argument.
  std::optional<bool> is_view = false;
  /// False where finite differences do not apply, as at ties.
  bool smooth = true;
};

/// Compares values, shape and dtype with the reference, and the first and second derivatives with finite differences.
/// A small case meets every dtype in every layout; a larger one meets a few, chosen by its name and shapes.
void check(const Case& c, Here here = {});

/// Sizes of `n` that make `8 * n` elements empty, small, just short of deferral, just past it, and enough for threads.
inline constexpr int64_t kLengths[] = {0, 1, 3, 1021, 1031, 37'501};

}  // namespace plait::test
