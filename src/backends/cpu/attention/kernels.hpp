#pragma once

#include <cstdint>
#include <tuple>

#include "backends/cpu/attention/attention.hpp"
#include "backends/cpu/matmul/kernels.hpp"

namespace plait::cpu::attention {

using gemm::Matrix;

/// The scores of a few queries. Each row has room for a whole number of vectors.
template <class T>
struct Band {
  T* data;
  int64_t stride, rows, cols;

  T* row(int64_t i) const { return data + i * stride; }
  Matrix<T> matrix() const { return {data, stride, 1}; }
};

/// A softmax of the scores so far: the largest of them, and the sum of `exp(score - peak)`.
template <class T>
struct Tally {
  T peak, sum;
};

template <class T>
struct Kernels {
  // Each scales the products and hides some with -infinity, as it does the padding.
  /// Row `i` keeps its first `visible + i` columns.
  void (*hide_future)(const Band<T>& scores, T scale, int64_t visible);
  void (*hide_masked)(const Band<T>& scores, T scale, Matrix<std::uint8_t> mask);
  void (*add_mask)(const Band<T>& scores, T scale, Matrix<T> mask);
  void (*add_float_mask)(const Band<T>& scores, T scale, Matrix<float> mask);

  /// Turns scores into weights that are not yet normalised, and counts them into each row's tally. The `width` sums
  /// that each row has so far are brought to its new peak.
  void (*weigh)(const Band<T>& scores, Tally<T>* tallies, T* sums, int64_t width);
  /// Adds `weights @ values` to `sums` for one query, and returns how many columns that covered. A product's tile of
  /// one row has too few sums to hide their latency.
  int64_t (*mix)(const T* weights, int64_t count, Matrix<T> values, int64_t width, T* sums);
  /// Turns scores into weights, and the weights' gradients, which are laid out alike, into those of the products.
  /// `levels` holds each row's weighted mean of them.
  void (*differentiate)(const Band<T>& scores, T* gradients, const Normalizer<T>* normalizers, const T* levels,
                        T scale);
  /// The product of each row of `a` with that of `b`, whose rows are contiguous.
  void (*dot_rows)(Matrix<T> a, Matrix<T> b, int64_t rows, int64_t cols, T* out);
  bool (*all_finite)(const T* values, int64_t count);
};

using KernelTable = std::tuple<Kernels<float>, Kernels<double>>;

/// The kernels for this processor.
const KernelTable& kernel_table();

}  // namespace plait::cpu::attention
