// How reductions read and combine elements. Part of folds.cpp, included once for each SIMD target.
#if defined(PLAIT_SIMD_FOLD_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_FOLD_ELEMENTS_INL
#undef PLAIT_SIMD_FOLD_ELEMENTS_INL
#else
#define PLAIT_SIMD_FOLD_ELEMENTS_INL
#endif

#include <cmath>
#include <type_traits>

#include "backends/cpu/simd/folds.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using std::uint8_t;

template <Reduce kKind>
constexpr bool kLarger = kKind == Reduce::max || kKind == Reduce::argmax;
template <Reduce kKind>
constexpr bool kExtreme = kKind >= Reduce::min;

template <class In>
constexpr bool kHalf = std::is_same_v<In, Float16> || std::is_same_v<In, BFloat16>;

/// An element that is read as its square.
template <class T>
struct Squared {
  T root;
};

template <class In>
std::conditional_t<kHalf<In>, float, In> read_as(In);
template <class T>
T read_as(Squared<T>);
/// What an element is read as.
template <class In>
using Read = decltype(read_as(In()));

template <class D, class In>
HWY_INLINE hn::Vec<D> load(D d, const In* in) {
  if constexpr (kHalf<In>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &in->bits);
    if constexpr (std::is_same_v<In, Float16>) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
    } else {
      return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
    }
  } else if constexpr (std::is_class_v<In>) {
    return hn::Mul(hn::LoadU(d, &in->root), hn::LoadU(d, &in->root));
  } else {
    return hn::LoadU(d, in);
  }
}

template <class In>
HWY_INLINE Read<In> element(const In* in) {
  if constexpr (std::is_class_v<In>) {
    return hn::GetLane(load(hn::CappedTag<Read<In>, 1>(), in));
  } else {
    return *in;
  }
}

template <class T>
HWY_INLINE bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// `||` and `?:` without the branches that would keep a loop from being vectorised.
HWY_INLINE bool either(bool a, bool b) { return a | b; }

template <class Int>
HWY_INLINE Int choose(bool first, Int a, Int b) {
  const Int mask = -static_cast<Int>(first);
  return (a & mask) | (b & ~mask);
}

/// Whether `a` displaces `b`, which came before it.
template <Reduce kKind, class T>
HWY_INLINE bool beats(T a, T b) {
  return !either(kLarger<kKind> ? a <= b : a >= b, is_nan(b));
}

template <Reduce kKind, class T>
HWY_INLINE T combine(T a, T b) {
  if constexpr (kKind == Reduce::sum) return a + b;
  if constexpr (kKind == Reduce::prod) return a * b;
  return either(kLarger<kKind> ? a > b : a < b, is_nan(a)) ? a : b;
}

/// With `kQuick`, an extreme may lose a NaN. Adding the elements up as well shows whether there can have been one, and
/// the two together take half the instructions.
template <Reduce kKind, bool kQuick = false, class V>
HWY_INLINE V combine_vectors(V a, V b) {
  if constexpr (kKind == Reduce::sum) {
    return hn::Add(a, b);
  } else if constexpr (kKind == Reduce::prod) {
    return hn::Mul(a, b);
  } else if constexpr (kQuick) {
    return kLarger<kKind> ? hn::Max(a, b) : hn::Min(a, b);
  } else {
    return extreme<kLarger<kKind>>(a, b);
  }
}

}  // namespace
}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
