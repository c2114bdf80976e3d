#include "backends/cpu/runs.hpp"

#include <bit>
#include <cstring>

#include "backends/cpu/bits.hpp"

namespace plait::cpu {
namespace {

/// `row` is a copy, which the compiler then knows that no store changes.
template <bool kGathers, class F>
void for_each_run(RunRow row, F f) {
  for (int64_t i = 0; i < row.count;
       ++i, row.table.start += row.table.between, row.values.start += row.values.between) {
    char* const picked = row.table.start + row.picks.offset(i);
    f(kGathers ? row.values.start : picked, kGathers ? picked : row.values.start);
  }
}

template <bool kGathers, class F>
void for_each_element(const RunRow& row, F f) {
  if (row.length == 1) return for_each_run<kGathers>(row, f);
  const int64_t length = row.length;
  const int64_t to_step = (kGathers ? row.values : row.table).within,
                from_step = (kGathers ? row.table : row.values).within;
  for_each_run<kGathers>(row, [=](char* to, const char* from) {
    for (int64_t j = 0; j < length; ++j) f(to + j * to_step, from + j * from_step);
  });
}

template <bool kGathers, std::size_t kBytes>
void copy_elements(const RunRow& row) {
  for_each_element<kGathers>(row, [](char* to, const char* from) { std::memcpy(to, from, kBytes); });
}

template <bool kGathers>
void copy_dense_runs(const RunRow& row) {
  for_each_run<kGathers>(
      row, [bytes = row.length * row.table.within](char* to, const char* from) { std::memcpy(to, from, bytes); });
}

template <bool kGathers>
RunLoop choose_copy(int64_t size, RunRow& row) {
  if (row.table.within == size && row.values.within == size) {
    // A short run moves as one element, sparing the call to memcpy.
    const std::uint64_t bytes = row.length * size;
    if (bytes > 16 || !std::has_single_bit(bytes)) return copy_dense_runs<kGathers>;
    size = bytes;
    row.length = 1;
  }
  switch (size) {
    case 1: return copy_elements<kGathers, 1>;
    case 2: return copy_elements<kGathers, 2>;
    case 4: return copy_elements<kGathers, 4>;
    case 8: return copy_elements<kGathers, 8>;
    default: return copy_elements<kGathers, 16>;
  }
}

template <class T>
void add_dense(char* to, const char* from, int64_t length) {
  T* __restrict sums = reinterpret_cast<T*>(to);
  const T* __restrict terms = reinterpret_cast<const T*>(from);
  for (int64_t j = 0; j < length; ++j) sums[j] = static_cast<T>(sums[j] + terms[j]);
}

template <class T>
void add_elements(const RunRow& row) {
  if (row.table.within == sizeof(T) && row.values.within == sizeof(T))
    return for_each_run<false>(row,
                               [length = row.length](char* to, const char* from) { add_dense<T>(to, from, length); });
  for_each_element<false>(row, [](char* to, const char* from) { add_dense<T>(to, from, 1); });
}

RunLoop choose_add(DType dtype) {
  switch (dtype) {
    case bool_: return add_elements<bool>;
    case float16: return add_elements<Float16>;
    case bfloat16: return add_elements<BFloat16>;
    case float32: return add_elements<float>;
    case float64: return add_elements<double>;
    default: return visit_bits(dtype, []<class Bits>(Bits) -> RunLoop { return add_elements<Bits>; });
  }
}

}  // namespace

RunLoop choose_run_loop(Move move, DType dtype, RunRow& row) {
  if (move == Move::add) return choose_add(dtype);
  return move == Move::gather ? choose_copy<true>(element_size(dtype), row)
                              : choose_copy<false>(element_size(dtype), row);
}

}  // namespace plait::cpu
