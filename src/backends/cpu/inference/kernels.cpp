#include "backends/cpu/inference/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/inference/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/inference/tiles-inl.hpp"
#include "backends/cpu/inference/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::inference::HWY_NAMESPACE {

template <int... V>
constexpr Kernels kernels_for(std::integer_sequence<int, V...>) {
  return {kWidth,           kMostVectors,     {sweep_dense<V + 1>...}, {sweep_depthwise<V + 1>...},
          interleave_three, transform_inputs, transform_products};
}

const Kernels* target_kernels() {
#if HWY_NATIVE_FMA
  static constexpr Kernels kKernels = kernels_for(std::make_integer_sequence<int, kMostVectors>());
  return &kKernels;
#else
  return nullptr;
#endif
}

}  // namespace plait::cpu::inference::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu::inference {

HWY_EXPORT(target_kernels);

const Kernels* kernels() { return HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace plait::cpu::inference
#endif
