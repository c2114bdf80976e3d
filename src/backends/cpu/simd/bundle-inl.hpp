// Several vectors that go through a long formula together. Included once for each SIMD target.
//
// One vector's formula is a chain in which each instruction waits for the last, and a processor looks too few
// instructions ahead to overlap many chains by itself. A Bundle takes each step on all its vectors before the next.
#if defined(PLAIT_SIMD_BUNDLE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_BUNDLE_INL
#undef PLAIT_SIMD_BUNDLE_INL
#else
#define PLAIT_SIMD_BUNDLE_INL
#endif

#include <type_traits>

#include "backends/cpu/simd/loops-inl.hpp"
#include "runtime/float_mode.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

/// `K...` counts the vectors from 0. A number converts to a Bundle that has it in every lane.
template <class Lane, size_t... K>
struct Bundle {
  using T = Lane;
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Bits = Bundle<hwy::MakeUnsigned<T>, K...>;
  static constexpr size_t kSize = sizeof...(K) * kLanes<T>;

  struct Mask {
    hn::Mask<D> m[sizeof...(K)];
  };

  HWY_INLINE Bundle(T number) : v{(void(K), hn::Set(D(), number))...} {}
  HWY_INLINE explicit Bundle(std::conditional_t<K == 0, V, V>... vectors) : v{vectors...} {}

  template <bool kSplat>
  static HWY_INLINE Bundle load(const Operand<T, kSplat>& from, size_t i) {
    return Bundle(from.load(D(), i + K * kLanes<T>)...);
  }
  HWY_INLINE void store(T* to) const { (hn::StoreU(v[K], D(), to + K * kLanes<T>), ...); }

  HWY_INLINE Bits bits() const { return Bits(hn::BitCast(typename Bits::D(), v[K])...); }
  static HWY_INLINE Bundle from_bits(Bits bits) { return Bundle(hn::BitCast(D(), bits.v[K])...); }
  template <int kCount>
  HWY_INLINE Bundle left() const {
    return Bundle(hn::ShiftLeft<kCount>(v[K])...);
  }
  template <int kCount>
  HWY_INLINE Bundle right() const {
    return Bundle(hn::ShiftRight<kCount>(v[K])...);
  }

// A friend does not take its target from the namespace.
#undef PLAIT_FRIEND
#define PLAIT_FRIEND friend HWY_ATTR HWY_INLINE
  PLAIT_FRIEND Bundle operator+(Bundle a, Bundle b) { return Bundle(hn::Add(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator-(Bundle a, Bundle b) { return Bundle(hn::Sub(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator*(Bundle a, Bundle b) { return Bundle(hn::Mul(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator/(Bundle a, Bundle b) { return Bundle(hn::Div(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator&(Bundle a, Bundle b) { return Bundle(hn::And(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator|(Bundle a, Bundle b) { return Bundle(hn::Or(a.v[K], b.v[K])...); }
  PLAIT_FRIEND Bundle operator^(Bundle a, Bundle b) { return Bundle(hn::Xor(a.v[K], b.v[K])...); }
  /// `a * b + c`, rounded once where the target can.
  PLAIT_FRIEND Bundle mul_add(Bundle a, Bundle b, Bundle c) { return Bundle(hn::MulAdd(a.v[K], b.v[K], c.v[K])...); }
  /// `c - a * b`, likewise.
  PLAIT_FRIEND Bundle less_product(Bundle c, Bundle a, Bundle b) {
    return Bundle(hn::NegMulAdd(a.v[K], b.v[K], c.v[K])...);
  }
  PLAIT_FRIEND Bundle whole_part(Bundle a) { return Bundle(hn::Trunc(a.v[K])...); }
  PLAIT_FRIEND Bundle sign_of(Bundle a) { return Bundle(hn::And(hn::SignBit(D()), a.v[K])...); }
  PLAIT_FRIEND Bundle size_of(Bundle a) { return Bundle(hn::AndNot(hn::SignBit(D()), a.v[K])...); }

  PLAIT_FRIEND Mask operator<(Bundle a, Bundle b) { return {{hn::Lt(a.v[K], b.v[K])...}}; }
  PLAIT_FRIEND Mask operator==(Bundle a, Bundle b) { return {{hn::Eq(a.v[K], b.v[K])...}}; }
  PLAIT_FRIEND Bundle choose(Mask mask, Bundle yes, Bundle no) {
    return Bundle(hn::IfThenElse(mask.m[K], yes.v[K], no.v[K])...);
  }
  PLAIT_FRIEND Bundle zero_where(Mask mask, Bundle a) { return Bundle(hn::IfThenZeroElse(mask.m[K], a.v[K])...); }
  PLAIT_FRIEND Bundle zero_unless(Mask mask, Bundle a) { return Bundle(hn::IfThenElseZero(mask.m[K], a.v[K])...); }

  /// Whether `a < b` in every lane, and so whether neither has a NaN.
  PLAIT_FRIEND bool all_below(Bundle a, Bundle b) {
    auto all = hn::Lt(a.v[0], b.v[0]);
    ((all = K == 0 ? all : hn::And(all, hn::Lt(a.v[K], b.v[K]))), ...);
    return hn::AllTrue(D(), all);
  }

  // These keep a NaN in `a`. Of two operands that are unordered, x86 gives the second.
#if PLAIT_AVX2_OR_BETTER
  PLAIT_FRIEND Bundle at_most(Bundle a, Bundle most) { return Bundle(hn::Min(most.v[K], a.v[K])...); }
  PLAIT_FRIEND Bundle at_least(Bundle a, Bundle least) { return Bundle(hn::Max(least.v[K], a.v[K])...); }
#else
  PLAIT_FRIEND Bundle at_most(Bundle a, Bundle most) { return choose(most < a, most, a); }
  PLAIT_FRIEND Bundle at_least(Bundle a, Bundle least) { return choose(a < least, least, a); }
#endif

  V v[sizeof...(K)];
};

/// Runs `loop` on less than a vector's worth, by way of a whole one.
template <class T, Splat kSplat>
HWY_NOINLINE void run_padded(DenseLoop loop, void* out, const void* a, const void* b, size_t count) {
  const Operand<T, kSplat == Splat::first> x(a);
  const Operand<T, kSplat == Splat::second> y(b);
  T first[kLanes<T>];
  T second[kLanes<T>];
  for (size_t i = 0; i < kLanes<T>; ++i) {
    first[i] = x[i < count ? i : 0];
    second[i] = y[i < count ? i : 0];
  }
  loop(first, first, second, kLanes<T>);
  for (size_t i = 0; i < kLanes<T>; ++i)
    if (i < count) static_cast<T*>(out)[i] = first[i];
}

/// Quicker than reading the mode. Outside the target's namespace, it could not be inlined where that has fewer
/// features.
HWY_INLINE bool rounds_to_nearest() noexcept {
  const volatile float hidden = 0x1p-30F;
  const float tiny = hidden;
  return 1 + tiny == 1 - tiny;
}

/// The functions reduce their arguments by rounding, and in any other direction would be far off. libm does the same.
HWY_NOINLINE inline void run_to_nearest(DenseLoop loop, void* out, const void* a, const void* b, size_t count) {
  const InFloatMode nearest(FloatMode::current().to_nearest());
  loop(out, a, b, count);
}

/// A DenseLoop over `F::apply(a, b)`, a function of Bundles, in which each element's result is its own affair.
/// `F::kInterleaves` says that it gains from several vectors at a time.
template <class F, class T, Splat kSplat>
void bundle_loop(void* out, const void* a, const void* b, size_t count) {
  if constexpr (std::is_floating_point_v<T>)
    if (HWY_UNLIKELY(!rounds_to_nearest())) return run_to_nearest(bundle_loop<F, T, kSplat>, out, a, b, count);
  if constexpr (F::kArity == 1) b = a;
  const Operand<T, kSplat == Splat::first> x(a);
  const Operand<T, kSplat == Splat::second> y(b);
  T* to = static_cast<T*>(out);
  size_t i = 0;
  if constexpr (F::kInterleaves && (PLAIT_AVX2_OR_BETTER || PLAIT_NEON)) {
    // Any more would not fit in AVX2's 16 registers.
    using Four = Bundle<T, 0, 1, 2, 3>;
    PLAIT_ROLLED
    for (; i + Four::kSize <= count; i += Four::kSize) F::apply(Four::load(x, i), Four::load(y, i)).store(to + i);
  }
  using One = Bundle<T, 0>;
  PLAIT_ROLLED
  for (; i + One::kSize <= count; i += One::kSize) F::apply(One::load(x, i), One::load(y, i)).store(to + i);
  if (i == count) return;
  run_padded<T, kSplat>(bundle_loop<F, T, kSplat>, to + i, static_cast<const T*>(a) + (kSplat == Splat::first ? 0 : i),
                        static_cast<const T*>(b) + (kSplat == Splat::second ? 0 : i), count - i);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
