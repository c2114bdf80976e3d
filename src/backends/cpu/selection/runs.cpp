#include "backends/cpu/selection/runs.hpp"

#include <bit>
#include <cstring>
#include <functional>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {
namespace {

template <bool kGathers, class F>
void move_between(char* picked, char* value, F f) {
  f(kGathers ? value : picked, kGathers ? picked : value);
}

/// `row` is a copy, which the compiler then knows that no store changes.
template <bool kGathers, class F>
void for_each_run(RunRow row, F f) {
  for (; row.rows > 0; row.advance()) {
    char *table = row.table.start, *values = row.values.start;
    for (int64_t i = 0; i < row.count; ++i, table += row.table.between, values += row.values.between)
      move_between<kGathers>(table + row.picks.offset(i), values, f);
  }
}

/// For dense indices, none negative, that pair dense elements of `kBytes` with those of a dense line of the table.
template <bool kGathers, int64_t kBytes, class F>
void for_each_in_line(RunRow row, F f) {
  constexpr int64_t kBatch = 4;
  for (; row.rows > 0; row.advance()) {
    int64_t i = 0;
    const auto move = [&](int64_t index, int64_t place) {
      move_between<kGathers>(row.table.start + index * kBytes, row.values.start + place * kBytes, f);
    };
    for (; i + kBatch <= row.count; i += kBatch) {
      int64_t indices[kBatch];
      for (int64_t j = 0; j < kBatch; ++j) indices[j] = row.picks.indices[i + j];
      for (int64_t j = 0; j < kBatch; ++j) move(indices[j], i + j);
    }
    for (; i < row.count; ++i) move(row.picks.indices[i], i);
  }
}

template <bool kGathers, int64_t kBytes, class F>
void for_each_element(const RunRow& row, F f) {
  const bool is_in_line = row.picks.step == 1 && row.picks.extent == 0 && row.picks.stride == kBytes &&
                          row.table.between == 0 && row.values.between == kBytes;
  if (row.length == 1) return is_in_line ? for_each_in_line<kGathers, kBytes>(row, f) : for_each_run<kGathers>(row, f);
  const int64_t length = row.length;
  const int64_t to_step = (kGathers ? row.values : row.table).within,
                from_step = (kGathers ? row.table : row.values).within;
  for_each_run<kGathers>(row, [=](char* to, char* from) {
    for (int64_t j = 0; j < length; ++j) f(to + j * to_step, from + j * from_step);
  });
}

template <bool kGathers, std::size_t kBytes>
void copy_elements(const RunRow& row) {
  for_each_element<kGathers, kBytes>(row, [](char* to, const char* from) { std::memcpy(to, from, kBytes); });
}

template <bool kGathers>
void copy_dense_runs(const RunRow& row) {
  for_each_run<kGathers>(
      row, [bytes = row.length * row.table.within](char* to, const char* from) { std::memcpy(to, from, bytes); });
}

/// For runs of `kBytes` to twice that, which two moves cover.
template <bool kGathers, std::size_t kBytes>
void copy_short_runs(const RunRow& row) {
  for_each_run<kGathers>(row, [rest = row.length * row.table.within - kBytes](char* to, const char* from) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + rest, from + rest, kBytes);
  });
}

template <bool kGathers>
RunLoop choose_dense_copy(std::uint64_t bytes) {
  if (bytes > 64) return copy_dense_runs<kGathers>;
  if (bytes > 32) return copy_short_runs<kGathers, 32>;
  if (bytes > 16) return copy_short_runs<kGathers, 16>;
  if (bytes > 8) return copy_short_runs<kGathers, 8>;
  return bytes > 4 ? copy_short_runs<kGathers, 4> : copy_short_runs<kGathers, 2>;
}

/// For long dense runs of the table, each of which is given one value.
void fill_runs(const RunRow& row) {
  const int64_t size = row.table.within;
  const CopyLoop copy = kernels().copy[size == 1 ? uint8 : size == 2 ? int16 : size == 4 ? int32 : int64];
  for_each_run<false>(row, [&](char* to, const char* from) { copy(to, {0, 1}, from, {0, 0}, 1, row.length); });
}

template <bool kGathers>
RunLoop choose_copy(int64_t size, RunRow& row) {
  constexpr int64_t kLeastFilled = 16;
  if (!kGathers && row.table.within == size && row.values.within == 0 && row.length >= kLeastFilled && size <= 8)
    return fill_runs;
  if (row.table.within == size && row.values.within == size) {
    // A short run moves as one element, sparing the call to memcpy.
    const std::uint64_t bytes = row.length * size;
    if (bytes > 16 || !std::has_single_bit(bytes)) return choose_dense_copy<kGathers>(bytes);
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

template <std::size_t kBytes>
void take_out_elements(const RunRow& row) {
  const auto take_out = [](char* to, char* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
    std::memset(from, 0, bytes);
  };
  if (row.length > 1 && row.table.within == kBytes && row.values.within == kBytes)
    return for_each_run<true>(row,
                              [&, bytes = row.length * kBytes](char* to, char* from) { take_out(to, from, bytes); });
  for_each_element<true, kBytes>(row, [&](char* to, char* from) { take_out(to, from, kBytes); });
}

template <class T, class Op>
void combine_dense(char* to, const char* from, int64_t length, Op op) {
  T* __restrict totals = reinterpret_cast<T*>(to);
  const T* __restrict terms = reinterpret_cast<const T*>(from);
  for (int64_t j = 0; j < length; ++j) totals[j] = static_cast<T>(op(totals[j], terms[j]));
}

template <class T, class Op>
void combine_by(const RunRow& row, Op op) {
  const int64_t length = row.length;
  if (row.table.within == sizeof(T) && row.values.within == sizeof(T))
    return for_each_run<false>(row, [=](char* to, const char* from) { combine_dense<T>(to, from, length, op); });
  // The gradient of a sum is one number all along each run.
  if (row.table.within == sizeof(T) && row.values.within == 0) {
    return for_each_run<false>(row, [=](char* to, const char* from) {
      T* const totals = reinterpret_cast<T*>(to);
      const T term = *reinterpret_cast<const T*>(from);
      for (int64_t j = 0; j < length; ++j) totals[j] = static_cast<T>(op(totals[j], term));
    });
  }
  for_each_element<false, sizeof(T)>(row, [op](char* to, const char* from) { combine_dense<T>(to, from, 1, op); });
}

template <class T, class Op = std::plus<>>
void combine_elements(const RunRow& row) {
  combine_by<T>(row, Op());
}

template <class T>
void add_scaled_elements(const RunRow& row) {
  combine_by<T>(row, [factor = static_cast<T>(row.factor)](T total, T term) { return total + term * factor; });
}

template <class Op>
RunLoop choose_extreme(DType dtype) {
  return visit_among<float, double, std::int32_t, int64_t>(
      "scatter", dtype, []<class T>(T) -> RunLoop { return combine_elements<T, Op>; });
}

RunLoop choose_multiply(DType dtype) {
  const DType wrapping = dtype == int32 ? uint32 : dtype == int64 ? uint64 : dtype;
  return visit_among<float, double, std::uint32_t, std::uint64_t>(
      "scatter", wrapping, []<class T>(T) -> RunLoop { return combine_elements<T, std::multiplies<>>; });
}

RunLoop choose_add(DType dtype) {
  const auto choose = []<class T>(T) -> RunLoop { return combine_elements<T>; };
  return is_integer(dtype) ? visit_bits(dtype, choose) : visit_among<float, double, bool>("scatter", dtype, choose);
}

}  // namespace

RunLoop choose_run_loop(Move move, DType dtype, RunRow& row) {
  if (move == Move::add) return choose_add(dtype);
  if (move == Move::add_scaled)
    return visit_among<float, double>("scatter", dtype, []<class T>(T) -> RunLoop { return add_scaled_elements<T>; });
  if (move == Move::multiply) return choose_multiply(dtype);
  if (move == Move::maximum) return choose_extreme<Larger>(dtype);
  if (move == Move::minimum) return choose_extreme<Smaller>(dtype);
  if (move == Move::take_out)
    return visit_bits(dtype, []<class Bits>(Bits) -> RunLoop { return take_out_elements<sizeof(Bits)>; });
  return move == Move::gather ? choose_copy<true>(element_size(dtype), row)
                              : choose_copy<false>(element_size(dtype), row);
}

}  // namespace plait::cpu
