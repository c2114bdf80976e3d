// The transforms of F(2x2, 3x3), with a channel in each lane. Included once for each SIMD target.
#if defined(PLAIT_CONVOLUTION_WINOGRAD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CONVOLUTION_WINOGRAD_INL
#undef PLAIT_CONVOLUTION_WINOGRAD_INL
#else
#define PLAIT_CONVOLUTION_WINOGRAD_INL
#endif

#include "backends/cpu/convolution/staging-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

// Along one dimension, with inputs x and weights w, the four products are
//   (x0 - x2) w0,  (x1 + x2) (w0 + w1 + w2) / 2,  (x2 - x1) (w0 - w1 + w2) / 2  and  (x1 - x3) w2,
// and the two outputs are p0 + p1 + p2 and p1 - p2 - p3. Neither takes in an input from outside its own window.

struct Four {
  // GCC would compile an implicit constructor for the baseline target, where a vector's own cannot be inlined.
  HWY_INLINE Four() {}
  HWY_INLINE Four(Vector a, Vector b, Vector c, Vector d) : at{a, b, c, d} {}

  Vector at[4];
};

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }

HWY_INLINE Four of_weights(Vector w0, Vector w1, Vector w2) {
  const Vector half = hn::Set(Floats(), 0.5F);
  const Vector outer = hn::Mul(hn::Add(w0, w2), half);
  return {w0, hn::MulAdd(w1, half, outer), hn::NegMulAdd(w1, half, outer), w2};
}

HWY_INLINE Four of_inputs(Vector x0, Vector x1, Vector x2, Vector x3) {
  return {hn::Sub(x0, x2), hn::Add(x1, x2), hn::Sub(x2, x1), hn::Sub(x1, x3)};
}

HWY_INLINE Vector first_output(const Four& p) { return hn::Add(hn::Add(p.at[0], p.at[1]), p.at[2]); }
HWY_INLINE Vector second_output(const Four& p) { return hn::Sub(hn::Sub(p.at[1], p.at[2]), p.at[3]); }

/// Stores a row of four points, and returns the place of the next.
HWY_INLINE float* store_points(const Four& points, float* to, int64_t step) {
  PLAIT_UNROLLED
  for (int j = 0; j < 4; ++j, to += step) hn::StoreU(points.at[j], Floats(), to);
  return to;
}

/// Zero times anything finite is zero, so `flaws` turns NaN if one of the first `count` lanes is not.
HWY_INLINE Vector with_flaws_of(Vector values, int64_t count, Vector flaws) {
  return hn::MulAdd(hn::IfThenElseZero(first_lanes(count), values), hn::Zero(Floats()), flaws);
}

inline void survey_filters(const Filters& filters, float stray_ratio, Spreads& spreads, RowSurvey* rows) {
  // Normal taps have a ratio of about 14.
  constexpr float kUnevenRatio = 128;
  const Floats d;
  const auto [data, row, count, channels] = filters;
  for (int64_t k = 0; k < count; ++k) {
    Vector excess = hn::Zero(d);
    auto strays = first_lanes(0);
    for (int64_t c = 0; c < channels; c += kWidth) {
      const float* const from = data + 9 * k * row + c;
      Vector least = hn::Abs(load(from));
      Vector greatest = least;
      PLAIT_UNROLLED
      for (int tap = 1; tap < 9; ++tap) {
        const Vector size = hn::Abs(load(from + tap * row));
        least = hn::Min(least, size);
        greatest = hn::Max(greatest, size);
      }
      least = hn::IfThenElseZero(first_lanes(channels - c), least);
      greatest = hn::IfThenElseZero(first_lanes(channels - c), greatest);
      strays = hn::Or(strays, hn::Gt(greatest, hn::Mul(least, hn::Set(d, stray_ratio))));
      excess = hn::Add(excess, hn::NegMulAdd(least, hn::Set(d, kUnevenRatio), greatest));
      hn::StoreU(hn::Add(least, load(spreads.least + c)), d, spreads.least + c);
      hn::StoreU(hn::Add(greatest, load(spreads.greatest + c)), d, spreads.greatest + c);
      hn::StoreU(hn::MulAdd(least, greatest, load(spreads.weighted_least + c)), d, spreads.weighted_least + c);
      hn::StoreU(hn::MulAdd(greatest, greatest, load(spreads.weighted_greatest + c)), d, spreads.weighted_greatest + c);
    }
    rows[k] = {!hn::AllFalse(d, strays), hn::GetLane(hn::SumOfLanes(d, excess)) > 0};
  }
}

inline void transform_filters(const Filters& filters, Points<float> to) {
  const auto [data, row, count, channels] = filters;
  for (int64_t k = 0; k < count; ++k) {
    for (int64_t c = 0; c < channels; c += kWidth) {
      const float* const from = data + 9 * k * row + c;
      Four columns[3];
      PLAIT_UNROLLED
      for (int j = 0; j < 3; ++j)
        columns[j] = of_weights(load(from + j * row), load(from + (3 + j) * row), load(from + (6 + j) * row));
      float* target = to.data + k * to.row + c;
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i)
        target = store_points(of_weights(columns[0].at[i], columns[1].at[i], columns[2].at[i]), target, to.step);
    }
  }
}

/// `pixel(i)` gives each of the 4x4 inputs, in row-major order.
template <class F>
HWY_INLINE void transform_tile(const F& pixel, float* to, int64_t step) {
  Four rows[4];
  PLAIT_UNROLLED
  for (int i = 0; i < 4; ++i) rows[i] = of_inputs(pixel(4 * i), pixel(4 * i + 1), pixel(4 * i + 2), pixel(4 * i + 3));
  PLAIT_UNROLLED
  for (int j = 0; j < 4; ++j, to += step)
    store_points(of_inputs(rows[0].at[j], rows[1].at[j], rows[2].at[j], rows[3].at[j]), to, 4 * step);
}

inline void transform_tiles(Tiles tiles, const float* pixels, Points<float> to) {
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const std::int32_t* const at = tiles.places + 16 * tile;
    for (int64_t c = 0; c < tiles.channels; c += kWidth)
      transform_tile([&](int i) HWY_ATTR { return load(pixels + c + at[i]); }, to.data + tile * to.row + c, to.step);
  }
}

/// The 2x2 outputs, in row-major order, of 16 products that are `step` apart.
HWY_INLINE Four outputs_of(const float* products, int64_t step) {
  Four left;
  Four right;
  PLAIT_UNROLLED
  for (int i = 0; i < 4; ++i) {
    Four row;
    PLAIT_UNROLLED
    for (int j = 0; j < 4; ++j, products += step) row.at[j] = load(products);
    left.at[i] = first_output(row);
    right.at[i] = second_output(row);
  }
  return {first_output(left), first_output(right), second_output(left), second_output(right)};
}

inline bool transform_products(Tiles tiles, Points<const float> from, const float* biases, float* pixels) {
  const Floats d;
  Vector flaws = hn::Zero(d);
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    for (int64_t c = 0; c < tiles.channels; c += kWidth) {
      const Four y = outputs_of(from.data + tile * from.row + c, from.step);
      const Vector bias = load(biases + c);
      float* targets[4];
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i) targets[i] = pixels + c + tiles.places[4 * tile + i];
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i) hn::StoreU(hn::Add(y.at[i], bias), d, targets[i]);
      flaws = with_flaws_of(hn::Add(hn::Add(y.at[0], y.at[1]), hn::Add(y.at[2], y.at[3])), tiles.channels - c, flaws);
    }
  }
  return hn::AllFalse(d, hn::IsNaN(flaws));
}

HWY_INLINE Four of_outputs(Vector y0, Vector y1) { return {y0, hn::Add(y0, y1), hn::Sub(y0, y1), hn::Neg(y1)}; }

inline void transform_outputs(Tiles tiles, const float* pixels, Points<float> to) {
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const std::int32_t* const at = tiles.places + 4 * tile;
    for (int64_t c = 0; c < tiles.channels; c += kWidth) {
      const float* const y = pixels + c;
      const Four left = of_outputs(load(y + at[0]), load(y + at[2]));
      const Four right = of_outputs(load(y + at[1]), load(y + at[3]));
      float* target = to.data + tile * to.row + c;
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i) target = store_points(of_outputs(left.at[i], right.at[i]), target, to.step);
    }
  }
}

HWY_INLINE void to_weights(Vector p0, Vector p1, Vector p2, Vector p3, Vector (&weights)[3]) {
  const Vector half = hn::Set(Floats(), 0.5F);
  const Vector inner = hn::Add(p1, p2);
  weights[0] = hn::MulAdd(inner, half, p0);
  weights[1] = hn::Mul(hn::Sub(p1, p2), half);
  weights[2] = hn::MulAdd(inner, half, p3);
}

inline bool restore_filters(Points<const float> from, const Filters& filters) {
  const Floats d;
  const auto [data, row, count, channels] = filters;
  Vector flaws = hn::Zero(d);
  for (int64_t k = 0; k < count; ++k) {
    for (int64_t c = 0; c < channels; c += kWidth) {
      const float* p = from.data + k * from.row + c;
      Vector rows[4][3];
      PLAIT_UNROLLED
      for (int i = 0; i < 4; ++i, p += 4 * from.step)
        to_weights(load(p), load(p + from.step), load(p + 2 * from.step), load(p + 3 * from.step), rows[i]);
      PLAIT_UNROLLED
      for (int j = 0; j < 3; ++j) {
        Vector w[3];
        to_weights(rows[0][j], rows[1][j], rows[2][j], rows[3][j], w);
        PLAIT_UNROLLED
        for (int i = 0; i < 3; ++i) hn::StoreU(w[i], d, data + (9 * k + 3 * i + j) * row + c);
        flaws = with_flaws_of(hn::Add(hn::Add(w[0], w[1]), w[2]), channels - c, flaws);
      }
    }
  }
  return hn::AllFalse(d, hn::IsNaN(flaws));
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
