#include "backends/cpu/convolution/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/convolution/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/convolution/halving-inl.hpp"
#include "backends/cpu/convolution/pixels-inl.hpp"
#include "backends/cpu/convolution/planes-inl.hpp"
#include "backends/cpu/convolution/staging-inl.hpp"
#include "backends/cpu/convolution/winograd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

const Kernels* target_kernels() {
  static constexpr Kernels kKernels{stage,
                                    unstage,
                                    add_bias,
                                    read_patches,
                                    add_patches,
                                    filter,
                                    filter_transposed,
                                    correlate_plane,
                                    maxima,
                                    halved_maxima,
                                    send_to_halved_taps,
                                    fold_box<true>,
                                    fold_box<false>,
                                    survey_filters,
                                    transform_filters,
                                    transform_tiles,
                                    transform_products,
                                    transform_outputs,
                                    restore_filters};
  return &kKernels;
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu::conv {

HWY_EXPORT(target_kernels);

const Kernels& kernels() { return *HWY_DYNAMIC_DISPATCH(target_kernels)(); }

}  // namespace plait::cpu::conv
#endif
