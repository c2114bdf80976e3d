// For kernels that work on one vector of float32 at a time. Included once for each SIMD target.
#if defined(PLAIT_SIMD_FLOAT32_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SIMD_FLOAT32_INL
#undef PLAIT_SIMD_FLOAT32_INL
#else
#define PLAIT_SIMD_FLOAT32_INL
#endif

#include <limits>

#include "backends/cpu/simd/elementary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE::single {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE V all(float value) { return hn::Set(D(), value); }

/// e^x as `scale() * (1 + fraction)`, if that is a normal number.
struct Exponential {
  HWY_INLINE explicit Exponential(V x) : parts(Bundle<float, 0>(x)), fraction(parts.fraction.v[0]) {}
  HWY_INLINE V scale() const { return parts.scale().v[0]; }

  elementary::Exponential<Bundle<float, 0>> parts;
  V fraction;
};

}  // namespace plait::cpu::HWY_NAMESPACE::single
HWY_AFTER_NAMESPACE();

#endif
