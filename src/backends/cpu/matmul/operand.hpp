#pragma once

#include <plait/dtype.hpp>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/matmul/matmul.hpp"

namespace plait::cpu::gemm {

/// A Matrix whose elements may be narrower than their sums.
struct Operand {
  const char* data;
  int64_t row, col;
  int64_t size;  // of an element, in bytes

  Operand from(int64_t i, int64_t j) const { return {data + (i * row + j * col) * size, row, col, size}; }
  Operand transposed() const { return {data, col, row, size}; }
  template <class T>
  Matrix<T> as() const {
    return {reinterpret_cast<const T*>(data), row, col};
  }
};

/// As `kernels.pack`, from elements of a narrow `dtype`. T is float or uint32_t.
template <class T>
void widen_and_pack(const Kernels<T>& kernels, DType dtype, Operand from, int64_t rows, int64_t cols, Panels<T> to);

/// Turns the `count` sums from number `first` on, of a product with `n` columns, into its results.
template <class T>
void apply_addend(const Addend& addend, int64_t n, int64_t first, int64_t count, T* sums);

/// Rounds or wraps `count` sums to a narrow `dtype`.
void narrow(DType dtype, const void* sums, int64_t count, void* out);

}  // namespace plait::cpu::gemm
