#include "backends/cpu/matmul/operand.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "backends/cpu/simd/kernels.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu::gemm {
namespace {

/// The side of a square that is widened at a time: a whole number of panels on every target.
constexpr int64_t kPatch = 64;

/// Widens `rows` by `cols` into rows that are `to_row` apart. Unless `from.col` is 1, they fit in a patch.
template <class T>
void widen(DType dtype, Operand from, int64_t rows, int64_t cols, T* to, int64_t to_row) {
  const cpu::Kernels& loops = cpu::kernels();
  std::uint16_t gathered[kPatch * kPatch];
  if (from.col != 1) {
    loops.copy[dtype](gathered, {kPatch, 1}, from.data, {from.row, from.col}, rows, cols);
    from = {reinterpret_cast<const char*>(gathered), kPatch, 1, from.size};
  }
  const DenseLoop convert = loops.convert[dtype][compute_type(dtype)];
  for (int64_t i = 0; i < rows; ++i) {
    // A patch's rows are too short for the processor's own prefetcher.
    for (int64_t line = 0; cols == kPatch && line < kPatch * from.size; line += 64)
      __builtin_prefetch(from.from(i, 2 * kPatch).data + line);
    convert(to + i * to_row, from.from(i, 0).data, nullptr, cols);
  }
}

}  // namespace

template <class T>
void widen_and_pack(const Kernels<T>& kernels, DType dtype, Operand from, int64_t rows, int64_t cols, Panels<T> to) {
  const int64_t panel = kernels.geometry.panel;
  if (from.col == 1 && to.panel == panel) return widen(dtype, from, rows, cols, to.data, to.row);
  // Each patch is widened along the grain of `from`, and packed from there.
  const bool by_rows = std::abs(from.col) <= std::abs(from.row);
  alignas(kAlignment) T patch[kPatch * kPatch];
  const Matrix<T> wide{patch, kPatch, 1};
  for (int64_t i = 0; i < rows; i += kPatch) {
    for (int64_t j = 0; j < cols; j += kPatch) {
      const int64_t height = std::min(kPatch, rows - i), width = std::min(kPatch, cols - j);
      if (by_rows) {
        widen(dtype, from.from(i, j), height, width, patch, kPatch);
      } else {
        widen(dtype, from.from(i, j).transposed(), width, height, patch, kPatch);
      }
      kernels.pack(by_rows ? wide : wide.transposed(), height, width,
                   {to.data + j / panel * to.panel + i * to.row, to.row, to.panel});
    }
  }
}

template void widen_and_pack(const Kernels<float>&, DType, Operand, int64_t, int64_t, Panels<float>);
template void widen_and_pack(const Kernels<std::uint32_t>&, DType, Operand, int64_t, int64_t, Panels<std::uint32_t>);

template <class T>
void apply_addend(const Addend& addend, int64_t n, int64_t first, int64_t count, T* sums) {
  const Access& x = addend.x;
  const auto size = static_cast<int64_t>(element_size(x.dtype));
  const Operand whole{static_cast<const char*>(x.memory) + x.offset * size, x.strides[0], x.strides[1], size};
  const auto alpha = static_cast<T>(addend.alpha), beta = static_cast<T>(addend.beta);
  T terms[kPatch] = {};
  for (int64_t length = 0; count > 0; first += length, sums += length, count -= length) {
    // A column of results is walked as one row.
    const Operand line = n == 1 ? whole.transposed().from(0, first) : whole.from(first / n, first % n);
    length = std::min({count, n == 1 ? count : n - first % n, kPatch});
    if (beta != 0 && size < static_cast<int64_t>(sizeof(T))) {
      widen(x.dtype, line, 1, length, terms, kPatch);
    } else if (beta != 0) {
      for (int64_t j = 0; j < length; ++j) terms[j] = line.as<T>().data[j * line.col];
    }
    for (int64_t j = 0; j < length; ++j) sums[j] = beta * terms[j] + alpha * sums[j];
  }
}

template void apply_addend(const Addend&, int64_t, int64_t, int64_t, float*);
template void apply_addend(const Addend&, int64_t, int64_t, int64_t, double*);

void narrow(DType dtype, const void* sums, int64_t count, void* out) {
  cpu::kernels().convert[compute_type(dtype)][dtype](out, sums, nullptr, count);
}

}  // namespace plait::cpu::gemm
