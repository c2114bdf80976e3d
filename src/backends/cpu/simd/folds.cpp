// Which loops each reduction has for each dtype. The order in which they combine elements depends on sizes alone.

#include "backends/cpu/simd/folds.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/folds.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/fold_columns-inl.hpp"
#include "backends/cpu/simd/fold_rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// `In` has the bits of `T`. It is unsigned for sums and products, which then cannot overflow.
template <Reduce kKind, class T, class In = T>
void install_kernel(Folds& folds) {
  FoldKernel& kernel = folds[kKind][dtype_of<T>];
  kernel.accumulator = dtype_of<Read<T>>;
  if constexpr (std::is_same_v<T, bool>) {
    kernel.rows = truth_rows<kKind>;
  } else if constexpr (is_arg(kKind)) {
    kernel.rows = arg_rows<kKind, In>;
  } else {
    kernel.rows = fold_rows<kKind, In>;
  }
  if constexpr (is_arg(kKind)) {
    kernel.columns = arg_columns<kKind, In>;
    kernel.merge = arg_merge<kKind, In>;
  } else {
    kernel.columns = fold_columns<kKind, In>;
    kernel.merge = fold_merge<kKind, Read<In>>;
  }
}

template <class T, class In = T>
void install_extremes(Folds& folds) {
  install_kernel<Reduce::min, T, In>(folds);
  install_kernel<Reduce::max, T, In>(folds);
  if constexpr (!kHalf<T>) {
    install_kernel<Reduce::argmin, T, In>(folds);
    install_kernel<Reduce::argmax, T, In>(folds);
  }
}

template <class T, class In = T>
void install_wide(Folds& folds) {
  install_kernel<Reduce::sum, T, In>(folds);
  install_kernel<Reduce::prod, T, In>(folds);
  install_extremes<T>(folds);
}

template <class T, class In = T>
void install_narrow(Folds& folds) {
  if constexpr (kHalf<T>) {
    install_kernel<Reduce::sum, T>(folds);
  } else {
    FoldKernel& sum = folds[Reduce::sum][dtype_of<T>] = folds[Reduce::sum][int64];
    sum.rows = total_rows<In>;
    sum.columns = total_columns<In>;
  }
  install_extremes<T, In>(folds);
}

template <class T>
[[maybe_unused]] void install_sums_of_squares(Folds& folds) {
  FoldKernel& kernel = folds.sum_of_squares[dtype_of<T>] = folds[Reduce::sum][dtype_of<T>];
  kernel.rows = fold_rows<Reduce::sum, Squared<T>>;
  kernel.columns = fold_columns<Reduce::sum, Squared<T>>;
}

Folds make_folds() {
  Folds folds{};
  folds.sum_columns_as_rows = sum_columns_as_rows;
  install_wide<float>(folds);
  install_wide<double>(folds);
  install_wide<int64_t, std::uint64_t>(folds);
  install_wide<std::uint64_t>(folds);
  install_narrow<std::int32_t>(folds);
  install_kernel<Reduce::prod, std::int32_t, std::uint32_t>(folds);
  install_narrow<bool, uint8_t>(folds);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  install_narrow<uint8_t>(folds);
  install_narrow<std::int8_t>(folds);
  install_narrow<std::int16_t>(folds);
  install_narrow<Float16>(folds);
  install_narrow<BFloat16>(folds);
  install_sums_of_squares<float>(folds);
  install_sums_of_squares<double>(folds);
#endif
  return folds;
}

}  // namespace

void install_folds(Kernels& table) {
  static const Folds folds = make_folds();
  table.folds = &folds;
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
