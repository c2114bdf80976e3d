#pragma once

// Products and convolutions whose results have a row for each pixel, and at least kMostLanes columns in each group.
// Each applies the links of its epilogue and finishes it. Results do not depend on the thread count.

#include "backends/cpu/inference/epilogue.hpp"
#include "backends/cpu/inference/pixels.hpp"
#include "backends/cpu/inference/weights.hpp"

namespace plait::cpu::inference {

struct Layer {
  const Kernels& simd;
  const Panels& panels;
  const Packed& weights;
  Epilogue& epilogue;
  int64_t rows, columns;
  float* y;
};

/// The rows of `x` are `row_step` apart. The sums have the bits of the GEMM's tiles.
void multiply(const Layer& layer, const float* x, int64_t row_step);
void convolve_directly(const Layer& layer, const Pixels& x, int64_t groups);
void convolve_depthwise(const Layer& layer, const Pixels& x);
/// Returns false, and leaves the epilogue unfinished, if a sum is not finite.
bool convolve_by_winograd(const Layer& layer, const Pixels& x);

}  // namespace plait::cpu::inference
