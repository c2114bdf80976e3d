#pragma once

// The three bilinear maps between an input `x[batch, groups * in, rows, columns]`, a `weight[groups * out, in, rows,
// columns]` and an output `y[batch, groups * out, rows, columns]`. Each gives one from the other two, plus any bias.
// Volumes, and their weight, have a `depth` before the rows. That of images has one place.

#include "ir/kernel.hpp"
#include "ir/window.hpp"

namespace plait::ir {

/// Gives `y`.
struct Convolution {
  Window window;
  int64_t groups;
  Slide depth = {};
  Operand x = {}, weight = {}, bias = {};

  static constexpr const char* kName = "convolution";
  static constexpr std::array kInputs{&Convolution::x, &Convolution::weight, &Convolution::bias};
};

/// Gives the `y` of images with its channels last in memory.
struct PixelConvolution {
  Window window;
  int64_t groups;
  /// Whether the weight is likely to be used again unchanged, as in inference. It changes no bit of the result.
  bool reuses_weight = false;
  Operand x = {}, weight = {}, bias = {};

  static constexpr const char* kName = "pixel_convolution";
  static constexpr std::array kInputs{&PixelConvolution::x, &PixelConvolution::weight, &PixelConvolution::bias};
};

/// Gives `x`. The padding is not negative.
struct TransposedConvolution {
  Window window;
  int64_t groups;
  Slide depth = {};
  Operand y = {}, weight = {}, bias = {};

  static constexpr const char* kName = "transposed_convolution";
  static constexpr std::array kInputs{&TransposedConvolution::y, &TransposedConvolution::weight,
                                      &TransposedConvolution::bias};
};

/// Gives the weight.
struct Correlation {
  Window window;
  int64_t groups;
  Slide depth = {};
  Operand x = {}, y = {};

  static constexpr const char* kName = "correlation";
  static constexpr std::array kInputs{&Correlation::x, &Correlation::y};
};

}  // namespace plait::ir
