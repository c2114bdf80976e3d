// The loops that turn a function of one or two elements into a DenseLoop. Included once for each SIMD target.
#if defined(PLAIT_SIMD_LOOPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_LOOPS_INL
#undef PLAIT_SIMD_LOOPS_INL
#else
#define PLAIT_SIMD_LOOPS_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/simd/kernels.hpp"

// The targets that are built for speed. Better ones have lower numbers; compiler flags can make one the baseline.
#define PLAIT_AVX2_OR_BETTER (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
#define PLAIT_NEON (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)

// Says that no iteration of the next loop reads what another writes, which spares the compiler a scalar copy of it.
#ifdef __clang__
#define PLAIT_INDEPENDENT
#else
#define PLAIT_INDEPENDENT _Pragma("GCC ivdep")
#endif
// For a loop over a few vectors, which stay in registers only if it is unrolled.
#define PLAIT_UNROLLED _Pragma("GCC unroll 16")
// For a loop over what is left at the end, which is not worth more code.
#define PLAIT_ROLLED _Pragma("GCC unroll 1")

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;

// Each is defined in the file of its subject.
void install_arithmetic(Kernels& table);
void install_comparisons(Kernels& table);
void install_conversions(Kernels& table);
void install_copies(Kernels& table);
void install_divisions(Kernels& table);
void install_folds(Kernels& table);
void install_integers(Kernels& table);
void install_math(Kernels& table);
void install_pairs(Kernels& table);

/// Every target that plait compiles has vectors of a fixed size.
template <class T>
inline constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

/// An array, or one element that stands for all of them.
template <class T, bool kSplat>
class Operand {
 public:
  HWY_INLINE Operand(const void* address) : array_(static_cast<const T*>(address)) {
    if constexpr (kSplat) element_ = *array_;
  }
  HWY_INLINE T operator[](size_t i) const { return kSplat ? element_ : array_[i]; }
  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, size_t i) const {
    return kSplat ? hn::Set(d, element_) : hn::LoadU(d, array_ + i);
  }

 private:
  const T* array_;
  T element_{};
};

/// The smaller or the larger of two vectors, or a NaN if either holds one.
template <bool kLarger, class V>
HWY_INLINE V extreme(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return kLarger ? hn::Max(a, b) : hn::Min(a, b);
  } else {
    return hn::IfThenElse(hn::Or(kLarger ? hn::Gt(a, b) : hn::Lt(a, b), hn::IsNaN(a)), a, b);
  }
}

/// A DenseLoop over `F::apply(a, b)`, a function of plain numbers that the compiler is left to vectorise.
template <class F, class T, Splat kSplat>
void plain_loop(void* out, const void* a, const void* b, size_t count) {
  const Operand<T, kSplat == Splat::first> x(a);
  const Operand<T, kSplat == Splat::second> y(F::kArity == 1 ? a : b);
  auto* to = static_cast<decltype(F::apply(T{}, T{}))*>(out);
  PLAIT_INDEPENDENT
  for (size_t i = 0; i < count; ++i) to[i] = F::apply(x[i], y[i]);
}

/// Stores `source.at(d, i)`, which is an instruction or two on vectors of any width, over `count` elements.
template <class T, class Source>
HWY_INLINE void write_vectors(T* out, size_t count, const Source& source) {
  constexpr size_t kStep = kLanes<T>;
  if (count < kStep) {
    const hn::CappedTag<T, 1> one;
    PLAIT_ROLLED
    for (size_t i = 0; i < count; ++i) hn::StoreU(source.at(one, i), one, out + i);
    return;
  }
  // The last vector may overlap the one before it, so it is computed before `out` can have overwritten its operands.
  const hn::ScalableTag<T> d;
  const size_t end = count - kStep;
  const auto last = source.at(d, end);
  size_t i = 0;
  for (; i + 3 * kStep < end; i += 4 * kStep) {
    PLAIT_UNROLLED
    for (size_t k = 0; k < 4 * kStep; k += kStep) hn::StoreU(source.at(d, i + k), d, out + i + k);
  }
  PLAIT_ROLLED
  for (; i < end; i += kStep) hn::StoreU(source.at(d, i), d, out + i);
  hn::StoreU(last, d, out + end);
}

template <class F, class T, Splat kSplat>
struct Applied {
  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, size_t i) const {
    return F::apply(d, a.load(d, i), b.load(d, i));
  }

  Operand<T, kSplat == Splat::first> a;
  Operand<T, kSplat == Splat::second> b;
};

/// A DenseLoop over `F::apply(d, a, b)`, a function of vectors that `F::kCheap` marks as an instruction or two.
template <class F, class T, Splat kSplat>
void vector_loop(void* out, const void* a, const void* b, size_t count) {
  if constexpr (F::kArity == 1) b = a;
  write_vectors(static_cast<T*>(out), count, Applied<F, T, kSplat>{a, b});
}

/// Defined in bundle-inl.hpp.
template <class F, class T, Splat kSplat>
void bundle_loop(void* out, const void* a, const void* b, size_t count);

template <DenseLoop kLoop>
void swapped(void* out, const void* a, const void* b, size_t count) {
  kLoop(out, b, a, count);
}

template <class F, class T, Splat kSplat>
constexpr DenseLoop loop_of() {
  if constexpr (kSplat == Splat::first && requires { requires F::kCommutes; }) {
    return swapped<loop_of<F, T, Splat::second>()>;
  } else if constexpr (requires { F::kInterleaves; }) {
    return bundle_loop<F, T, kSplat>;
  } else if constexpr (requires { F::kCheap; }) {
    return vector_loop<F, T, kSplat>;
  } else {
    return plain_loop<F, T, kSplat>;
  }
}

/// Where the loops of `op` on elements of `T` go.
template <class T>
auto& loops_of(Kernels& table, Op op) {
  return (std::is_same_v<T, ComputeType<T>> ? table.map : table.narrow)[op][dtype_of<T>];
}

/// Enters the loops of `F<op>` on elements of `T`, for each op listed.
template <template <Op> class F, class T, Op kOp, Op... kRest>
void install(Kernels& table) {
  auto& loops = loops_of<T>(table, kOp);
  loops[Splat::none] = loop_of<F<kOp>, T, Splat::none>();
  if constexpr (F<kOp>::kArity == 2) {
    loops[Splat::first] = loop_of<F<kOp>, T, Splat::first>();
    loops[Splat::second] = loop_of<F<kOp>, T, Splat::second>();
  }
  if constexpr (sizeof...(kRest) > 0) install<F, T, kRest...>(table);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
