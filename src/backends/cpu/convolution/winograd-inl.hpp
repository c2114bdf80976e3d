// The transforms of F(2x2, 3x3), with a filter or a tile in each lane. Included once for each SIMD target.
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
  Vector at[4];
};

HWY_INLINE Four of_weights(Vector w0, Vector w1, Vector w2) {
  const Vector half = hn::Set(Floats(), 0.5F);
  const Vector outer = hn::Mul(hn::Add(w0, w2), half);
  return {{w0, hn::MulAdd(w1, half, outer), hn::NegMulAdd(w1, half, outer), w2}};
}

HWY_INLINE Four of_inputs(Vector x0, Vector x1, Vector x2, Vector x3) {
  return {{hn::Sub(x0, x2), hn::Add(x1, x2), hn::Sub(x2, x1), hn::Sub(x1, x3)}};
}

HWY_INLINE Vector first_output(const Four& p) { return hn::Add(hn::Add(p.at[0], p.at[1]), p.at[2]); }
HWY_INLINE Vector second_output(const Four& p) { return hn::Sub(hn::Sub(p.at[1], p.at[2]), p.at[3]); }

/// Stores a row of four points, and returns the place of the next.
HWY_INLINE float* store_points(const Four& points, float* to, int64_t step) {
  PLAIT_UNROLLED
  for (int j = 0; j < 4; ++j, to += step) hn::StoreU(points.at[j], Floats(), to);
  return to;
}

inline void transform_filters(const float* filters, int64_t count, Points<float> to) {
  const Floats d;
  HWY_ALIGN float padded[9 * kWidth];
  for (int64_t first = 0; first < count; first += kWidth) {
    const float* from = filters + 9 * first;
    if (count - first < kWidth) {
      std::fill(std::copy(from, filters + 9 * count, padded), std::end(padded), 0.F);
      from = padded;
    }
    // Taking every third weight, twice over, puts a filter in each lane.
    HWY_ALIGN float by_column[3][3 * kWidth];
    Vector a;
    Vector b;
    Vector c;
    PLAIT_UNROLLED
    for (int64_t part = 0; part < 3 * kWidth; part += kWidth) {
      hn::LoadInterleaved3(d, from + 3 * part, a, b, c);
      hn::Store(a, d, by_column[0] + part);
      hn::Store(b, d, by_column[1] + part);
      hn::Store(c, d, by_column[2] + part);
    }
    Four columns[3];
    PLAIT_UNROLLED
    for (int j = 0; j < 3; ++j) {
      hn::LoadInterleaved3(d, by_column[j], a, b, c);
      columns[j] = of_weights(a, b, c);
    }
    float* target = to.data + first;
    PLAIT_UNROLLED
    for (int i = 0; i < 4; ++i)
      target = store_points(of_weights(columns[0].at[i], columns[1].at[i], columns[2].at[i]), target, to.step);
  }
}

inline void transform_tiles(const Phases& phases, std::span<const Piece> pieces, const float* staged, int64_t channels,
                            Points<float> to) {
  const Floats d;
  const int64_t odd_columns = phases.start(0, 1);
  const int64_t odd_rows = phases.start(1, 0);
  const int64_t pitch = phases.pitch;
  const auto row_at = [&](const float* x) HWY_ATTR {
    return of_inputs(hn::LoadU(d, x), hn::LoadU(d, x + odd_columns), hn::LoadU(d, x + 1),
                     hn::LoadU(d, x + odd_columns + 1));
  };
  for (int64_t channel = 0; channel < channels; ++channel, staged += phases.size, to.data += to.row) {
    for (const Piece& piece : pieces) {
      const float* const x = staged + piece.staged;
      const Four rows[4] = {row_at(x), row_at(x + odd_rows), row_at(x + pitch), row_at(x + odd_rows + pitch)};
      float* target = to.data + piece.matrix;
      PLAIT_UNROLLED
      for (int j = 0; j < 4; ++j, target += to.step)
        store_points(of_inputs(rows[0].at[j], rows[1].at[j], rows[2].at[j], rows[3].at[j]), target, 4 * to.step);
    }
  }
}

inline bool transform_products(Points<const float> from, int64_t count, float* upper, float* lower) {
  const Floats d;
  Vector flaws = hn::Zero(d);
  for (int64_t first = 0; first < count; first += kWidth) {
    Four left;
    Four right;
    const float* source = from.data + first;
    PLAIT_UNROLLED
    for (int i = 0; i < 4; ++i) {
      Four row;
      PLAIT_UNROLLED
      for (int j = 0; j < 4; ++j, source += from.step) row.at[j] = hn::LoadU(d, source);
      left.at[i] = first_output(row);
      right.at[i] = second_output(row);
    }
    const Four y{{first_output(left), first_output(right), second_output(left), second_output(right)}};
    hn::StoreInterleaved2(y.at[0], y.at[1], d, upper + 2 * first);
    hn::StoreInterleaved2(y.at[2], y.at[3], d, lower + 2 * first);
    const Vector sum = hn::Add(hn::Add(y.at[0], y.at[1]), hn::Add(y.at[2], y.at[3]));
    // Zero times anything finite is zero.
    flaws = hn::MulAdd(hn::IfThenElseZero(first_lanes(count - first), sum), hn::Zero(d), flaws);
  }
  return hn::AllFalse(d, hn::IsNaN(flaws));
}

HWY_INLINE Four of_outputs(Vector y0, Vector y1) { return {{y0, hn::Add(y0, y1), hn::Sub(y0, y1), hn::Neg(y1)}}; }

inline void transform_outputs(const Phases& phases, std::span<const Piece> pieces, const float* staged,
                              int64_t channels, Points<float> to) {
  const Floats d;
  const int64_t odd_columns = phases.start(0, 1);
  const int64_t odd_rows = phases.start(1, 0);
  for (int64_t channel = 0; channel < channels; ++channel, staged += phases.size, to.data += to.row) {
    for (const Piece& piece : pieces) {
      const float* const y = staged + piece.staged;
      const Four left = of_outputs(hn::LoadU(d, y), hn::LoadU(d, y + odd_rows));
      const Four right = of_outputs(hn::LoadU(d, y + odd_columns), hn::LoadU(d, y + odd_rows + odd_columns));
      float* target = to.data + piece.matrix;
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

inline bool restore_filters(Points<const float> from, int64_t count, float* filters) {
  const Floats d;
  Vector flaws = hn::Zero(d);
  for (int64_t first = 0; first < count; first += kWidth) {
    const auto point = [&](int p) HWY_ATTR { return hn::LoadU(d, from.data + p * from.step + first); };
    Vector rows[4][3];
    PLAIT_UNROLLED
    for (int i = 0; i < 4; ++i) to_weights(point(4 * i), point(4 * i + 1), point(4 * i + 2), point(4 * i + 3), rows[i]);
    HWY_ALIGN float by_column[3][3 * kWidth];
    PLAIT_UNROLLED
    for (int j = 0; j < 3; ++j) {
      Vector w[3];
      to_weights(rows[0][j], rows[1][j], rows[2][j], rows[3][j], w);
      hn::StoreInterleaved3(w[0], w[1], w[2], d, by_column[j]);
      const Vector sum = hn::Add(hn::Add(w[0], w[1]), w[2]);
      flaws = hn::MulAdd(hn::IfThenElseZero(first_lanes(count - first), sum), hn::Zero(d), flaws);
    }
    HWY_ALIGN float padded[9 * kWidth];
    float* const to = count - first < kWidth ? padded : filters + 9 * first;
    PLAIT_UNROLLED
    for (int64_t part = 0; part < 3 * kWidth; part += kWidth)
      hn::StoreInterleaved3(hn::Load(d, by_column[0] + part), hn::Load(d, by_column[1] + part),
                            hn::Load(d, by_column[2] + part), d, to + 3 * part);
    if (to == padded) std::copy_n(padded, 9 * (count - first), filters + 9 * first);
  }
  return hn::AllFalse(d, hn::IsNaN(flaws));
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
