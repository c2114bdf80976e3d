#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/memory.hpp"
#include "backends/cpu/operations.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

/// Turns elements into unsigned keys that ascend in the wanted order, and are equal where the elements tie.
template <class Bits>
class Keys {
 public:
  Keys(DType dtype, bool descending)
      : infinity_(is_floating_point(dtype) ? infinity_bits(dtype) : 0),
        flip_((descending ? kOnes : 0) ^ (is_signed_integer(dtype) ? kSign : 0)) {}

  Bits operator()(Bits bits) const {
    if (infinity_ == 0) return bits ^ flip_;
    const Bits magnitude = bits & ~kSign;
    const Bits negative = bits >= kSign ? kOnes : 0;
    const Bits key = kSign + ((magnitude ^ negative) - negative);
    return (magnitude > infinity_ ? kOnes : key) ^ flip_;
  }

 private:
  static constexpr Bits kOnes = std::numeric_limits<Bits>::max();
  static constexpr Bits kSign = kOnes / 2 + 1;

  static Bits infinity_bits(DType dtype) {
    const int mantissa = dtype == float16 ? 10 : dtype == bfloat16 ? 7 : dtype == float32 ? 23 : 52;
    return static_cast<Bits>(std::uint64_t{kSign - 1} >> mantissa << mantissa);
  }

  Bits infinity_;  // 0 for integers
  Bits flip_;
};

/// Sorts stably by `key_of(item)`, a byte at a time from the lowest. Returns whichever array holds the result.
template <class Count, class Item, class KeyOf>
Item* radix_sort(Item* items, Item* spare, int64_t length, KeyOf key_of) {
  constexpr int kBytes = sizeof(key_of(*items));
  const auto digit = [&](Item item, int byte) { return (key_of(item) >> (8 * byte)) & 0xff; };
  Count counts[kBytes][256] = {};
  for (int64_t i = 0; i < length; ++i) {
    const Item item = items[i];
    for (int byte = 0; byte < kBytes; ++byte) ++counts[byte][digit(item, byte)];
  }
  for (int byte = 0; byte < kBytes; ++byte) {
    Count* const next = counts[byte];
    if (next[digit(*items, byte)] == length) continue;  // every key has the same digit
    std::exclusive_scan(next, next + 256, next, Count{0});
    for (int64_t i = 0; i < length; ++i) spare[next[digit(items[i], byte)]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

/// One row of a Sort. Values are copied from the input at the end, so that they keep their bits.
template <class Bits>
struct Row {
  // Counting is quadratic, but has no branch to mispredict and no table to clear.
  static constexpr int64_t kLongestCounted = 64;

  const Bits* in;
  Bits* values;
  int64_t* indices;
  int64_t length;
  Keys<Bits> key;

  void place(int64_t position, int64_t index) const {
    values[position] = in[index];
    indices[position] = index;
  }

  void sort_by_counting() const {
    Bits keys[kLongestCounted];
    std::transform(in, in + length, keys, key);
    for (int64_t i = 0; i < length; ++i) {
      Bits before = 0;
      for (int64_t j = 0; j < i; ++j) before += keys[j] <= keys[i];
      for (int64_t j = i + 1; j < length; ++j) before += keys[j] < keys[i];
      place(before, i);
    }
  }

  /// Moves only indices, which fit on the stack. The keys stay in cache, where the values will go.
  void sort_small() const {
    static_assert(kSmallElements <= 1 << 16);
    std::uint16_t order[kSmallElements], spare[kSmallElements];
    std::transform(in, in + length, values, key);
    std::iota(order, order + length, 0);
    const std::uint16_t* sorted =
        radix_sort<std::uint32_t>(order, spare, length, [keys = values](std::uint16_t index) { return keys[index]; });
    for (int64_t i = 0; i < length; ++i) place(i, sorted[i]);
  }

  template <class Index>
  struct Item {
    Bits key;
    Index index;
  };

  /// Moves each key with its index, so that every pass reads in order. `items` has room for two rows.
  template <class Index>
  void sort_large(Item<Index>* items) const {
    for (int64_t i = 0; i < length; ++i) items[i] = {key(in[i]), static_cast<Index>(i)};
    const Item<Index>* sorted =
        radix_sort<Index>(items, items + length, length, [](Item<Index> item) { return item.key; });
    for (int64_t i = 0; i < length; ++i) place(i, sorted[i].index);
  }
};

template <class Bits, class Index>
void sort_rows(const Sort& sort) {
  const int64_t length = sort.length;
  const Keys<Bits> keys(sort.in.dtype, sort.descending);
  const int workers = std::min<int64_t>(workers_for(sort.rows * length, kSmallElements / 2.0), sort.rows);
  const Scratch<typename Row<Bits>::template Item<Index>> items(length < kSmallElements ? 0 : workers * 2 * length);
  parallel_ranges(workers, sort.rows, [&](int worker, int64_t begin, int64_t end) {
    for (int64_t first = begin * length; first < end * length; first += length) {
      const Row<Bits> row{static_cast<const Bits*>(sort.in.memory) + sort.in.offset + first,
                          static_cast<Bits*>(sort.values) + first, static_cast<int64_t*>(sort.indices) + first, length,
                          keys};
      if (length <= Row<Bits>::kLongestCounted) {
        row.sort_by_counting();
      } else if (length < kSmallElements) {
        row.sort_small();
      } else {
        row.sort_large(items.data() + worker * 2 * length);
      }
    }
  });
}

}  // namespace

void sort(const Sort& sort) {
  visit_bits(sort.in.dtype, [&]<class Bits>(Bits) {
    if (sort.length > std::numeric_limits<std::uint32_t>::max()) return sort_rows<Bits, std::uint64_t>(sort);
    sort_rows<Bits, std::uint32_t>(sort);
  });
}

}  // namespace plait::cpu
