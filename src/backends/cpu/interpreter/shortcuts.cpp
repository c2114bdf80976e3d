// Hands out the interpreter's own loops, for reductions too small to be worth a Program.

#include "backends/cpu/interpreter/reduce.hpp"
#include "backends/cpu/small.hpp"

namespace plait::cpu {

static_assert(kSmallElements <= kLongestRow);

bool reduce_dense(const DenseFold& fold, const void* in, void* out) noexcept {
  const auto [kind, dtype, accumulator, result, rows, length] = fold;
  const FoldKernel& kernel = fold_kernel(kind, dtype);
  if (!kernel.exists() || (accumulator != dtype && accumulator != kernel.accumulator)) return false;
  if (folds_side_by_side(rows, length, 1)) return false;
  if (!is_arg(kind)) {
    if (result == kernel.accumulator) kernel.rows({static_cast<std::byte*>(out), nullptr}, in, length, rows, length);
    return result == kernel.accumulator;
  }
  Constant extremes[kSmallElements / kShortRow];
  kernel.rows({reinterpret_cast<std::byte*>(extremes), static_cast<int64_t*>(out)}, in, length, rows, length);
  return true;
}

}  // namespace plait::cpu
