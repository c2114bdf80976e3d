#pragma once

// The weights with which `interpolate` resizes one dimension.

#include <optional>

#include "ir/descriptors/sampling.hpp"

namespace plait {

struct Resizing {
  int64_t from;
  int64_t to;
  /// What the caller asked for, if that is to be used instead of the ratio of the sizes.
  std::optional<double> factor;

  /// The distance in the input between neighbours in the output.
  template <class T>
  T step(bool aligns_corners = false) const {
    if (aligns_corners) return to > 1 ? static_cast<T>(from - 1) / static_cast<T>(to - 1) : 0;
    return factor ? static_cast<T>(1 / *factor) : static_cast<T>(from) / static_cast<T>(to);
  }
};

enum class FilterKind : std::uint8_t { linear, cubic, lanczos };

struct ResizeFilter {
  FilterKind kind;
  bool aligns_corners, antialiases;
  /// Places are worked out in float32 unless this holds, as PyTorch does.
  bool is_double;
};

/// It has no rows if it would change nothing.
ir::Band filter_weights(const Resizing& resizing, const ResizeFilter& filtering);
/// The means of adaptive pooling.
ir::Band area_weights(const Resizing& resizing);

}  // namespace plait
