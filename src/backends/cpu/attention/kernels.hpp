#pragma once

#include <cstdint>

#include "backends/cpu/attention/attention.hpp"
#include "backends/cpu/matmul/kernels.hpp"

namespace plait::cpu::attention {

using Matrix = gemm::Matrix<float>;

/// The scores of a few queries. Each row has room for a whole number of vectors.
struct Band {
  float* data;
  int64_t stride, rows, cols;

  float* row(int64_t i) const { return data + i * stride; }
  Matrix matrix() const { return {data, stride, 1}; }
};

/// A softmax of the scores so far: the largest of them, and the sum of `exp(score - peak)`.
struct Tally {
  float peak, sum;
};

struct Kernels {
  // Each scales the products and hides some with -infinity, as it does the padding.
  /// Row `i` keeps its first `visible + i` columns.
  void (*hide_future)(const Band& scores, float scale, int64_t visible);
  void (*hide_masked)(const Band& scores, float scale, gemm::Matrix<std::uint8_t> mask);
  void (*add_mask)(const Band& scores, float scale, Matrix mask);

  /// Turns scores into weights that are not yet normalised, and counts them into each row's tally. The `width` sums
  /// that each row has so far are brought to its new peak.
  void (*weigh)(const Band& scores, Tally* tallies, float* sums, int64_t width);
  /// Adds `weights @ values` to `sums` for one query, and returns how many columns that covered. A product's tile of
  /// one row has too few sums to hide their latency.
  int64_t (*mix)(const float* weights, int64_t count, Matrix values, int64_t width, float* sums);
  /// Turns scores into weights, and the weights' gradients, which are laid out alike, into those of the products.
  /// `levels` holds each row's weighted mean of them.
  void (*differentiate)(const Band& scores, float* gradients, const Normalizer* normalizers, const float* levels,
                        float scale);
  /// The product of each row of `a` with that of `b`, which is dense.
  void (*dot_rows)(Matrix a, const float* b, int64_t rows, int64_t cols, float* out);
  bool (*all_finite)(const float* values, int64_t count);
};

/// The kernels for this processor.
const Kernels& kernels();

}  // namespace plait::cpu::attention
