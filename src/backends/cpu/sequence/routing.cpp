#include <bit>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sequence/row_sums.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

/// Each thread owns some of the `rows` of the result. It calls `clear(begin, end)` for their elements and then, in
/// order, `arrive(begin, end, element)` for each run of routes to one of them. So no result depends on the number of
/// threads.
template <class Descriptor, class Clear, class Arrive>
bool follow_routes(const Descriptor& p, int64_t rows, const Clear& clear, const Arrive& arrive) {
  const int64_t *const from = p.from.template data<int64_t>(), *const to = p.to.template data<int64_t>();
  const int64_t routes = p.from.numel(), width = p.table.size(1);
  // The sign bits, which a loop can gather in vectors.
  const auto last = static_cast<std::uint64_t>(p.table.size(0) - 1);
  std::uint64_t flaws = 0;
  for (int64_t i = 0; i < routes; ++i) flaws |= from[i] | (last - from[i]);
  if (flaws >> 63 != 0) return false;
  const int workers = workers_for(static_cast<double>(routes + rows) * static_cast<double>(width), 1 << 16);
  parallel_parts(workers, rows, [&](int, int64_t first, int64_t after) {
    clear(first * width, after * width);
    for (int64_t begin = 0, end = 0; begin < routes; begin = end) {
      const int64_t row = to[begin];
      end = std::find_if(to + begin, to + routes, [row](int64_t other) { return other != row; }) - to;
      if (row >= first && row < after) arrive(begin, end, row * width);
    }
  });
  return true;
}

template <class T>
bool sum_routes(const ir::RoutedSums& p, ir::Launch& launch) {
  T* const sums = launch.make<T>();
  const ChosenRows<T> rows{p.table.data<T>(), p.table.size(1), p.from.data<int64_t>(), p.factors.data<T>(),
                           p.from.numel()};
  const AddRows<T> add_rows = add_rows_loop<T>();
  return follow_routes(
      p, launch.results[0].shape[0], [=](int64_t begin, int64_t end) { std::fill(sums + begin, sums + end, T(0)); },
      [&](int64_t begin, int64_t end, int64_t place) { add_rows(rows, begin, end, sums + place); });
}

/// The number of a row, as wide as an element, so that a loop can choose both in vectors.
template <class T>
using Holder = std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>;

/// Lets `row`, which has the number `source`, compete with the `best` elements so far.
template <class T>
void compete(const T* __restrict row, Holder<T> source, int64_t width, T* __restrict best,
             Holder<T>* __restrict holders) {
  if (holders[0] < 0) {
    std::copy_n(row, width, best);
    std::fill_n(holders, width, source);
    return;
  }
  // Masks, since branches here would be mispredicted.
  for (int64_t j = 0; j < width; ++j) {
    const T old = best[j], given = row[j];
    const Holder<T> wins = (given <= old ? 0 : -1) & (old == old ? -1 : 0);  // NOLINT(misc-redundant-expression)
    const auto old_bits = std::bit_cast<Holder<T>>(old);
    best[j] = std::bit_cast<T>(old_bits ^ ((old_bits ^ std::bit_cast<Holder<T>>(given)) & wins));
    holders[j] ^= (holders[j] ^ source) & wins;
  }
}

template <class T>
bool find_winners(const ir::RoutedWinners& p, ir::Launch& launch) {
  const int64_t count = numel(launch.results[0].shape), width = p.table.size(1);
  const Scratch<T> largest(count);
  const Scratch<Holder<T>> holders(count);
  const T* const table = p.table.data<T>();
  const int64_t* const from = p.from.data<int64_t>();
  const bool is_in_range = follow_routes(
      p, launch.results[0].shape[0],
      [&](int64_t begin, int64_t end) { std::fill(holders.data() + begin, holders.data() + end, -1); },
      [&](int64_t begin, int64_t end, int64_t place) {
        for (int64_t i = begin; i < end; ++i)
          compete(table + from[i] * width, static_cast<Holder<T>>(from[i]), width, largest.data() + place,
                  holders.data() + place);
      });
  if (is_in_range) std::copy_n(holders.data(), count, launch.make<int64_t>());
  return is_in_range;
}

bool suits_routing(const ir::Operand& table) { return table.dtype == float32 || table.dtype == float64; }

}  // namespace

ir::Kernel offer_routed_sums(const ir::RoutedSums& asked) {
  if (!suits_routing(asked.table)) return {};
  return make_kernel(asked, {kRowMajor, kRowMajor, kRowMajor, kRowMajor},
                     [](const ir::RoutedSums& p, ir::Launch& launch) {
                       return (p.table.dtype == float32 ? sum_routes<float> : sum_routes<double>)(p, launch);
                     });
}

ir::Kernel offer_routed_winners(const ir::RoutedWinners& asked) {
  if (!suits_routing(asked.table) || asked.table.size(0) > INT32_MAX) return {};
  return make_kernel(asked, {kRowMajor, kRowMajor, kRowMajor}, [](const ir::RoutedWinners& p, ir::Launch& launch) {
    return (p.table.dtype == float32 ? find_winners<float> : find_winners<double>)(p, launch);
  });
}

}  // namespace plait::cpu
