#pragma once

// Operations whose compositions have so many steps that on a small input plain loops are several times quicker. The
// floating operands of each have one dtype.

#include "ir/kernel.hpp"
#include "ir/window.hpp"

namespace plait::ir {

/// Pools the last dimensions of `x` by `slides`, of which those for dimensions that it lacks have one place. A second
/// result is made if it `finds_places`: the int64 place in its plane of the last NaN or else the first maximum, or -1
/// for padding alone.
struct PlainPool {
  enum class Kind : std::uint8_t { maximum, mean, mean_with_padding };

  std::array<Slide, 3> slides;
  Kind kind;
  bool finds_places = false;
  /// Of a mean, unless it is 0.
  int64_t divisor = 0;
  /// With `samples[planes, 2 or 3]` the windows start where fractional pooling puts them, and strides are ignored.
  Operand x = {}, samples = {};

  static constexpr const char* kName = "plain_pool";
  static constexpr std::array kInputs{&PlainPool::x, &PlainPool::samples};
};

/// The loss of each row of `scores[rows, classes]`. A kernel returns false if a target is out of range.
struct MarginLosses {
  /// Whether the int64 `targets` have a list for each row, which ends at any -1. Otherwise they have one class.
  bool has_lists;
  double margin = 1;
  bool squares = false;
  Operand scores = {}, targets = {}, weight = {};

  static constexpr const char* kName = "margin_losses";
  static constexpr std::array kInputs{&MarginLosses::scores, &MarginLosses::targets, &MarginLosses::weight};
};

/// The `p`-norm distance from each row of `points` to each later one.
struct PairDistances {
  double p;
  Operand points = {};

  static constexpr const char* kName = "pair_distances";
  static constexpr std::array kInputs{&PairDistances::points};
};

}  // namespace plait::ir
