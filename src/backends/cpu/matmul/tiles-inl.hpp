// Compiled once for each SIMD target, which is why the include guard toggles.
#if defined(PLAIT_MATMUL_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_TILES_INL
#undef PLAIT_MATMUL_TILES_INL
#else
#define PLAIT_MATMUL_TILES_INL
#endif

#include <algorithm>
#include <type_traits>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "backends/cpu/matmul/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
constexpr int kLanesOf = hn::MaxLanes(D());
template <class T>
constexpr int kLanes = kLanesOf<hn::ScalableTag<T>>;

// A tile of 6 rows by 2 vectors has 12 accumulators; with 2 for b and 1 for a, that fits 16 registers. AVX-512 and NEON
// have 32, which hold 6 by 4. The scalar target needs 4 for its panel to be a whole number of dot-product tiles.
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 || HWY_TARGET == HWY_SCALAR ? 4 : 2;
template <class T>
constexpr int kPanel = kTileVectors* kLanes<T>;

// Integer products are bound by their slow multiplication, so taller tiles would only lengthen the build.
template <class T>
constexpr int kRows = std::is_integral_v<T> ? 2 : kTileRows;

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return hn::Add(hn::Mul(a, b), sum);
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

/// Computes R rows from `row`, in `count` panels from `first`, each `width` columns wide. The last of the V vectors
/// ends at `width`, overlapping the one before it if need be, so that ragged edges need neither masks nor padding.
template <int R, int V, class D, class T>
HWY_NOINLINE void multiply_panels(const Block<T>& block, int64_t row, int64_t first, int64_t count, int64_t width) {
  constexpr int N = kLanesOf<D>;
  const D d;
  const int64_t last = width - N;
  const int64_t a_row = block.a.row, a_col = block.a.col, b_row = block.b.row, c_row = block.c_row;
  for (int64_t panel = first; panel < first + count; ++panel) {
    const T* a = block.a.data + row * a_row;
    const T* b = block.b.data + panel * block.b.panel;
    T* c = block.c + row * c_row + panel * kPanel<T>;
    hn::Vec<D> sums[R][V];
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < V; ++v) sums[r][v] = hn::Zero(d);
    }
    if (R == kTileRows && block.k >= 64) {
#pragma GCC unroll 8
      for (int r = 0; r < R; ++r) {
        hwy::Prefetch(c + r * c_row + last);
        hwy::Prefetch(a + (R + r) * a_row + panel * (64 / sizeof(T)));
      }
    }
    int64_t left = block.k;
    do {
      hn::Vec<D> b_vectors[V];
#pragma GCC unroll 8
      for (int v = 0; v < V; ++v) b_vectors[v] = hn::LoadU(d, b + (v == V - 1 ? last : v * N));
#pragma GCC unroll 8
      for (int r = 0; r < R; ++r) {
        const auto a_value = hn::Set(d, a[r * a_row]);
#pragma GCC unroll 8
        for (int v = 0; v < V; ++v) sums[r][v] = multiply_add(a_value, b_vectors[v], sums[r][v]);
      }
      a += a_col;
      b += b_row;
    } while (--left != 0);
    // Every load comes before any store, because vectors may overlap.
    if (block.accumulate) {
#pragma GCC unroll 8
      for (int r = 0; r < R; ++r) {
#pragma GCC unroll 8
        for (int v = 0; v < V; ++v)
          sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, c + r * c_row + (v == V - 1 ? last : v * N)));
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < V; ++v) hn::StoreU(sums[r][v], d, c + r * c_row + (v == V - 1 ? last : v * N));
    }
  }
}

/// The last, partial panel, with the fewest and widest vectors that fit: at most V of N lanes.
template <int R, int V, int N, class T>
HWY_INLINE void multiply_edge(const Block<T>& block, int64_t row, int64_t panel, int64_t width) {
  if constexpr (V > 1) {
    if (width <= (V - 1) * N) return multiply_edge<R, V - 1, N>(block, row, panel, width);
  } else if constexpr (N > 1) {
    if (width < N) return multiply_edge < R, N == 2 ? 1 : 2, N / 2 > (block, row, panel, width);
  }
  multiply_panels<R, V, hn::CappedTag<T, N>>(block, row, panel, 1, width);
}

/// `rows` rows, which is at most R, across the whole block.
template <int R, class T>
HWY_INLINE void multiply_strip(const Block<T>& block, int64_t row, int64_t rows) {
  if constexpr (R > 1) {
    if (rows < R) return multiply_strip<R - 1>(block, row, rows);
  }
  const int64_t panels = static_cast<std::uint64_t>(block.n) / kPanel<T>;
  const int64_t rest = block.n - panels * kPanel<T>;
  if (panels != 0) multiply_panels<R, kTileVectors, hn::CappedTag<T, kLanes<T>>>(block, row, 0, panels, kPanel<T>);
  if (rest != 0) multiply_edge<R, kTileVectors, kLanes<T>>(block, row, panels, rest);
}

/// Each element is one chain of multiply-adds in order of k, whatever tile it falls in.
template <class T>
void multiply_tiles(const Block<T>& block) {
  for (int64_t row = 0, rows = 0; row < block.m; row += rows) {
    const int64_t left = block.m - row;
    // A strip of one or two rows has too few sums to hide their latency, so the last two strips are evened out.
    rows = left <= kRows<T> ? left : left <= kRows<T> + 2 ? (left + 1) / 2 : kRows<T>;
    multiply_strip<kRows<T>>(block, row, rows);
  }
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
