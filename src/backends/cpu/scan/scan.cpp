#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

// A band of columns is scanned together: wide enough to read whole cache lines, with its totals in L1.
constexpr int64_t kLeastColumns = 64;
constexpr int64_t kMostColumns = 1024;
// So few columns are faster one by one, each with its total in a register.
constexpr int64_t kMostLines = 4;

/// A running float32 sum would lose a digit for every hundredfold in length, so floating totals are all float64.
/// Integers are unsigned, so that they wrap.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

template <class T, Reduce kKind>
struct Scanner {
  // Only the negative zero leaves every number as it is when added.
  static constexpr Total<T> kIdentity = kKind == Reduce::prod ? Total<T>(1) : -Total<T>(0);

  static Total<T> fold(Total<T> a, Total<T> b) { return kKind == Reduce::prod ? a * b : a + b; }

  static void along_line(const T* in, T* out, int64_t length, int64_t stride) {
    Total<T> total = kIdentity;
    int64_t i = 0;
    if constexpr (std::is_same_v<T, float> && kKind == Reduce::sum) {
      // Summing four apart from the total leaves one addition in four waiting for the last. No float32 can overflow
      // that way, and the results of non-negative inputs still never decrease.
      for (; i + 4 <= length; i += 4, in += 4 * stride, out += 4 * stride) {
        const double one = in[0], two = one + in[stride], three = two + in[2 * stride], four = three + in[3 * stride];
        out[0] = static_cast<T>(total + one);
        out[stride] = static_cast<T>(total + two);
        out[2 * stride] = static_cast<T>(total + three);
        total += four;
        out[3 * stride] = static_cast<T>(total);
      }
    }
    for (; i < length; ++i, in += stride, out += stride) {
      total = fold(total, in[0]);
      out[0] = convert<T>(total);
    }
  }

  static void down_columns(const T* in, T* out, int64_t length, int64_t stride, int64_t columns) {
    Total<T> totals[kMostColumns];
    std::fill_n(totals, columns, kIdentity);
    for (int64_t i = 0; i < length; ++i, in += stride, out += stride) {
      // `out` may be `in`, which would fail the compiler's own test for overlap.
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (int64_t j = 0; j < columns; ++j) {
        totals[j] = fold(totals[j], in[j]);
        out[j] = convert<T>(totals[j]);
      }
    }
  }

  /// Tasks are numbered by outer index, then by band of `columns`.
  static void run(const Scan& scan, int64_t columns, int64_t begin, int64_t end) {
    const T* in = static_cast<const T*>(scan.in.memory) + scan.in.offset;
    T* out = static_cast<T*>(scan.out);
    if (scan.inner <= kMostLines) {
      const int64_t size = scan.length * scan.inner;
      for (int64_t first = begin * size; first < end * size; first += size) {
        for (int64_t i = first; i < first + scan.inner; ++i) along_line(in + i, out + i, scan.length, scan.inner);
      }
      return;
    }
    const int64_t bands = divide_up(scan.inner, columns);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % bands * columns, first = task / bands * scan.length * scan.inner + column;
      down_columns(in + first, out + first, scan.length, scan.inner, std::min(columns, scan.inner - column));
    }
  }
};

template <class T>
auto scanner(Reduce kind) {
  return kind == Reduce::sum ? Scanner<T, Reduce::sum>::run : Scanner<T, Reduce::prod>::run;
}

auto choose_scanner(DType dtype, Reduce kind) {
  const auto choose = [&]<class T>(T) { return scanner<T>(kind); };
  if (category(dtype) <= Category::integer) return visit_bits(dtype, choose);
  return visit_among<float, double, Float16, BFloat16>(kind == Reduce::sum ? "cumsum" : "cumprod", dtype, choose);
}

}  // namespace

void scan(const Scan& scan) {
  const auto run = choose_scanner(scan.in.dtype, scan.kind);
  const int workers = workers_for(scan.outer * scan.length * scan.inner, kSmallElements);
  const int64_t bands = round_up(divide_up(scan.inner, kMostColumns), divide_up(workers, scan.outer));
  const int64_t columns = round_up(divide_up(scan.inner, bands), kLeastColumns);
  parallel_ranges(workers, scan.outer * divide_up(scan.inner, columns),
                  [&](int, int64_t begin, int64_t end) { run(scan, columns, begin, end); });
}

}  // namespace plait::cpu
