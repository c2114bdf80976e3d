#pragma once

#include <vector>

#include "ir/kernel.hpp"

namespace plait::ir {

/// A banded matrix. Place `i` of its result is a weighted sum of `counts[i]` neighbours among `from`, which start at
/// `firsts[i]`. Their weights start at `weights[i * width]`.
struct Band {
  int64_t to() const { return std::ssize(firsts); }

  int64_t from = 0, width = 0;
  std::vector<int64_t> firsts = {}, counts = {};
  std::vector<double> weights = {};
};

/// Applies `band` along the middle dimension of `x[outer, from, inner]`. The result has the dtype of `x`.
struct Filter {
  const Band& band;
  Operand x = {};

  static constexpr const char* kName = "filter";
  static constexpr std::array kInputs{&Filter::x};
};

/// How `grid_sample` reads between and outside the places of an image.
struct Sampling {
  /// The value of each is its count of taps along a dimension.
  enum class Mode : std::uint8_t { nearest = 1, linear = 2, cubic = 4 };
  enum class Padding : std::uint8_t { zeros, border, reflection };

  /// The slope at 1 of the cubic convolution kernel.
  static constexpr double kCubicSlope = -0.75;

  /// A coordinate `c` is the place `(c + 1) * scale(size) + start()`.
  double scale(int64_t size) const { return static_cast<double>(aligns_corners ? size - 1 : size) / 2; }
  double start() const { return aligns_corners ? 0 : -0.5; }

  Mode mode;
  Padding padding;
  bool aligns_corners;
};

/// `x[batch, channels, places...]` at the points of `grid[batch, places..., coordinates]`. Both have one dtype, as has
/// the result.
struct GridSample {
  Sampling sampling;
  Operand x = {}, grid = {};

  static constexpr const char* kName = "grid_sample";
  static constexpr std::array kInputs{&GridSample::x, &GridSample::grid};
};

/// The gradients of `x` and of `grid` that are `wanted`.
struct GridSampleGradient {
  Sampling sampling;
  std::array<bool, 2> wanted;
  Operand x = {}, grid = {}, gradient = {};

  static constexpr const char* kName = "grid_sample_gradient";
  static constexpr std::array kInputs{&GridSampleGradient::x, &GridSampleGradient::grid, &GridSampleGradient::gradient};
};

}  // namespace plait::ir
