#pragma once

#include "backends/cpu/inference/layers.hpp"
#include "ir/descriptors/convolution.hpp"

namespace plait::cpu::inference {

inline bool is_depthwise(const ir::PixelConvolution& p) {
  return p.groups > 1 && p.weight.size(1) == 1 && p.weight.size(0) == p.groups;
}

/// Taps of a few channels are too short to be segments, and a Row has a bit for only so many.
inline bool stores_padding(const ir::PixelConvolution& p) {
  return p.window.meets_padding() && (p.window.taps() > 64 || p.x.size(1) < kMostLanes);
}

bool suits_winograd(const ir::PixelConvolution& p);

/// A convolution with its packed weight and its epilogue, ready to run on any band of its result.
class Stage {
 public:
  Stage(const ir::PixelConvolution& described, ir::Epilogue* epilogue);

  /// Over the input as `run` takes it, which has any stored padding.
  const Window& window() const { return window_; }
  const ir::PixelConvolution& described() const { return described_; }
  int64_t columns() const { return described_.weight.size(0); }
  Epilogue& epilogue() { return epilogue_; }
  int workers(int64_t rows) { return workers_deserved(layer(), rows); }
  /// The floats of working memory for each worker.
  int64_t scratch() { return is_winograd_ ? winograd_scratch(layer()) : 0; }

  /// Returns false if Winograd's method has met a sum that is not finite. All must then be run again, directly.
  bool run(const Share& share, const Pixels& x, float* scratch);
  void pack_for_direct_method();

 private:
  Layer layer() { return {simd_, panels_, *weights_, epilogue_, columns()}; }

  const Kernels& simd_ = *kernels();
  const ir::PixelConvolution& described_;
  Window window_;
  Panels panels_;
  Epilogue epilogue_;
  std::shared_ptr<const Packed> weights_;
  bool is_winograd_ = false;
};

/// Runs each of `stages` on the result of the one before, and the first on its own input. The last one's sums go to
/// `y`, unless that is null.
void run_in_bands(std::span<Stage* const> stages, float* y);

}  // namespace plait::cpu::inference
