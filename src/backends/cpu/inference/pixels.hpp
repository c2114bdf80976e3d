#pragma once

#include "backends/cpu/convolution/tasks.hpp"
#include "ir/kernel.hpp"
#include "ir/window.hpp"

namespace plait::cpu::inference {

using conv::Part;

/// The input of a convolution, with each pixel's channels together.
struct Pixels {
  int64_t start_of(int64_t image, int64_t row, int64_t column) const {
    return image * image_step + row * row_step + column * channels;
  }

  const float* data;
  /// Over these pixels.
  Window window;
  int64_t channels, row_step, image_step;
};

/// Some rows of one image, or all those of several.
struct Band {
  Part images, rows;
};

inline bool lies_in_pixels(const ir::Operand& x) {
  const Shape& strides = x.layout->strides;
  return strides[1] == 1 && (x.size(3) == 1 || strides[3] == x.size(1));
}

/// Writes a band of `x` as dense pixels, in rows of `width`. It is first moved down by `top` and right by `left`, and
/// what that uncovers is zero.
void stage_pixels(const ir::Operand& x, int64_t top, int64_t left, int64_t width, Band band, float* to);

}  // namespace plait::cpu::inference
