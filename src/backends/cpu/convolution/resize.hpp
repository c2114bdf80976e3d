#pragma once

// Resizing of floating images, a line of the result at a time. It reads only the places that it needs.

#include "ir/program.hpp"
#include "ir/resampling.hpp"

namespace plait::cpu {

/// Images are `[batch, channels, layers, rows, columns]`, with no size 0. Layers are only copied.
struct Resize {
  int64_t batch, channels;
  Resampling layers, rows, columns;
  /// Of the result, which is otherwise row-major.
  bool has_channels_last;
};

/// `out` is dense, and has the dtype of the input.
void resize(const Resize& problem, const Access& x, void* out);
/// The gradient of `resize`.
void resize_transposed(const Resize& problem, const Access& y, void* out);

}  // namespace plait::cpu
