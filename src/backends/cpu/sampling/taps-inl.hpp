// The places that the points of a grid read, and their weights.

#if defined(PLAIT_SAMPLING_TAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_SAMPLING_TAPS_INL
#undef PLAIT_SAMPLING_TAPS_INL
#else
#define PLAIT_SAMPLING_TAPS_INL
#endif

#include <hwy/highway.h>

#include "backends/cpu/sampling/grid.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::grid::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Of a block of points. A slope is the derivative of a weight by one coordinate.
template <class T>
struct Taps {
  int64_t count;
  /// Negative outside the image.
  alignas(64) std::int32_t places[kMostTaps][kPoints];
  alignas(64) T weights[kMostTaps][kPoints];
  alignas(64) T slopes[3][kMostTaps][kPoints];
};

/// One dimension of an image.
template <class T>
class Axis {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  using Mode = ir::Sampling::Mode;
  using Padding = ir::Sampling::Padding;

 public:
  HWY_INLINE Axis(const ir::Sampling& sampling, int64_t size)
      : sampling_(sampling), scale_(sampling.scale(size)), start_(sampling.start()), last_(size - 1) {}

  /// Fills the first taps of `taps`, and its first slopes, as if this were the only dimension.
  HWY_INLINE void find(const T* coordinates, std::int32_t stride, Taps<T>& taps) const {
    taps.count = static_cast<int64_t>(sampling_.mode);
    for (int64_t i = 0; i < kPoints; i += hn::Lanes(D())) {
      const auto put = [&](int tap, V place, V weight, V slope) HWY_ATTR {
        const auto is_inside = hn::And(place >= all(0), place <= all(last_));
        const hn::Rebind<std::int32_t, D> whole;
        const auto found = to_whole(whole, hn::IfThenElse(is_inside, place, all(-1)));
        const auto scaled = hn::Mul(found, hn::Set(whole, stride));
        hn::Store(hn::IfThenElse(found < hn::Zero(whole), hn::Set(whole, -kMostPlaces), scaled), whole,
                  taps.places[tap] + i);
        hn::Store(weight, D(), taps.weights[tap] + i);
        hn::Store(slope, D(), taps.slopes[0][tap] + i);
      };
      V slope = all(scale_), place = (hn::Load(D(), coordinates + i) + all(1)) * slope + all(start_);
      if (sampling_.mode != Mode::cubic) bring_inside(place, slope);
      const V before = hn::Floor(place), share = place - before;
      if (sampling_.mode == Mode::nearest) {
        put(0, hn::Round(place), all(1), all(0));
      } else if (sampling_.mode == Mode::linear) {
        put(0, before, all(1) - share, hn::Neg(slope));
        put(1, before + all(1), share, slope);
      } else {
        constexpr T kA = ir::Sampling::kCubicSlope;
        for (int tap = 0; tap < 4; ++tap) {
          V own = before + all(tap - 1), unused = slope;
          bring_inside(own, unused);
          const V gap = hn::Abs(share - all(tap - 1)), toward = tap < 2 ? slope : hn::Neg(slope);
          if (tap == 1 || tap == 2) {
            put(tap, own, (all(kA + 2) * gap - all(kA + 3)) * gap * gap + all(1),
                (all(3 * (kA + 2)) * gap - all(2 * (kA + 3))) * gap * toward);
          } else {
            put(tap, own, (((gap - all(5)) * gap + all(8)) * gap - all(4)) * all(kA),
                ((all(3) * gap - all(10)) * gap + all(8)) * all(kA) * toward);
          }
        }
      }
    }
  }

 private:
  static HWY_INLINE V all(T value) { return hn::Set(D(), value); }

  template <class Whole>
  static HWY_INLINE auto to_whole(Whole whole, V place) {
    if constexpr (sizeof(T) == 4) {
      return hn::ConvertTo(whole, place);
    } else {
      return hn::DemoteTo(whole, place);
    }
  }

  HWY_INLINE void bring_inside(V& place, V& slope) const {
    if (sampling_.padding == Padding::zeros) return;
    if (sampling_.padding == Padding::reflection && last_ > 0) {
      const V period = all(4 * scale_), from_edge = place - all(start_), distance = hn::Abs(from_edge);
      const V out = distance - hn::Trunc(distance / period) * period, back = period - out;
      slope = hn::IfThenElse(hn::Xor(from_edge<all(0), out> back), hn::Neg(slope), slope);
      place = hn::IfThenElse(out > back, back, out) + all(start_);
    }
    // NaN fails each comparison, and so becomes 0.
    const auto is_past_first = place > all(0);
    slope = hn::IfThenElseZero(hn::And(is_past_first, place < all(last_)), slope);
    place = hn::Min(hn::IfThenElseZero(is_past_first, place), all(last_));
  }

  ir::Sampling sampling_;
  T scale_, start_, last_;
};

/// Gives each of `taps` all those of the next dimension, number `axis`.
template <class T>
HWY_INLINE void extend(Taps<T>& taps, const Taps<T>& next, std::size_t axis, bool needs_slopes) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<std::int32_t, decltype(d)> whole;
  // Backwards, since the first of the new taps take the room of the old.
  for (int64_t k = next.count; k-- > 0;) {
    for (int64_t old = 0; old < taps.count; ++old) {
      const int64_t tap = k * taps.count + old;
      for (int64_t i = 0; i < kPoints; i += hn::Lanes(d)) {
        const auto own = hn::Load(d, taps.weights[old] + i), other = hn::Load(d, next.weights[k] + i);
        hn::Store(hn::Load(whole, taps.places[old] + i) + hn::Load(whole, next.places[k] + i), whole,
                  taps.places[tap] + i);
        hn::Store(own * other, d, taps.weights[tap] + i);
        if (!needs_slopes) continue;
        hn::Store(own * hn::Load(d, next.slopes[0][k] + i), d, taps.slopes[axis][tap] + i);
        for (std::size_t earlier = 0; earlier < axis; ++earlier)
          hn::Store(hn::Load(d, taps.slopes[earlier][old] + i) * other, d, taps.slopes[earlier][tap] + i);
      }
    }
  }
  taps.count *= next.count;
}

/// Those of `count` points, from `first` on.
template <class T>
HWY_NOINLINE void find_taps(const Piece& p, int64_t first, int64_t count, Taps<T>& taps) {
  const auto rank = std::ssize(p.sizes);
  alignas(64) T coordinates[3][kPoints];
  if (count < kPoints) std::fill_n(coordinates[0], 3 * kPoints, T{0});
  const T* const points = static_cast<const T*>(p.grid) + first * rank;
  kernels().copy[p.dtype](coordinates, {kPoints, 1}, points, {1, rank}, rank, count);
  Taps<T> next;
  std::int32_t stride = 1;
  for (int64_t axis = 0; axis < rank; stride *= p.sizes[axis++]) {
    Axis<T>(p.sampling, p.sizes[axis]).find(coordinates[axis], stride, axis == 0 ? taps : next);
    if (axis > 0) extend(taps, next, axis, p.grid_gradient != nullptr);
  }
}

}  // namespace plait::cpu::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
