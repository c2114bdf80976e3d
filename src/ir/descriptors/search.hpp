#pragma once

// Finding and counting. Places and counts are int64. The kernel sets the size of a result that depends on the values.

#include "ir/kernel.hpp"

namespace plait::ir {

/// The row-major places that the bool `mask` chooses.
struct MaskPlaces {
  Operand mask = {};

  static constexpr const char* kName = "mask_places";
  static constexpr bool kTakesEmpty = true;
  static constexpr std::array kInputs{&MaskPlaces::mask};
};

/// The elements of `x` that `mask`, of the same shape, chooses.
struct MaskElements {
  Operand x = {}, mask = {};

  static constexpr const char* kName = "mask_elements";
  static constexpr bool kTakesEmpty = true;
  static constexpr std::array kInputs{&MaskElements::x, &MaskElements::mask};
};

/// A copy of `x` with the first elements of the vector `source` where `mask`, of the shape of `x`, holds. Returns false
/// if there are too few.
struct MaskSpread {
  Operand x = {}, mask = {}, source = {};

  static constexpr const char* kName = "mask_spread";
  static constexpr std::array kInputs{&MaskSpread::x, &MaskSpread::mask, &MaskSpread::source};
};

/// How many of the integers `x` equal each of the `bins` numbers from `least` up.
struct CountValues {
  int64_t least, bins;
  Operand x = {};

  static constexpr const char* kName = "count_values";
  static constexpr bool kTakesEmpty = true;
  static constexpr std::array kInputs{&CountValues::x};
};

/// Each place of the vector `counts`, as often as it says. Returns false if one is negative or their sum overflows.
struct RepeatPlaces {
  Operand counts = {};

  static constexpr const char* kName = "repeat_places";
  static constexpr bool kTakesEmpty = true;
  static constexpr std::array kInputs{&RepeatPlaces::counts};
};

/// The values and the indices of the first `count` of each row, in the order of a Sort; at least one.
struct SortFirst {
  bool descending;
  int64_t count;
  Operand x = {};

  static constexpr const char* kName = "sort_first";
  static constexpr std::array kInputs{&SortFirst::x};
};

/// The index that a Sort puts at place `rank` of each row, with a last size of 1.
struct SelectRank {
  bool descending;
  int64_t rank;
  Operand x = {};

  static constexpr const char* kName = "select_rank";
  static constexpr std::array kInputs{&SelectRank::x};
};

/// How many elements of an ascending vector, or of the matching row, lie before each of `values`.
struct SearchSorted {
  /// What both are compared in.
  DType dtype;
  /// Whether equal elements lie before a value.
  bool right;
  Operand sequence = {}, values = {};

  static constexpr const char* kName = "search_sorted";
  static constexpr std::array kInputs{&SearchSorted::sequence, &SearchSorted::values};
};

}  // namespace plait::ir
