// Products that widen the elements of b in registers. Included once for each SIMD target.
#if defined(PLAIT_MATMUL_NARROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MATMUL_NARROW_INL
#undef PLAIT_MATMUL_NARROW_INL
#else
#define PLAIT_MATMUL_NARROW_INL
#endif

#include <type_traits>

#include <hwy/highway.h>

#include "backends/cpu/matmul/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::gemm::HWY_NAMESPACE {

/// A vector of sums from elements that may be narrower. Only the low bits of integers matter, so none has a sign.
template <class D, class Stored>
HWY_INLINE hn::Vec<D> load_widened(D d, const Stored* from) {
  if constexpr (std::is_same_v<Stored, hn::TFromD<D>>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_integral_v<Stored>) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Stored, D>(), from));
  } else if constexpr (std::is_same_v<Stored, hwy::float16_t> && PLAIT_AVX2_OR_BETTER) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Stored, D>(), from));
  } else {
    const hn::RebindToUnsigned<D> words;
    const auto bits = load_widened(words, reinterpret_cast<const std::uint16_t*>(from));
    const auto high = hn::BitCast(d, hn::ShiftLeft<16>(bits));
    if constexpr (std::is_same_v<Stored, hwy::bfloat16_t>) return high;
    // Highway's stand-in for the instruction knows no infinity or NaN. Those are what lies beyond the largest float16.
    const auto moved = hn::BitCast(d, hn::ShiftLeft<13>(hn::And(bits, hn::Set(words, 0x7fff))));
    const auto size = hn::Mul(moved, hn::Set(d, 0x1p112F));
    const auto exponent = hn::BitCast(d, hn::Set(words, 0x7f800000));
    return hn::CopySignToAbs(hn::Or(size, hn::IfThenElseZero(hn::Gt(size, hn::Set(d, 65504)), exponent)), high);
  }
}

/// V vectors of one row of results, from `col` on.
template <int V, class Stored, class D, class T>
HWY_INLINE void combine_rows(D d, const Block<T>& block, int64_t row, int64_t col) {
  constexpr int N = kLanesOf<D>;
  const T* const a = block.a.data + row * block.a.row;
  const Stored* b = reinterpret_cast<const Stored*>(block.b.data) + col;
  hn::Vec<D> sums[V];
  PLAIT_UNROLLED
  for (int v = 0; v < V; ++v) sums[v] = hn::Zero(d);
  for (int64_t p = 0; p < block.k; ++p, b += block.b.row) {
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) sums[v] = multiply_add(hn::Set(d, a[p]), load_widened(d, b + v * N), sums[v]);
  }
  T* const c = block.c + row * block.c_row + col;
  const bool accumulates = block.accumulate;
  const T* const bias = block.bias;
  PLAIT_UNROLLED
  for (int v = 0; v < V; ++v) {
    if (accumulates) sums[v] = hn::Add(sums[v], hn::LoadU(d, c + v * N));
    if (bias != nullptr) sums[v] = hn::Add(sums[v], hn::LoadU(d, bias + col + v * N));
    hn::StoreU(sums[v], d, c + v * N);
  }
}

/// Gives the bits of `multiply_tiles`.
template <class T, class Stored>
void multiply_rows(const Block<T>& block) {
  constexpr int kVectors = 8;
  constexpr int N = kLanes<T>;
  const hn::ScalableTag<T> d;
  int64_t col = 0;
  for (; col + kVectors * N <= block.n; col += kVectors * N)
    for (int64_t row = 0; row < block.m; ++row) combine_rows<kVectors, Stored>(d, block, row, col);
  for (; col + N <= block.n; col += N)
    for (int64_t row = 0; row < block.m; ++row) combine_rows<1, Stored>(d, block, row, col);
  for (; col < block.n; ++col)
    for (int64_t row = 0; row < block.m; ++row) combine_rows<1, Stored>(hn::CappedTag<T, 1>(), block, row, col);
}

}  // namespace plait::cpu::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
