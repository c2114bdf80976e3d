#include "backends/cpu/simd/kernels.hpp"

#include <pthread.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

void install_all(Kernels& table) {
  table.target = hwy::TargetName(HWY_TARGET);
#if HWY_ARCH_X86_64 && PLAIT_AVX2_OR_BETTER
  table.runs_generated = true;
#endif
  install_arithmetic(table);
  install_comparisons(table);
  install_conversions(table);
  install_copies(table);
  install_divisions(table);
  install_folds(table);
  install_integers(table);
  install_math(table);
  install_pairs(table);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(install_all);

Kernels choose_kernels() {
  Kernels table{};
  HWY_DYNAMIC_DISPATCH(install_all)(table);
  for (int op = 0; op < kOpCount; ++op)
    for (int dtype = 0; dtype < kDTypeCount; ++dtype)
      if (const DenseLoop loop = table.narrow.items[op].items[dtype][Splat::none])
        table.map.items[op].items[dtype][Splat::none] = loop;
  return table;
}

// A child that was forked while another thread was choosing would wait for that thread for ever.
[[maybe_unused]] static const int chooses_before_a_fork = pthread_atfork([] { kernels(); }, nullptr, nullptr);

}  // namespace plait::cpu
#endif
