// The transforms of F(2x2, 3x3), straight from and to images of pixels. Included once for each SIMD target.
#if defined(PLAIT_INFERENCE_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_INFERENCE_WINOGRAD_INL
#undef PLAIT_INFERENCE_WINOGRAD_INL
#else
#define PLAIT_INFERENCE_WINOGRAD_INL
#endif

#include "backends/cpu/convolution/winograd-inl.hpp"
#include "backends/cpu/inference/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::inference::HWY_NAMESPACE {

namespace transforms = conv::HWY_NAMESPACE;

inline void transform_inputs(std::span<const Tile> tiles, int64_t channels, Points to) {
  for (const Tile& tile : tiles) {
    for (int64_t next = 0; next < channels; next += kWidth) {
      const int64_t c = std::min(next, channels - kWidth);
      transforms::transform_tile([&](int pixel) HWY_ATTR { return load(tile.inputs[pixel] + c); }, to.data + c,
                                 to.step);
    }
    to.data += to.row;
  }
}

HWY_INLINE void add_stray(const Tile& tile, const Stray& stray, Vector (&sums)[4][1]) {
  for (int row = 0; row < 3; ++row) {
    PLAIT_UNROLLED
    for (int column = 0; column < 3; ++column) {
      const Vector tap = load(stray.taps[3 * row + column]);
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i) {
        const float input = tile.inputs[4 * (row + i / 2) + column + i % 2][stray.channel];
        sums[i][0] = hn::MulAdd(hn::Set(Floats(), input), tap, sums[i][0]);
      }
    }
  }
}

inline bool transform_products(std::span<const Tile> tiles, Points from, Panel panel, std::span<const Stray> strays,
                               int64_t first_vector, std::span<const Link> links, float* y) {
  const Floats d;
  Vector flaws = hn::Zero(d);
  for (const Tile& tile : tiles) {
    auto stray = strays.begin();
    for (int64_t v = 0; v < panel.vectors; ++v) {
      const transforms::Four outputs = transforms::outputs_of(from.data + v * kWidth, from.step);
      Vector sums[4][1] = {{outputs.at[0]}, {outputs.at[1]}, {outputs.at[2]}, {outputs.at[3]}};
      for (; stray != strays.end() && stray->vector == first_vector + v; ++stray) add_stray(tile, *stray, sums);
      flaws = hn::MulAdd(hn::Add(hn::Add(sums[0][0], sums[1][0]), hn::Add(sums[2][0], sums[3][0])), hn::Zero(d), flaws);
      const int64_t column = v == panel.vectors - 1 ? panel.last : panel.first + v * kWidth;
      finish(
          sums, links, column, 0, [&](int i) { return tile.places[i]; }, y);
    }
    from.data += from.row;
  }
  return hn::AllFalse(d, hn::IsNaN(flaws));
}

}  // namespace plait::cpu::inference::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
