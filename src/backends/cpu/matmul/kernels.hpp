#pragma once

#include <cstdint>
#include <tuple>

#include "core/layout.hpp"

namespace plait::cpu::gemm {

/// Element (i, j) is `data[i * row + j * col]`.
template <class T>
struct Matrix {
  const T* data;
  int64_t row, col;

  Matrix from(int64_t i, int64_t j) const { return {data + i * row + j * col, row, col}; }
  Matrix transposed() const { return {data, col, row}; }
};

/// A matrix cut into panels of W = `Geometry::panel` columns: element (i, j) is
/// `data[j / W * panel + i * row + j % W]`. With `panel` equal to W, that is any row-major matrix.
template <class T>
struct Panels {
  T* data;
  int64_t row, panel;
};

/// `c[m, n] = a[m, k] @ b[k, n]`, or `+=`, for operands that are in cache.
template <class T>
struct Block {
  int64_t m, n, k;
  Matrix<T> a;
  Panels<const T> b;
  T* c;
  int64_t c_row;
  bool accumulate;
  /// Unless null, a row that is added to each of `c` last.
  const T* bias = nullptr;
};

/// The height of the usual tile.
inline constexpr int64_t kTileRows = 6;
/// A strip of a and a panel of b this deep share L1. It also bounds the chains of roundings.
inline constexpr int64_t kTileDepth = 256;
/// The lanes of the widest vector.
inline constexpr int64_t kMostLanes = 16;

struct Geometry {
  int64_t lanes;
  /// The width of the usual tile. Blocks that start at a multiple of it are rounded as the whole would be.
  int64_t panel;
};

/// For few rows of a row-major `a`. `b.data` points at narrow elements, which are widened in registers.
template <class T>
struct NarrowKernels {
  /// As `tiles`, for a row-major `b`.
  void (*rows)(const Block<T>& block);
  void (*dots)(const Block<T>& block);
};

/// The SIMD loops for one type of sum. None touches memory outside the elements that it is given.
template <class T>
struct Kernels {
  Geometry geometry;
  /// Vectorised along n. Takes any strides for `a`.
  void (*tiles)(const Block<T>& block);
  /// Vectorised along k, which is at least kMostLanes. `a` is row-major, and `b` is the transposed operand, row-major.
  void (*dots)(const Block<T>& block);
  void (*pack)(Matrix<T> from, int64_t rows, int64_t cols, Panels<T> to);
  /// `tiles` on `count` blocks whose operands are so many elements apart, and whose results follow each other.
  void (*batch)(Block<T> block, int64_t count, int64_t a_step, int64_t b_step);
  /// For float16 and bfloat16, or for integers of one and two bytes.
  NarrowKernels<T> narrow[2];
};

/// Integers are summed as unsigned, which wraps and has the same low bits.
using KernelTable = std::tuple<Kernels<float>, Kernels<double>, Kernels<std::uint32_t>, Kernels<std::uint64_t>>;

/// The kernels for this processor.
const KernelTable& kernel_table();

}  // namespace plait::cpu::gemm
