#include "backends/cpu/search/search.hpp"

#include <algorithm>

#include "backends/cpu/bits.hpp"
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
void search_range(const Search& search, int64_t begin, int64_t end) {
  constexpr int kBatch = 32;
  const Keys<Bits> key(search.dtype, false);
  const auto* values = static_cast<const Bits*>(search.values);
  for (int64_t row = begin / search.count, i = begin; i < end; ++row) {
    const Bits* sequence = static_cast<const Bits*>(search.sequence) + row * search.length;
    const int64_t stop = std::min(end, (row + 1) * search.count);
    for (; i + kBatch <= stop; i += kBatch)
      search_batch<kBatch>(sequence, search.length, values + i, search.right, key, search.places + i);
    for (; i < stop; ++i) search_batch<1>(sequence, search.length, values + i, search.right, key, search.places + i);
  }
}

}  // namespace

void search(const Search& search) {
  const auto range = visit_bits(search.dtype, []<class Bits>(Bits) { return &search_range<Bits>; });
  const int64_t total = search.rows * search.count;
  parallel_ranges(workers_for(total, kSmallElements / 2.0), total,
                  [&](int, int64_t begin, int64_t end) { range(search, begin, end); });
}

}  // namespace plait::cpu
