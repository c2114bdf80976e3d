#include "backends/cpu/matmul/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/matmul/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/matmul/dots-inl.hpp"
#include "backends/cpu/matmul/narrow-inl.hpp"
#include "backends/cpu/matmul/pack-inl.hpp"
#include "backends/cpu/matmul/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

template <class T, class... Narrow>
constexpr Kernels<T> kernels_for() {
  return {{kLanes<T>, kPanel<T>}, multiply_tiles<T>,
          multiply_dots<T, T>,    pack<T>,
          multiply_batch<T>,      {NarrowKernels<T>{multiply_rows<T, Narrow>, multiply_dots<T, Narrow>}...}};
}

const KernelTable* target_table() {
  static constexpr KernelTable kTable{kernels_for<float, hwy::float16_t, hwy::bfloat16_t>(), kernels_for<double>(),
                                      kernels_for<std::uint32_t, std::uint8_t, std::uint16_t>(),
                                      kernels_for<std::uint64_t>()};
  return &kTable;
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu::gemm {

HWY_EXPORT(target_table);

const KernelTable& kernel_table() { return *HWY_DYNAMIC_DISPATCH(target_table)(); }

}  // namespace plait::cpu::gemm
#endif
