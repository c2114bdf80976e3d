// Products that are vectorised along n, a tile of registers at a time. Included once for each SIMD target.
#if defined(PLAIT_MATMUL_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_TILES_INL
#undef PLAIT_MATMUL_TILES_INL
#else
#define PLAIT_MATMUL_TILES_INL
#endif

#include <algorithm>
#include <type_traits>
#include <utility>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
constexpr int kLanesOf = hn::MaxLanes(D());
using cpu::HWY_NAMESPACE::kLanes;

// A tile of 6 rows by 2 vectors has 12 accumulators; with 2 for b and 1 for a, that fits 16 registers. AVX-512 and NEON
// have 32, which hold 6 by 4. The scalar target needs 4 for its panel to be a whole number of dot-product tiles.
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_SCALAR ? 4 : 2;
template <class T>
constexpr int kPanel = kLanesOf<hn::ScalableTag<T>>* kTileVectors;

// Integer products are bound by their slow multiplication, so taller tiles would only lengthen the build. The
// scalar target has registers for 3 by 4.
template <class T>
constexpr int kRows = std::is_integral_v<T>      ? 2
                      : HWY_TARGET == HWY_SCALAR ? 3
                                                 : kTileRows;

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return hn::Add(hn::Mul(a, b), sum);
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

/// One step of k. The last vector of `b` starts at column `last`.
template <int R, int V, class D, class T>
HWY_INLINE void add_outer_product(D d, const T* a, int64_t a_row, const T* b, int64_t last, hn::Vec<D> (&sums)[R][V]) {
  hn::Vec<D> b_vectors[V];
  PLAIT_UNROLLED
  for (int v = 0; v < V; ++v) b_vectors[v] = hn::LoadU(d, b + (v == V - 1 ? last : v * kLanesOf<D>));
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) {
    const auto a_value = hn::Set(d, a[r * a_row]);
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) sums[r][v] = multiply_add(a_value, b_vectors[v], sums[r][v]);
  }
}

/// Computes R rows by `width` columns, in V vectors of N lanes. The last vector ends at `width`, overlapping the one
/// before it if need be, so that ragged edges need neither masks nor padding.
template <class T, int R, int V, int N>
void multiply_tile(const Block<T>& block, const T* a, const T* b, T* c, int64_t width, const T* bias) {
  const hn::CappedTag<T, N> d;
  const int64_t last = V == 1 ? 0 : width - N;
  const auto column = [=](int v) { return v == V - 1 ? last : v * N; };
  const int64_t a_row = block.a.row, a_col = block.a.col, b_row = block.b.row;
  hn::Vec<decltype(d)> sums[R][V];
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) {
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) sums[r][v] = hn::Zero(d);
  }

  const int64_t k = block.k;
  if constexpr (HWY_NATIVE_FMA && R == kTileRows && V == kTileVectors && N == kLanes<T>) {
    // Worth 5%, and the code only for the usual tile. Unrolled by hand, GCC would give each step its own addresses
    // and run out of registers.
#pragma GCC unroll 4
    for (int64_t p = 0; p < k; ++p, a += a_col, b += b_row) add_outer_product(d, a, a_row, b, last, sums);
  } else {
    for (int64_t p = 0; p < k; ++p, a += a_col, b += b_row) add_outer_product(d, a, a_row, b, last, sums);
  }

  const int64_t c_row = block.c_row;
  // Every load comes before any store, because vectors may overlap.
  if (block.accumulate) {
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r) {
      PLAIT_UNROLLED
      for (int v = 0; v < V; ++v) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, c + r * c_row + column(v)));
    }
  }
  if (bias != nullptr) {
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r) {
      PLAIT_UNROLLED
      for (int v = 0; v < V; ++v) sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, bias + column(v)));
    }
  }
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r, c += c_row) {
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) hn::StoreU(sums[r][v], d, c + column(v));
  }
}

template <class T>
using Tile = void (*)(const Block<T>& block, const T* a, const T* b, T* c, int64_t width, const T* bias);

/// The tile with the fewest and widest vectors that `width` allows, from at most V of N lanes.
template <class T, int R, int V = kTileVectors, int N = kLanes<T>>
constexpr Tile<T> tile_for(int width) {
  if constexpr (V > 1) {
    if (width <= (V - 1) * N) return tile_for<T, R, V - 1, N>(width);
  } else if constexpr (N > 1) {
    if (width < N) return tile_for<T, R, (N == 2 ? 1 : 2), N / 2>(width);
  }
  return multiply_tile<T, R, V, N>;
}

/// `tiles[rows - 1][width - 1]`.
template <class T>
struct TileTable {
  Tile<T> tiles[kRows<T>][kPanel<T>];

  template <int... R>
  constexpr explicit TileTable(std::integer_sequence<int, R...>) : tiles() {
    for (int i = 0; i < kPanel<T>; ++i) ((tiles[R][i] = tile_for<T, R + 1>(i + 1)), ...);
  }
};

template <class T>
constexpr TileTable<T> kTileTable{std::make_integer_sequence<int, kRows<T>>()};

/// Takes each strip of rows across every panel. With `kPrefetches`, each tile first asks for its results, and for a
/// share of the next strip, whose rows are too short for the processor's own prefetcher.
template <class T, bool kPrefetches>
HWY_NOINLINE void multiply_strips(const Block<T>& block) {
  constexpr int64_t kLine = 64 / sizeof(T);
  const int64_t share = kPrefetches ? block.k * kPanel<T> / block.n / kLine * kLine + kLine : 0;
  const T* a = block.a.data;
  T* c = block.c;
  for (int64_t left = block.m; left > 0;) {
    // A strip of one or two rows has too few sums to hide their latency, so the last two strips are evened out.
    const int64_t rows = left <= kRows<T> ? left : left <= kRows<T> + 2 ? (left + 1) / 2 : kRows<T>;
    left -= rows;
    const T* const next = left > 0 ? a + rows * block.a.row : a;
    const T* b = block.b.data;
    for (int64_t col = 0, fetched = 0; col < block.n; col += kPanel<T>, b += block.b.panel) {
      const int64_t width = std::min<int64_t>(block.n - col, kPanel<T>);
      if constexpr (kPrefetches) {
        for (int r = 0; r < rows; ++r) hwy::Prefetch(c + r * block.c_row + col + width - 1);
        for (const int64_t end = std::min(fetched + share, block.k); left > 0 && fetched < end; fetched += kLine) {
          PLAIT_UNROLLED
          for (int r = 0; r < kRows<T>; ++r) hwy::Prefetch(next + r * block.a.row + fetched);
        }
      }
      const T* const bias = block.bias != nullptr ? block.bias + col : nullptr;
      kTileTable<T>.tiles[rows - 1][width - 1](block, a, b, c + col, width, bias);
    }
    a = next;
    c += rows * block.c_row;
  }
}

/// Each element is one chain of multiply-adds in order of k, whatever tile it falls in.
template <class T>
void multiply_tiles(const Block<T>& block) {
  constexpr int64_t kLeastPrefetched = 128;  // shorter tiles do not repay the instructions
  if (block.k >= kLeastPrefetched && block.a.col == 1) return multiply_strips<T, true>(block);
  multiply_strips<T, false>(block);
}

template <class T>
void multiply_batch(Block<T> block, int64_t count, int64_t a_step, int64_t b_step) {
  const int64_t c_step = block.m * block.c_row;
  if (block.m <= kRows<T> && block.n <= kPanel<T>) {
    const Tile<T> tile = kTileTable<T>.tiles[block.m - 1][block.n - 1];
    for (int64_t i = 0; i < count; ++i)
      tile(block, block.a.data + i * a_step, block.b.data + i * b_step, block.c + i * c_step, block.n, block.bias);
    return;
  }
  for (; count > 0; --count, block.a.data += a_step, block.b.data += b_step, block.c += c_step) multiply_tiles(block);
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
