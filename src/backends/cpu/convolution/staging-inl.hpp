// Copies between tensors, staged planes and matrices of patches. Included once for each SIMD target.
#if defined(PLAIT_CONVOLUTION_STAGING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_CONVOLUTION_STAGING_INL
#undef PLAIT_CONVOLUTION_STAGING_INL
#else
#define PLAIT_CONVOLUTION_STAGING_INL
#endif

#include <algorithm>

#include <hwy/highway.h>

#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::conv::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kWidth = cpu::HWY_NAMESPACE::kLanes<float>;

/// `count` elements, `step` apart, in the first lanes. The others hold anything, and nothing is read from `end` on.
HWY_INLINE Vector load_some(const float* from, int64_t step, int64_t count, const float* end) {
  const Floats d;
  if (step == 1 && end - from >= kWidth) return hn::LoadU(d, from);
  if (step == 2 && end - from >= 2 * kWidth) {
    Vector even;
    Vector odd;
    hn::LoadInterleaved2(d, from, even, odd);
    return even;
  }
  HWY_ALIGN float lanes[kWidth] = {};
  PLAIT_ROLLED
  for (int64_t i = 0; i < std::min(count, kWidth); ++i) lanes[i] = from[i * step];
  return hn::Load(d, lanes);
}

/// Stores as much of `v` as lies before `end`.
template <class D, class T>
HWY_INLINE void store_some(hn::Vec<D> v, D d, T* to, const T* end) {
  if (HWY_LIKELY(end - to >= kWidth)) return hn::StoreU(v, d, to);
  HWY_ALIGN T lanes[kWidth];
  hn::Store(v, d, lanes);
  std::copy_n(lanes, end - to, to);
}

HWY_INLINE hn::Mask<Floats> first_lanes(int64_t count) { return hn::FirstN(Floats(), std::min(count, kWidth)); }

/// The places of a phase that lie in the input, and where the first of them is there.
struct Inside {
  Inside(const PhasedSlide& slide, int64_t remainder) {
    // A division is slower than copying a short row.
    const auto places_before = [&](int64_t place) {
      const int64_t gap = std::max<int64_t>(place + slide.padding - remainder, 0);
      return std::min(slide.stride == 1 ? gap : divide_up(gap, slide.stride), slide.length);
    };
    first = places_before(0);
    count = places_before(slide.input) - first;
    source = remainder + first * slide.stride - slide.padding;
  }

  int64_t first;
  int64_t count;
  int64_t source;
};

/// Rows are written in order, so the padding that overruns one is either in place or about to be replaced.
template <int kStep>
HWY_INLINE void stage_phase(const Phases& phases, Inside rows, Inside columns, const float* from, const float* end,
                            float fill, float* to) {
  const Floats d;
  const int64_t step = kStep != 0 ? kStep : phases.columns.stride;
  const int64_t last = (columns.count - 1) / kWidth * kWidth;
  const auto is_inside = first_lanes(columns.count - last);
  const int64_t pitch = phases.pitch;
  const int64_t row_step = phases.rows.stride * phases.columns.input;
  for (int64_t i = 0; i < rows.count; ++i) {
    const float* const source = from + i * row_step;
    float* const target = to + i * pitch;
    for (int64_t j = 0; j < last; j += kWidth)
      hn::StoreU(load_some(source + j * step, step, kWidth, end), d, target + j);
    const Vector rest = load_some(source + last * step, step, columns.count - last, end);
    hn::StoreU(hn::IfThenElse(is_inside, rest, hn::Set(d, fill)), d, target + last);
  }
}

inline void stage(const Phases& phases, const float* plane, const float* end, float fill, float* staged) {
  for (int64_t p = 0; p < std::ssize(phases.rows.remainders); ++p) {
    const Inside rows(phases.rows, phases.rows.remainders[p]);
    for (int64_t q = 0; q < std::ssize(phases.columns.remainders); ++q) {
      const Inside columns(phases.columns, phases.columns.remainders[q]);
      if (rows.count == 0 || columns.count == 0) continue;
      const float* const from = plane + rows.source * phases.columns.input + columns.source;
      float* const to = staged + phases.start(p, q) + rows.first * phases.pitch + columns.first;
      switch (phases.columns.stride) {
        case 1: stage_phase<1>(phases, rows, columns, from, end, fill, to); break;
        case 2: stage_phase<2>(phases, rows, columns, from, end, fill, to); break;
        default: stage_phase<0>(phases, rows, columns, from, end, fill, to);
      }
    }
  }
}

/// `from` is the row in the first phase of columns. Overruns the row, up to `end`.
HWY_INLINE void unstage_row(const Phases& phases, const float* from, float bias, float* row, const float* end) {
  const Floats d;
  const PhasedSlide& columns = phases.columns;
  const int64_t width = columns.input;
  const int64_t padding = columns.padding;
  const Vector biases = hn::Set(d, bias);
  if (columns.stride == 1) {
    for (int64_t j = 0; j < width; j += kWidth)
      store_some(hn::Add(hn::LoadU(d, from + padding + j), biases), d, row + j, end);
  } else if (columns.stride == 2) {
    const float* const even = from + phases.start(0, padding % 2) + padding / 2;
    const float* const odd = from + phases.start(0, 1 - padding % 2) + (padding + 1) / 2;
    int64_t j = 0;
    for (; j < width && end - (row + j) >= 2 * kWidth; j += 2 * kWidth)
      hn::StoreInterleaved2(hn::Add(hn::LoadU(d, even + j / 2), biases), hn::Add(hn::LoadU(d, odd + j / 2), biases), d,
                            row + j);
    for (; j < width; ++j) row[j] = (j % 2 == 0 ? even : odd)[j / 2] + bias;
  } else {
    std::fill_n(row, width, bias);
    for (int64_t q = 0; q < std::ssize(columns.remainders); ++q) {
      const Inside inside(columns, columns.remainders[q]);
      const float* const phase = from + phases.start(0, q) + inside.first;
      for (int64_t j = 0; j < inside.count; ++j) row[inside.source + j * columns.stride] += phase[j];
    }
  }
}

inline void unstage(const Phases& phases, const float* staged, float bias, float* plane) {
  const PhasedSlide& rows = phases.rows;
  const int64_t width = phases.columns.input;
  const int64_t count = std::ssize(rows.remainders);
  int64_t place = rows.padding / rows.stride;
  int64_t remainder = rows.padding % rows.stride;
  for (int64_t i = 0; i < rows.input; ++i) {
    const int64_t phase = count == rows.stride ? remainder : rows.phase_of(remainder);
    if (phase == count) {
      std::fill_n(plane + i * width, width, bias);
    } else {
      unstage_row(phases, staged + phases.start(phase, 0) + place * phases.pitch, bias, plane + i * width,
                  plane + rows.input * width);
    }
    if (++remainder < rows.stride) continue;
    remainder = 0;
    ++place;
  }
}

template <class D>
HWY_INLINE void add_bias_by(D d, const float* from, float bias, int64_t count, float* to) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  if constexpr (kStep > 1) {
    if (count < kStep) return add_bias_by(hn::Half<D>(), from, bias, count, to);
  }
  // The last vector may overlap the one before it, so it is read first.
  const auto biases = hn::Set(d, bias);
  const auto last = hn::Add(hn::LoadU(d, from + count - kStep), biases);
  for (int64_t i = 0; i < count - kStep; i += kStep) hn::StoreU(hn::Add(hn::LoadU(d, from + i), biases), d, to + i);
  hn::StoreU(last, d, to + count - kStep);
}

inline void add_bias(const float* from, float bias, int64_t count, float* to) {
  add_bias_by(Floats(), from, bias, count, to);
}

inline void read_patches(const Patches& patches, const float* staged, float* matrix) {
  const Floats d;
  const Phases& phases = *patches.phases;
  const int64_t taps = std::ssize(phases.taps);
  const std::span<const Piece> pieces = patches.pieces;
  const float* plane = staged + patches.first_row / taps * phases.size;
  int64_t tap = patches.first_row % taps;
  for (int64_t row = 0; row < patches.rows; ++row, matrix += patches.row_step) {
    const float* const from = plane + phases.taps[tap];
#pragma GCC unroll 4
    for (const Piece& piece : pieces) hn::StoreU(hn::LoadU(d, from + piece.staged), d, matrix + piece.matrix);
    if (++tap < taps) continue;
    tap = 0;
    plane += phases.size;
  }
}

inline void add_patches(const Patches& patches, const float* matrix, float* staged) {
  const Floats d;
  const Phases& phases = *patches.phases;
  const int64_t taps = std::ssize(phases.taps);
  const std::span<const Piece> pieces = patches.pieces;
  // The taps of one channel overlap, so they are kept apart in time.
  for (int64_t tap = 0; tap < taps; ++tap) {
    float* to = staged + phases.taps[tap];
    for (int64_t row = tap; row < patches.rows; row += taps, to += phases.size) {
      const float* const from = matrix + row * patches.row_step;
      for (const Piece& piece : pieces) {
        Vector terms = hn::LoadU(d, from + piece.matrix);
        if (piece.count < kWidth) terms = hn::IfThenElseZero(first_lanes(piece.count), terms);
        float* const target = to + piece.staged;
        hn::StoreU(hn::Add(hn::LoadU(d, target), terms), d, target);
      }
    }
  }
}

}  // namespace plait::cpu::conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
