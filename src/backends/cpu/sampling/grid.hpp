#pragma once

#include "backends/cpu/convolution/tasks.hpp"
#include "ir/descriptors/sampling.hpp"

namespace plait::cpu::grid {

/// Points whose taps are found together. A multiple of any vector's length.
inline constexpr int64_t kPoints = 64;
/// The most taps that a point has: a cubic's, in an image.
inline constexpr int64_t kMostTaps = 16;
/// An image has fewer places than this, so that the index of a tap fits 32 bits, and is negative if any of its three
/// coordinates is outside.
inline constexpr std::int32_t kMostPlaces = 1 << 29;

/// Some channels of one sample, at some of its points. Images are `[vectors, places, lanes]`, so that with one lane
/// they are planes.
struct Piece {
  ir::Sampling sampling;
  DType dtype;
  /// In the order of a point's coordinates.
  std::span<const int64_t> sizes;
  int64_t places, lanes, channels;
  /// Of the sample, and those of this piece.
  int64_t all_points;
  conv::Part points;
  const void* grid;
  const void* image;
  /// `[channels, all_points]`: the result, or else its gradient.
  void* out = nullptr;
  const void* gradient = nullptr;
  /// Null if they are not wanted. The piece adds to them.
  void *image_gradient = nullptr, *grid_gradient = nullptr;
};

}  // namespace plait::cpu::grid
