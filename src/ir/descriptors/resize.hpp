#pragma once

#include "ir/kernel.hpp"
#include "ir/resampling.hpp"

namespace plait::ir {

/// Resizes `x[batch, channels, places...]`, with a Resampling for each of one to three dimensions of places, or if it
/// `is_adjoint` gives that map's gradient. The result has the dtype of `x`.
struct Resize {
  std::span<const Resampling> places;
  bool is_adjoint;
  /// Of the result.
  bool has_channels_last;
  Operand x = {};

  static constexpr const char* kName = "resize";
  static constexpr std::array kInputs{&Resize::x};
};

}  // namespace plait::ir
