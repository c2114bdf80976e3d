#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sort/keys.hpp"
#include "backends/cpu/sort/radix.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

using Word = std::uint64_t;

// Counting is quadratic, but has no branch to mispredict and no table to clear.
constexpr int64_t kLongestCounted = 64;
constexpr int kMostSharers = 32;

/// What one pass tells of some keys.
template <class Bits>
struct Survey {
  Bits least, most;
  Bits varying;   // the bits in which a key differs from the row's first
  Bits descents;  // 0 if the keys are in order

  void merge(const Survey& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    varying |= other.varying;
    descents |= other.descents;
  }
};

/// One row of a Sort. Values are copied from the input at the end, so that they keep their bits.
template <class Bits>
struct Row {
  const Bits* in;
  Bits* values;
  int64_t* indices;
  int64_t length;
  Keys<Bits> key;

  void sort_by_counting() const {
    Bits keys[kLongestCounted];
    std::transform(in, in + length, keys, key);
    for (int64_t i = 0; i < length; ++i) {
      Bits before = 0;
      for (int64_t j = 0; j < i; ++j) before += keys[j] <= keys[i];
      for (int64_t j = i + 1; j < length; ++j) before += keys[j] < keys[i];
      values[before] = in[i];
      indices[before] = i;
    }
  }
};

/// Sorts words that hold an index below the leading bits of its key, and then the few that tie by the bits that follow.
/// Meanwhile the row's values hold the keys, and its indices one of the two arrays of words.
template <class Bits>
class LongRow {
 public:
  /// `counts` is for a RadixSort of `parts`.
  LongRow(const Row<Bits>& row, int parts, int64_t* counts)
      : row_(row), parts_(parts), counts_(counts), index_bits_(std::bit_width<Word>(row.length - 1)) {}

  void sort(Word* spare) {
    const Survey<Bits> survey = make_keys();
    if (survey.descents == 0) return keep_order();
    least_ = survey.least;
    lowest_bit_ = std::countr_zero(survey.varying);
    const int high = std::bit_width<Word>(survey.most - survey.least), low = next_low(high, row_.length);
    Word* const words = reinterpret_cast<Word*>(row_.indices);
    in_parts([words, keys = row_.values, least = least_, low, shift = index_bits_](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) words[i] = Word{static_cast<Bits>(keys[i] - least)} >> low << shift | i;
    });
    Word* const sorted = RadixSort(parts_, counts_)(words, spare, row_.length, index_bits_, high - low);
    break_ties(sorted, sorted == words ? spare : words, row_.length, low);
    in_parts([sorted, row = row_, mask = index_mask()](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) row.indices[i] = static_cast<int64_t>(sorted[i] & mask);
      for (int64_t i = begin; i < end; ++i) row.values[i] = row.in[row.indices[i]];
    });
  }

 private:
  template <class F>
  void in_parts(const F& f) const {
    parallel_parts(parts_, row_.length, [&](int, int64_t begin, int64_t end) { F{f}(begin, end); });
  }

  Word index_mask() const { return (Word{1} << index_bits_) - 1; }

  static Survey<Bits> make_keys(Row<Bits> row, int64_t begin, int64_t end) {
    Bits* const keys = row.values;
    std::transform(row.in + begin, row.in + end, keys + begin, row.key);
    const Bits origin = row.key(row.in[0]), first = keys[begin];
    const bool descends = begin > 0 && first < row.key(row.in[begin - 1]);
    Survey<Bits> survey{first, first, static_cast<Bits>(first ^ origin), descends};
    for (int64_t i = begin + 1; i < end; ++i)
      survey.merge({keys[i], keys[i], static_cast<Bits>(keys[i] ^ origin), keys[i] < keys[i - 1]});
    return survey;
  }

  Survey<Bits> make_keys() const {
    Survey<Bits> surveys[kMostSharers];
    parallel_parts(parts_, row_.length,
                   [&](int part, int64_t begin, int64_t end) { surveys[part] = make_keys(row_, begin, end); });
    for (int part = 1; part < parts_; ++part) surveys[0].merge(surveys[part]);
    return surveys[0];
  }

  void keep_order() const {
    in_parts([row = row_](int64_t begin, int64_t end) {
      std::copy(row.in + begin, row.in + end, row.values + begin);
      std::iota(row.indices + begin, row.indices + end, begin);
    });
  }

  /// Where a round that sorts `length` keys by the bits below `high` stops.
  int next_low(int high, int64_t length) const {
    // Beyond the bits that tell evenly spread keys apart. Floating numbers spend most of these on the exponent.
    constexpr int kMargin = 8;
    const int64_t wanted = round_up(std::bit_width<Word>(length) + kMargin, RadixSort::digit_width(length));
    return std::max<int>(lowest_bit_, high - std::min<int64_t>(wanted, 64 - index_bits_));
  }

  /// Finishes words that are in order of their keys' bits from `high` up.
  void break_ties(Word* words, Word* spare, int64_t length, int high) const {
    if (high == lowest_bit_) return;
    const Word mask = index_mask();
    for (int64_t end = 1; end < length; ++end) {
      if ((words[end] ^ words[end - 1]) > mask) continue;
      const int64_t begin = end - 1;
      while (end < length && (words[end] ^ words[begin]) <= mask) ++end;
      sort_tied(words + begin, spare + begin, end - begin, high);
    }
  }

  void sort_tied(Word* words, Word* spare, int64_t length, int high) const {
    constexpr int64_t kLongestInserted = 24;
    const auto key_of = [keys = row_.values, mask = index_mask()](Word word) { return keys[word & mask]; };
    if (length <= kLongestInserted) {
      for (int64_t i = 1; i < length; ++i)
        for (int64_t j = i; j > 0 && key_of(words[j]) < key_of(words[j - 1]); --j) std::swap(words[j], words[j - 1]);
      return;
    }
    if (std::is_sorted(words, words + length, [&](Word a, Word b) { return key_of(a) < key_of(b); })) return;
    const int low = next_low(high, length);
    for (int64_t i = 0; i < length; ++i)
      words[i] = Word{static_cast<Bits>(key_of(words[i]) - least_)} >> low << index_bits_ | (words[i] & index_mask());
    if (RadixSort(1, counts_)(words, spare, length, index_bits_, high - low) == spare)
      std::copy_n(spare, length, words);
    break_ties(words, spare, length, low);
  }

  Row<Bits> row_;
  int parts_;
  int64_t* counts_;
  int index_bits_;
  Bits least_ = 0;
  int lowest_bit_ = 0;
};

template <class Bits>
void sort_rows(const Sort& sort) {
  const int64_t length = sort.length;
  const Keys<Bits> keys(sort.in.dtype, sort.descending);
  const auto row = [&](int64_t i) {
    return Row<Bits>{static_cast<const Bits*>(sort.in.memory) + sort.in.offset + i * length,
                     static_cast<Bits*>(sort.values) + i * length, static_cast<int64_t*>(sort.indices) + i * length,
                     length, keys};
  };
  if (const int parts = std::min(workers_for(length, 4 * kSmallElements), kMostSharers); parts > sort.rows) {
    const Scratch<Word> spare(length);
    const Scratch<int64_t> counts(parts * RadixSort::kMostDigits);
    for (int64_t i = 0; i < sort.rows; ++i) LongRow<Bits>(row(i), parts, counts.data()).sort(spare.data());
    return;
  }
  const int workers = std::min<int64_t>(workers_for(sort.rows * length, kSmallElements / 2.0), sort.rows);
  const bool is_small = length < kSmallElements;
  const Scratch<Word> spare(is_small ? 0 : workers * length);
  parallel_ranges(workers, sort.rows, [&](int worker, int64_t begin, int64_t end) {
    if (length <= kLongestCounted) {
      for (int64_t i = begin; i < end; ++i) row(i).sort_by_counting();
      return;
    }
    Word small_spare[kSmallElements];
    int64_t counts[RadixSort::kMostDigits];
    for (int64_t i = begin; i < end; ++i)
      LongRow<Bits>(row(i), 1, counts).sort(is_small ? small_spare : spare.data() + worker * length);
  });
}

}  // namespace

void sort(const Sort& sort) {
  visit_bits(sort.in.dtype, [&]<class Bits>(Bits) { sort_rows<Bits>(sort); });
}

}  // namespace plait::cpu
