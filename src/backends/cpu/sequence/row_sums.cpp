#include "backends/cpu/sequence/row_sums.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sequence/row_sums.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// Takes the columns from `column` on, `kVectors` at a time in registers, and returns the first that is left.
template <int kVectors, class D, class T>
HWY_INLINE int64_t add_columns(D d, const ChosenRows<T>& rows, int64_t begin, int64_t end, int64_t column, T* sums) {
  // The rows are at random places, so only the program knows which come next.
  constexpr int64_t kRowsAhead = 16, kLine = 64 / sizeof(T);
  constexpr int64_t kStep = hn::MaxLanes(D()), kColumns = kVectors * kStep;
  const auto [table, width, places, factors, count] = rows;
  for (; column + kColumns <= width; column += kColumns) {
    hn::Vec<D> totals[kVectors];
    PLAIT_UNROLLED
    for (int v = 0; v < kVectors; ++v) totals[v] = hn::LoadU(d, sums + column + v * kStep);
    for (int64_t i = begin; i < end; ++i) {
      const T* const coming = table + places[std::min(i + kRowsAhead, count - 1)] * width + column;
      for (int64_t j = 0; j < kColumns; j += kLine) hwy::Prefetch(coming + j);
      const T* const row = table + places[i] * width + column;
      const auto factor = hn::Set(d, factors != nullptr ? factors[i] : T(1));
      PLAIT_UNROLLED
      for (int v = 0; v < kVectors; ++v) totals[v] = hn::MulAdd(factor, hn::LoadU(d, row + v * kStep), totals[v]);
    }
    PLAIT_UNROLLED
    for (int v = 0; v < kVectors; ++v) hn::StoreU(totals[v], d, sums + column + v * kStep);
  }
  return column;
}

template <class T>
void add_rows(const ChosenRows<T>& rows, int64_t begin, int64_t end, T* sums) {
  int64_t column = add_columns<4>(hn::ScalableTag<T>(), rows, begin, end, 0, sums);
  column = add_columns<1>(hn::ScalableTag<T>(), rows, begin, end, column, sums);
  column = add_columns<1>(hn::CappedTag<T, 4>(), rows, begin, end, column, sums);
  add_columns<1>(hn::CappedTag<T, 1>(), rows, begin, end, column, sums);
}

}  // namespace

AddRows<float> add_float_rows() { return add_rows<float>; }
AddRows<double> add_double_rows() { return add_rows<double>; }

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(add_float_rows);
HWY_EXPORT(add_double_rows);

template <>
AddRows<float> add_rows_loop() {
  return HWY_DYNAMIC_DISPATCH(add_float_rows)();
}

template <>
AddRows<double> add_rows_loop() {
  return HWY_DYNAMIC_DISPATCH(add_double_rows)();
}

}  // namespace plait::cpu
#endif
