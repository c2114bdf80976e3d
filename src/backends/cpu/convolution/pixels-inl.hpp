// Pooling with a channel in each lane. Included once for each SIMD target.
#if defined(PLAIT_CONVOLUTION_PIXELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CONVOLUTION_PIXELS_INL
#undef PLAIT_CONVOLUTION_PIXELS_INL
#else
#define PLAIT_CONVOLUTION_PIXELS_INL
#endif

#include <limits>

#include "backends/cpu/convolution/staging-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

/// With the bits of the kernels for planes: a sum starts at zero, and a maximum is the last NaN or the first of ties.
template <bool kIsMaximum>
void fold_box(const PixelBox& box, float* y) {
  constexpr int kVectors = 4;
  const Floats d;
  const auto [first, height, width, channels, row_step] = box;
  for (int64_t next = 0; next < channels; next += kVectors * kWidth) {
    int64_t at[kVectors];
    Vector folded[kVectors];
    PLAIT_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      at[v] = std::min(next + v * kWidth, channels - kWidth);
      folded[v] = kIsMaximum ? hn::Set(d, -std::numeric_limits<float>::infinity()) : hn::Zero(d);
    }
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) {
        PLAIT_UNROLLED
        for (int v = 0; v < kVectors; ++v) {
          const Vector x = hn::LoadU(d, first + i * row_step + j * channels + at[v]);
          folded[v] = kIsMaximum ? cpu::HWY_NAMESPACE::extreme<true>(x, folded[v]) : hn::Add(folded[v], x);
        }
      }
    }
    PLAIT_UNROLLED
    for (int v = 0; v < kVectors; ++v) hn::StoreU(folded[v], d, y + at[v]);
  }
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
