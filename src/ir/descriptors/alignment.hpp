#pragma once

#include "ir/kernel.hpp"

namespace plait::ir {

/// Connectionist temporal classification. The states of a sequence are its target's classes, with a blank before,
/// between and after them. `labels[batch, states]` has their classes, as int64, and `scores[steps, batch, states]` the
/// log-probabilities of those.
///
/// The first result is, for each sequence, the logarithm of the total probability of the paths through its states. If
/// it `gives_shares`, the second is the derivative of that by each score: the share of the paths that pass there.
struct Alignment {
  /// How many steps and states each sequence has.
  std::span<const int64_t> steps, states;
  bool gives_shares;
  Operand scores = {}, labels = {};

  static constexpr const char* kName = "alignment";
  static constexpr std::array kInputs{&Alignment::scores, &Alignment::labels};
};

}  // namespace plait::ir
