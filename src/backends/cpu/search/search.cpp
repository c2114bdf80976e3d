// Bisection, in the order of a Sort.

#include <algorithm>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sort/keys.hpp"

namespace plait::cpu {
namespace {

/// Bisects for `kBatch` values in step and without a branch, so that their loads overlap.
template <int kBatch, class Bits>
void search_batch(const Bits* sequence, int64_t length, const Bits* values, bool right, Keys<Bits> key,
                  int64_t* places) {
  Bits wanted[kBatch];
  int64_t first[kBatch] = {};
  std::transform(values, values + kBatch, wanted, key);
  // The answer is one of the `count` places from `first` on.
  for (int64_t count = length + 1; count > 1; count -= count / 2) {
    const int64_t half = count / 2;
    Bits middles[kBatch];
    for (int j = 0; j < kBatch; ++j) middles[j] = sequence[first[j] + half - 1];
    std::transform(middles, middles + kBatch, middles, key);
    for (int j = 0; j < kBatch; ++j)
      first[j] += half & -int64_t{right ? middles[j] <= wanted[j] : middles[j] < wanted[j]};
  }
  std::copy_n(first, kBatch, places);
}

template <class Bits>
void search_range(const ir::SearchSorted& p, int64_t* places, int64_t begin, int64_t end) {
  constexpr int kBatch = 32;
  const Keys<Bits> key(p.dtype, false);
  const Bits *const rows = p.sequence.data<Bits>(), *const values = p.values.data<Bits>();
  const int64_t length = p.sequence.size(-1), count = p.values.numel() / (p.sequence.numel() / length);
  for (int64_t row = begin / count, i = begin; i < end; ++row) {
    const Bits* sequence = rows + row * length;
    const int64_t stop = std::min(end, (row + 1) * count);
    for (; i + kBatch <= stop; i += kBatch)
      search_batch<kBatch>(sequence, length, values + i, p.right, key, places + i);
    for (; i < stop; ++i) search_batch<1>(sequence, length, values + i, p.right, key, places + i);
  }
}

}  // namespace

ir::Kernel offer_search_sorted(const ir::SearchSorted& asked) {
  // Copying a long sequence would cost more than the composition's passes over a few values.
  constexpr int64_t kCostOfSearch = 32, kCostOfCalls = 1 << 16;
  const bool is_copied = asked.sequence.dtype != asked.dtype || !asked.sequence.layout->is_contiguous();
  if (is_copied && (asked.sequence.numel() - kCostOfCalls) / kCostOfSearch > asked.values.numel()) return {};
  const ir::Need need = row_major_as(asked.dtype);
  return make_kernel(asked, {need, need}, [](const ir::SearchSorted& p, ir::Launch& launch) {
    const auto range = visit_bits(p.dtype, []<class Bits>(Bits) { return &search_range<Bits>; });
    int64_t* const places = launch.make<int64_t>();
    const int64_t total = p.values.numel();
    parallel_ranges(workers_for(total, kSmallElements / 2.0), total,
                    [&](int, int64_t begin, int64_t end) { range(p, places, begin, end); });
  });
}

}  // namespace plait::cpu
