#include "backends/cpu/matmul/operand.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "backends/cpu/memory.hpp"
#include "backends/cpu/simd/kernels.hpp"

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
  for (int64_t i = 0; i < rows; ++i) convert(to + i * to_row, from.from(i, 0).data, nullptr, cols);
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

void narrow(DType dtype, const void* sums, int64_t count, void* out) {
  cpu::kernels().convert[compute_type(dtype)][dtype](out, sums, nullptr, count);
}

}  // namespace plait::cpu::gemm
