#pragma once

// The norms and softmax on dense operands, a few rows at a time, so that their several passes are over the cache. They
// work in float32. Each `void` operand has `dtype`, which is that or half precision.

#include <algorithm>
#include <cstdint>

#include "backends/cpu/partition.hpp"
#include "ir/descriptors/norm.hpp"

namespace plait::cpu {

/// The elements that make it worth another thread's while to fetch them from this one's cache.
inline constexpr int64_t kLeastToShare = 2 * kSmallElements;

/// How many partial gradients of a parameter are too few for their memory to matter.
inline constexpr int64_t kMostPartialSums = 1 << 20;

/// No size is 0.
struct Norm : ir::NormSets {
  /// How many samples add up to each partial gradient of a parameter: enough to keep those small, and few enough to be
  /// summed in order and to leave work for every thread.
  int64_t samples_in_part() const {
    if (groups == 0) return samples;
    if (places > 1) return 1;
    const int64_t wanted = std::max({samples / 8, kSmallElements / channels, samples * channels / kMostPartialSums});
    return std::clamp<int64_t>(wanted, 1, 64);
  }
  int64_t parts() const { return divide_up(samples, samples_in_part()); }
};

/// Each has `statistics()` elements. `factor` is one over the root of `variance + eps`.
struct NormStatistics {
  float *mean, *variance, *factor;
};

/// Each may be null.
struct NormGradients {
  void* x;
  /// `[parts(), channels]`.
  float *weight, *bias;
};

/// The parameters may be null, and so may `statistics`.
void normalize(const Norm& norm, DType dtype, const void* x, const float* weight, const float* bias, void* out,
               const NormStatistics* statistics);
void normalize_backward(const Norm& norm, DType dtype, const void* x, const float* weight, const float* mean,
                        const float* factor, const void* gradient, const NormGradients& results);

/// Along rows. Neither size is 0.
struct Softmax {
  int64_t rows, length;
  bool is_log;
  /// Whether a row that is all -infinity gets weights of zero, instead of NaN.
  bool allows_empty_rows = false;
};

void softmax(const Softmax& problem, DType dtype, const void* x, void* out);
void softmax_backward(const Softmax& problem, DType dtype, const void* y, const void* gradient, void* out);

}  // namespace plait::cpu
