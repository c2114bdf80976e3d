#pragma once

// Products and convolutions whose results have a row for each pixel, and at least kMostLanes columns in each group.
// Each applies the links of its epilogue, and finishes its blocks. Results depend neither on the thread count nor on
// how the rows are divided among calls.

#include "backends/cpu/inference/epilogue.hpp"
#include "backends/cpu/inference/pixels.hpp"
#include "backends/cpu/inference/weights.hpp"

namespace plait::cpu::inference {

struct Layer {
  const Kernels& simd;
  const Panels& panels;
  const Packed& weights;
  Epilogue& epilogue;
  int64_t columns;
};

/// The `rows` of a result that one call makes, starting at `y`.
struct Share {
  Part rows;
  float* y;
  int workers;
};

inline int workers_deserved(const Layer& layer, int64_t rows) {
  // What storing a sum costs, in multiplications.
  constexpr int64_t kStore = 16;
  return workers_for(static_cast<double>(rows * layer.columns) * static_cast<double>(layer.weights.rows + kStore),
                     conv::kMultiplicationsPerWorker);
}

/// The rows of `x` are `row_step` apart. The sums have the bits of the GEMM's tiles.
void multiply(const Layer& layer, const Share& share, const float* x, int64_t row_step);
/// With `joins_taps`, which changes the rounding, the window meets no padding.
void convolve_directly(const Layer& layer, const Share& share, const Pixels& x, int64_t groups, bool joins_taps);
void convolve_depthwise(const Layer& layer, const Share& share, const Pixels& x);

/// The floats of working memory that each worker needs.
int64_t winograd_scratch(const Layer& layer);
/// The rows start at an even row of an image. Returns false, with the epilogue unfinished, if a sum is not finite.
bool convolve_by_winograd(const Layer& layer, const Share& share, const Pixels& x, float* scratch);

}  // namespace plait::cpu::inference
