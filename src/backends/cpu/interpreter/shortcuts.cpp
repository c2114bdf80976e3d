// Hands out the interpreter's own loops, for operations too small to be worth a Program.

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {

static_assert(kSmallElements <= kLongestRow);

DenseLoop dense_loop(Op op, DType dtype, Splat splat) noexcept {
  // A comparison changes the dtype, and a Constant is wider than a narrow element.
  if (is_comparison(op) || (splat != Splat::none && element_size(dtype) < 4)) return nullptr;
  return kernels().map[op][dtype][splat];
}

bool reduce_dense(Reduce kind, DType dtype, const void* in, std::size_t count, void* out) noexcept {
  const auto rows = kernels().fold[kind][dtype].rows;
  if (rows == nullptr || is_arg(kind)) return false;
  rows({static_cast<std::byte*>(out), nullptr}, in, 1, count);
  return true;
}

}  // namespace plait::cpu
