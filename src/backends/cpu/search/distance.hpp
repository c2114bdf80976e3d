#pragma once

#include <cstdint>

#include <plait/dtype.hpp>

namespace plait::cpu {

/// The dense points `a[batch, n, width]` and `b[batch, m, width]`, in float32 or float64. No size is 0.
struct PointSets {
  std::int64_t batch, n, m, width;
  DType dtype;
  const void* a;
  const void* b;
};

enum class Metric : std::uint8_t { manhattan, euclidean };

/// Writes the dense `[batch, n, m]`. Each distance is summed from the differences, so near points lose no digits.
void distances(const PointSets& points, Metric metric, void* out);

/// A number for each pair of points, `[batch, n, m]`. Each matrix is dense, or the transpose of a dense one.
struct PairWeights {
  const void* elements;
  bool is_transposed;
};

/// `out[i] = sum over j of weights[i, j] * (a[i] - b[j])`, which has the shape of `a`.
void weighted_gaps(const PointSets& points, PairWeights weights, void* out);

}  // namespace plait::cpu
