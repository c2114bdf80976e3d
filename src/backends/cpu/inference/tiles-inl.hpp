// Tiles of registers with a channel in each lane, and their epilogues. Included once for each SIMD target.
#if defined(PLAIT_INFERENCE_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_INFERENCE_TILES_INL
#undef PLAIT_INFERENCE_TILES_INL
#else
#define PLAIT_INFERENCE_TILES_INL
#endif

#include <algorithm>

#include <hwy/highway.h>

#include "backends/cpu/inference/kernels.hpp"
#include "backends/cpu/matmul/tiles-inl.hpp"
#include "core/rounding.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::inference::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr int64_t kWidth = cpu::HWY_NAMESPACE::kLanes<float>;
constexpr int kMostVectors = gemm::HWY_NAMESPACE::kTileVectors;

/// A row of a panel that is one cache line needs only half the prefetches, and has too little work for a turn of a
/// loop.
constexpr int kTermsInTurn = kMostVectors * kWidth <= kMostLanes ? 2 : 1;

/// What padding reads.
alignas(64) inline constexpr float kZeros[kDepth] = {};

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }

/// Hides where a pointer or an index came from. GCC would otherwise work out every address of a tile ahead, and spill
/// them all.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// From the first column of a panel to that of vector `v` of V.
template <int V>
HWY_INLINE int64_t column_of(int v, int64_t last) {
  return v == 0 ? 0 : v == V - 1 ? last : v * kWidth;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names that it declares
#define PLAIT_FOR_TILE(r, v) \
  PLAIT_UNROLLED             \
  for (int r = 0; r < R; ++r) PLAIT_UNROLLED for (int v = 0; v < V; ++v)
// NOLINTEND(bugprone-macro-parentheses)

/// Adds to a tile, or multiplies it by, its part of `matrix`. `place(r)` is where row `r` starts.
template <bool kAdds, int R, int V, class Place>
HWY_INLINE void combine_with(Vector (&sums)[R][V], const float* matrix, int64_t last, const Place& place) {
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) {
    const float* const row = opaque(matrix + place(r));
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) {
      const Vector other = load(row + column_of<V>(v, last));
      sums[r][v] = kAdds ? hn::Add(sums[r][v], other) : hn::Mul(sums[r][v], other);
    }
  }
}

/// Takes a tile through `links` and stores it. Of rows that have one place, the first is stored last.
template <int R, int V, class Place>
HWY_INLINE void finish(Vector (&sums)[R][V], std::span<const Link> links, int64_t first, int64_t last,
                       const Place& place, float* y) {
  using Kind = Link::Kind;
  const Floats d;
  for (const Link& link : links) {
    if (link.kind < Kind::minimum) {
      Vector row[V];
      if (link.operand != nullptr) {
        const float* const from = opaque(link.operand + first);
        PLAIT_UNROLLED
        for (int v = 0; v < V; ++v) row[v] = load(from + column_of<V>(v, last));
      } else {
        PLAIT_UNROLLED
        for (int v = 0; v < V; ++v) row[v] = hn::Set(d, link.splat);
      }
      if (link.kind == Kind::add) {
        PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Add(sums[r][v], row[v]);
      } else if (link.kind == Kind::sub) {
        PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Sub(sums[r][v], row[v]);
      } else {
        PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Mul(sums[r][v], row[v]);
      }
    } else if (link.kind == Kind::maximum) {
      const Vector bound = hn::Set(d, link.splat);
      PLAIT_FOR_TILE(r, v) sums[r][v] = hn::IfThenElse(hn::Le(sums[r][v], bound), bound, sums[r][v]);
    } else if (link.kind == Kind::minimum) {
      const Vector bound = hn::Set(d, link.splat);
      // x86's instruction keeps its second operand if that is NaN, but also if both are zeros.
      if (HWY_ARCH_X86 && link.splat != 0) {
        PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Min(bound, sums[r][v]);
      } else {
        PLAIT_FOR_TILE(r, v) sums[r][v] = hn::IfThenElse(hn::Ge(sums[r][v], bound), bound, sums[r][v]);
      }
    } else if (link.kind <= Kind::gate) {
      HWY_ALIGN float given[R][V][kWidth], found[R][V][kWidth];
      PLAIT_FOR_TILE(r, v) hn::Store(sums[r][v], d, given[r][v]);
      link.function(found, given, given, R * V * kWidth);
      PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Load(d, found[r][v]);
      if (link.kind == Kind::gate) PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Mul(hn::Load(d, given[r][v]), sums[r][v]);
    } else if (link.kind == Kind::add_matrix) {
      combine_with<true>(sums, link.operand + first, last, place);
    } else {
      combine_with<false>(sums, link.operand + first, last, place);
    }
  }
  PLAIT_UNROLLED
  for (int r = R - 1; r >= 0; --r) {
    float* const row = opaque(y + first + place(r));
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) hn::StoreU(sums[r][v], d, row + column_of<V>(v, last));
  }
}

/// Asks for the lines that a tile will end on, so that they arrive while it multiplies.
template <int R, int V>
HWY_INLINE void prefetch_tile(const Row* rows, const float* matrix) {
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) {
    const float* const row = opaque(matrix + rows[r].place);
    PLAIT_UNROLLED
    for (int64_t column = 0; column < V * kWidth; column += kMostLanes) __builtin_prefetch(row + column);
  }
}

HWY_INLINE const float* matrix_among(std::span<const Link> links) {
  for (const Link& link : links)
    if (link.kind >= Link::Kind::add_matrix) return link.operand;
  return nullptr;
}

/// Walks the next sweep's weights in two streams, a little for each term, so that memory is never idle.
struct Lookahead {
  HWY_INLINE explicit Lookahead(const Sweep& s)
      : at(reinterpret_cast<std::uintptr_t>(s.next)),
        gap(s.next_bytes / 2),
        step(std::min<int64_t>(divide_up(gap, divide_up(s.count, kTileRows) * s.segments * s.length), 64)) {}

  HWY_INLINE void advance(int terms = 1) {
    __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);        // NOLINT(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(at + gap), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    at += terms * step;
  }

  std::uintptr_t at, gap, step;
};

template <int R, int V>
HWY_INLINE void add_outer_product(Vector (&sums)[R][V], const float* (&inputs)[R], int64_t k, const float* weights) {
  Vector row[V];
  PLAIT_UNROLLED
  for (int v = 0; v < V; ++v) row[v] = hn::Load(Floats(), weights + v * kWidth);
  PLAIT_FOR_TILE(r, v) sums[r][v] = hn::MulAdd(hn::Set(Floats(), inputs[r][k]), row[v], sums[r][v]);
}

/// Where the rows of a tile read a segment. Away from padding only the index moves from one to the next.
template <int R>
struct Inputs {
  HWY_INLINE Inputs(const float* x, const Row* rows) {
    std::uint64_t present = kAllPresent;
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r) {
      present &= rows[r].present;
      // Beside padding this may lie outside the image, and is then replaced.
      starts[r] = reinterpret_cast<const float*>(  // NOLINT(performance-no-int-to-ptr)
          reinterpret_cast<std::uintptr_t>(x) + rows[r].start * sizeof(float));
    }
    meets_padding = present != kAllPresent;
  }

  /// Returns the index, from each of `starts`, of the segment's first float.
  HWY_INLINE int64_t turn_to(int64_t segment, const float* x, const int64_t* offsets, const Row* rows) {
    if (HWY_LIKELY(!meets_padding)) return offsets[segment];
    rows = opaque(rows);
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r)
      starts[r] = (rows[r].present >> (segment & 63) & 1) != 0 ? x + (rows[r].start + offsets[segment]) : kZeros;
    return 0;
  }

  const float* starts[R];
  bool meets_padding;
};

/// Each sum is one chain of multiply-adds in the order of its terms, whatever tile it falls in.
template <int R, int V>
HWY_NOINLINE void dense_tile(const Sweep& s, const Row* rows, const float* matrix, Lookahead& lookahead) {
  prefetch_tile<R, V>(rows, s.sums + s.panel.first);
  if (matrix != nullptr) prefetch_tile<R, V>(rows, matrix + s.panel.first);
  Vector sums[R][V];
  PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Zero(Floats());
  Inputs<R> inputs(s.x, opaque(rows));
  const float* weights = s.weights;
  int64_t segment = s.first_segment;
  do {
    const Sweep& again = *opaque(&s);
    int64_t k = inputs.turn_to(segment, again.x, again.offsets, rows);
    const int64_t end = k + again.length;
    if (opaque(&lookahead)->step == 0) {
      do {
        add_outer_product(sums, inputs.starts, k, weights);
        weights = opaque(weights + V * kWidth);
      } while (++k != end);
    } else {
      Lookahead ahead = lookahead;
      if constexpr (kTermsInTurn > 1) {
        for (; k + kTermsInTurn < end; k += kTermsInTurn) {
          ahead.advance(kTermsInTurn);
          PLAIT_UNROLLED
          for (int i = 0; i < kTermsInTurn; ++i)
            add_outer_product(sums, inputs.starts, k + i, weights + i * V * kWidth);
          weights = opaque(weights + kTermsInTurn * V * kWidth);
        }
      }
      do {
        ahead.advance();
        add_outer_product(sums, inputs.starts, k, weights);
        weights = opaque(weights + V * kWidth);
      } while (++k != end);
      lookahead.at = ahead.at;
    }
  } while (++segment < s.first_segment + s.segments);
  const int64_t first = s.panel.first, last = s.panel.last - first;
  const auto place = [rows = opaque(rows)](int r) { return rows[r].place; };
  if (s.accumulates) combine_with<true>(sums, s.sums + first, last, place);
  finish(sums, s.links, first, last, place, s.sums);
}

template <int V>
void sweep_dense(const Sweep& s) {
  constexpr int kShortRows = 4;
  const float* const matrix = matrix_among(s.links);
  Lookahead ahead(s);
  const Row* rows = s.rows;
  int64_t left = s.count;
  // Tiles of the two heights leave at most one row to be done twice.
  for (; left > kShortRows && (left <= kTileRows || left > 2 * kShortRows); left -= kTileRows, rows += kTileRows)
    dense_tile<kTileRows, V>(s, rows, matrix, ahead);
  for (; left > 0; left -= kShortRows, rows += kShortRows) dense_tile<kShortRows, V>(s, rows, matrix, ahead);
}

template <int R, int V>
HWY_NOINLINE void depthwise_tile(const Sweep& s, const Row* rows) {
  const int64_t first = s.panel.first, last = s.panel.last - first;
  prefetch_tile<R, V>(rows, s.sums + first);
  Vector sums[R][V];
  PLAIT_FOR_TILE(r, v) sums[r][v] = hn::Zero(Floats());
  Inputs<R> inputs(s.x + first, opaque(rows));
  const float* weights = s.weights;
  int64_t tap = 0;
  do {
    const int64_t at = inputs.turn_to(tap, s.x + first, s.offsets, rows);
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) {
      const Vector filter = hn::Load(Floats(), weights + v * kWidth);
      const int64_t index = opaque(at + column_of<V>(v, last));
      PLAIT_UNROLLED
      for (int r = 0; r < R; ++r) sums[r][v] = hn::MulAdd(load(inputs.starts[r] + index), filter, sums[r][v]);
    }
    weights += V * kWidth;
  } while (++tap < s.segments);
  finish(
      sums, s.links, first, last, [rows = opaque(rows)](int r) { return rows[r].place; }, s.sums);
}

template <int V>
void sweep_depthwise(const Sweep& s) {
  for (int64_t row = 0; row < s.count; row += kTileRows) depthwise_tile<kTileRows, V>(s, s.rows + row);
}

inline void interleave_three(const float* from, int64_t plane, int64_t count, float* to) {
  int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth)
    hn::StoreInterleaved3(load(from + i), load(from + plane + i), load(from + 2 * plane + i), Floats(), to + 3 * i);
  for (; i < count; ++i)
    for (int c = 0; c < 3; ++c) to[3 * i + c] = from[c * plane + i];
}

}  // namespace plait::cpu::inference::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
