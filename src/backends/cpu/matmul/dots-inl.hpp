// Products that are vectorised along k. Included once for each SIMD target.
#if defined(PLAIT_MATMUL_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_DOTS_INL
#undef PLAIT_MATMUL_DOTS_INL
#else
#define PLAIT_MATMUL_DOTS_INL
#endif

#include <type_traits>

#include <hwy/highway.h>

#include "backends/cpu/matmul/narrow-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

// 3 by 4 is 12 accumulators; with 3 for a and 1 for b, that fits 16 registers.
constexpr int kDotRows = 3;
constexpr int kDotCols = 4;

/// Adds one vector's worth of k to each of R by C sums. `filter` is applied to everything loaded.
template <int R, int C, class T, class Stored, class V, class Filter>
HWY_INLINE void add_products(const T* a, int64_t a_row, const Stored* b, int64_t b_row, V (&sums)[R][C],
                             Filter filter) {
  const hn::ScalableTag<T> d;
  V a_vectors[R];
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) a_vectors[r] = filter(hn::LoadU(d, a + r * a_row));
  PLAIT_UNROLLED
  for (int c = 0; c < C; ++c) {
    const V b_vector = filter(load_widened(d, b + c * b_row));
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r) sums[r][c] = multiply_add(a_vectors[r], b_vector, sums[r][c]);
  }
}

/// The R by C elements from (`row`, `col`).
template <int R, int C, class Stored, class T>
HWY_NOINLINE void dot_tile(const Block<T>& block, int64_t row, int64_t col) {
  constexpr int N = kLanes<T>;
  // A single column keeps several sums for each element, to hide the latency of the multiply-add.
  constexpr int kChains = C == 1 ? 4 : 1;
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const int64_t k = block.k, a_row = block.a.row, b_row = block.b.row;
  const T* a = block.a.data + row * a_row;
  const Stored* b = reinterpret_cast<const Stored*>(block.b.data) + col * b_row;
  V sums[kChains][R][C];
  PLAIT_UNROLLED
  for (int i = 0; i < kChains * R * C; ++i) sums[i / (R * C)][i / C % R][i % C] = hn::Zero(d);

  const auto whole = [](V v) HWY_ATTR { return v; };
  int64_t p = 0;
  for (; p + kChains * N <= k; p += kChains * N) {
    // One row is bound by reading b, whose rows are too short for the processor's own prefetcher.
    if (C > kDotCols && p % (64 / sizeof(Stored)) == 0) {
      PLAIT_UNROLLED
      for (int c = 0; c < C; ++c) hwy::Prefetch(b + (C + c) * b_row + p);
    }
    PLAIT_UNROLLED
    for (int chain = 0; chain < kChains; ++chain)
      add_products(a + p + chain * N, a_row, b + p + chain * N, b_row, sums[chain], whole);
  }
  if constexpr (kChains > 1) {
    for (; p + N <= k; p += N) add_products(a + p, a_row, b + p, b_row, sums[0], whole);
  }
  if (p < k) {
    // The last vector ends at k. Lanes already counted are zeroed in both operands, since 0 * inf is NaN.
    const auto counted = hn::FirstN(d, N - (k - p));
    add_products(a + k - N, a_row, b + k - N, b_row, sums[0],
                 [&](V v) HWY_ATTR { return hn::IfThenZeroElse(counted, v); });
  }

  PLAIT_UNROLLED
  for (int i = 0; i < R * C; ++i) {
    V sum = sums[0][i / C][i % C];
    PLAIT_UNROLLED
    for (int chain = 1; chain < kChains; ++chain) sum = hn::Add(sum, sums[chain][i / C][i % C]);
    const T total = hn::GetLane(hn::SumOfLanes(d, sum));
    T& out = block.c[(row + i / C) * block.c_row + col + i % C];
    out = block.accumulate ? out + total : total;
    if (block.bias != nullptr) out += block.bias[col + i % C];
  }
}

template <int C, class Stored, class T>
HWY_INLINE void dot_columns(const Block<T>& block, int64_t col) {
  int64_t row = 0;
  if constexpr (std::is_floating_point_v<T>) {
    for (; row + kDotRows <= block.m; row += kDotRows) dot_tile<kDotRows, C, Stored>(block, row, col);
    if (block.m - row == 2) return dot_tile<2, C, Stored>(block, row, col);
  }
  for (; row < block.m; ++row) dot_tile<1, C, Stored>(block, row, col);
}

template <class T, class Stored>
void multiply_dots(const Block<T>& block) {
  static_assert(kPanel<T> % kDotCols == 0 && kLanes<T> <= kMostLanes);
  int64_t col = 0;
  // One row has registers to spare, and reading more columns at once draws more from memory.
  for (; block.m == 1 && col + 2 * kDotCols <= block.n; col += 2 * kDotCols)
    dot_tile<1, 2 * kDotCols, Stored>(block, 0, col);
  for (; col + kDotCols <= block.n; col += kDotCols) dot_columns<kDotCols, Stored>(block, col);
  for (; col < block.n; ++col) dot_columns<1, Stored>(block, col);
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
