#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// For each of the int64 `classes`: minus its element of `log_probabilities` times its optional `weight`, and that
/// weight. Both are 0 if it is `ignored`, and so is an infinite loss with a weight of 0. The classes lie along
/// dimension 1, or 0 of a vector. A kernel returns false if one is out of range.
struct ClassTerms {
  int64_t ignored;
  Operand log_probabilities = {}, classes = {}, weight = {};

  static constexpr const char* kName = "class_terms";
  static constexpr std::array kInputs{&ClassTerms::log_probabilities, &ClassTerms::classes, &ClassTerms::weight};
};

}  // namespace plait::ir
