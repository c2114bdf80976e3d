#include "backends/cpu/quantized/kernels.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/quantized/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/quantized/products-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::quantized::HWY_NAMESPACE {

[[maybe_unused]] inline constexpr auto kEachFormat = std::make_index_sequence<std::size(kBlockFormats)>();

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
bool has_vnni() {
  unsigned a = 0, b = 0, c = 0, d = 0;
  constexpr unsigned kFeatures = 7, kAvx512Vnni = 1U << 11, kAvxVnni = 1U << 4;
  if (__get_cpuid_count(kFeatures, HWY_TARGET == HWY_AVX3 ? 0 : 1, &a, &b, &c, &d) == 0) return false;
  return (HWY_TARGET == HWY_AVX3 ? c & kAvx512Vnni : a & kAvxVnni) != 0;
}
#endif

KernelSets find_sets() {
#if HWY_TARGET == HWY_AVX3
  static constexpr Kernels kVnni = kernels_with<Vnni>("AVX-512 VNNI", kEachFormat);
#if (HWY_TARGETS & HWY_AVX2) != 0
  const KernelSets narrower = N_AVX2::find_sets();
#else
  const KernelSets narrower{};
#endif
  return has_vnni() ? KernelSets{&kVnni, narrower[0], narrower[1]} : narrower;
#elif HWY_TARGET == HWY_AVX2
  static constexpr Kernels kVnni = kernels_with<Vnni>("AVX-VNNI", kEachFormat);
  static constexpr Kernels kPairwise = kernels_with<Pairwise>("AVX2", kEachFormat);
  return has_vnni() ? KernelSets{&kVnni, &kPairwise} : KernelSets{&kPairwise};
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
  static constexpr Kernels kDot = kernels_with<DotProduct>("NEON dot product", kEachFormat);
  static constexpr Kernels kPairwise = kernels_with<Pairwise>("NEON", kEachFormat);
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? KernelSets{&kDot, &kPairwise} : KernelSets{&kPairwise};
#else
  return {};
#endif
}

// Asking the processor traps in a virtual machine, so it is done once.
KernelSets target_sets() {
  static const KernelSets sets = find_sets();
  return sets;
}

}  // namespace plait::cpu::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu::quantized {

HWY_EXPORT(target_sets);

KernelSets kernel_sets() { return HWY_DYNAMIC_DISPATCH(target_sets)(); }

}  // namespace plait::cpu::quantized
#endif
