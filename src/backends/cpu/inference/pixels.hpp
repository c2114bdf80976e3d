#pragma once

#include "backends/cpu/inference/kernels.hpp"
#include "ir/kernel.hpp"
#include "ir/window.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu::inference {

/// The input of a convolution, with each pixel's channels together. It is copied only if it lies otherwise, or if it is
/// to have its padding in memory.
class Pixels {
 public:
  Pixels(const ir::Operand& x, const Window& window, bool stores_padding);

  int64_t start_of(int64_t image, int64_t row, int64_t column) const {
    return image * image_step + row * row_step + column * channels;
  }

  /// Over these pixels.
  Window window;
  int64_t channels, row_step, image_step;
  const float* data;

 private:
  Scratch<float> staged_;
};

/// The pixels of an image with its padding in memory, as a float so that it cannot overflow.
inline double padded_pixels(const Window& window) {
  return static_cast<double>(window.rows.span()) * static_cast<double>(window.columns.span());
}

}  // namespace plait::cpu::inference
