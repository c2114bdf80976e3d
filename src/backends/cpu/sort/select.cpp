// Selection by counting: each round tallies the keys that are still in question by their leading bits, and keeps the
// bucket in which the wanted one lies. It neither copies a row nor takes memory that grows with one.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <mutex>
#include <span>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sort/compare.hpp"
#include "backends/cpu/sort/keys.hpp"

namespace plait::cpu {
namespace {

// Rounds over the row itself are few with the wider digit. Once the keys fit on the stack, a small table is quicker.
constexpr int kRowDigit = 11;
constexpr int kStackDigit = 8;
constexpr int64_t kMostStacked = 4096;
constexpr int64_t kMostCompared = 24;
constexpr int64_t kBatch = 256;

/// The wanted key is number `rank` among the `count` from `low` to `low + span`.
template <class Bits>
struct Candidates {
  int64_t rank, count;
  Bits low = 0, span = std::numeric_limits<Bits>::max();

  int shift(int digit) const { return std::max<int>(std::bit_width(span) - digit, 0); }

  template <class Count>
  void tally(std::span<const Bits> keys, int digit, Count* counts) const {
    const Bits origin = low;
    const int by = shift(digit);
    for (const Bits key : keys) ++counts[static_cast<Bits>(key - origin) >> by];
  }

  template <class Count>
  void keep_bucket(int digit, const Count* counts) {
    std::uint64_t bucket = 0;
    const int by = shift(digit);
    while (bucket < std::uint64_t{span} >> by && rank >= counts[bucket]) rank -= counts[bucket++];
    count = counts[bucket];
    low += static_cast<Bits>(bucket << by);
    span = static_cast<Bits>(std::min((std::uint64_t{1} << by) - 1, span - (bucket << by)));
  }

  /// Moves the candidates to the front.
  std::span<Bits> filter(std::span<Bits> keys) const {
    const Bits origin = low, most = span;
    std::size_t kept = 0;
    for (const Bits key : keys) {
      keys[kept] = key;
      kept += static_cast<Bits>(key - origin) <= most ? 1 : 0;
    }
    return keys.first(kept);
  }
};

template <class Bits>
class Selector {
 public:
  Selector(const Bits* in, int64_t length, Keys<Bits> key, int parts)
      : in_(in), length_(length), key_(key), parts_(parts) {}

  int64_t place_of(int64_t rank) const {
    Candidates<Bits> left{rank, length_};
    while (left.count > kMostStacked && left.span > 0) narrow_in_row(left);
    if (left.span > 0) narrow_on_stack(left);
    return place_among_equals(left.low, left.rank);
  }

 private:
  /// Calls `f` with batches of the candidates' keys.
  template <class F>
  void for_candidates(const Candidates<Bits>& left, int64_t begin, int64_t end, const F& f) const {
    for (Bits keys[kBatch]; begin < end; begin += kBatch) {
      const std::span<Bits> all(keys, std::transform(in_ + begin, in_ + std::min(begin + kBatch, end), keys, key_));
      f(left.count == length_ ? all : left.filter(all));
    }
  }

  void narrow_in_row(Candidates<Bits>& left) const {
    using Counts = std::array<int64_t, 1 << kRowDigit>;
    Counts totals{};
    std::mutex adding;
    parallel_parts(parts_, length_, [&](int, int64_t begin, int64_t end) {
      Counts counts{};
      for_candidates(left, begin, end, [&](std::span<Bits> keys) { left.tally(keys, kRowDigit, counts.data()); });
      const std::lock_guard lock(adding);
      for (std::size_t i = 0; i < counts.size(); ++i) totals[i] += counts[i];
    });
    left.keep_bucket(kRowDigit, totals.data());
  }

  /// Leaves only keys that equal the wanted one.
  void narrow_on_stack(Candidates<Bits>& left) const {
    Bits stack[kMostStacked];
    std::atomic<int64_t> filled = 0;
    parallel_parts(parts_, length_, [&](int, int64_t begin, int64_t end) {
      for_candidates(left, begin, end, [&](std::span<Bits> keys) {
        if (keys.empty()) return;
        // Memory that another library shares may change between two rounds.
        const int64_t start = std::min(filled.fetch_add(std::ssize(keys), std::memory_order_relaxed), kMostStacked);
        std::copy_n(keys.data(), std::min(std::ssize(keys), kMostStacked - start), stack + start);
      });
    });
    if (filled != left.count || left.rank >= left.count) return;
    std::span<Bits> keys(stack, left.count);
    while (left.count > kMostCompared) {
      Bits least = keys[0], most = keys[0];
      for (const Bits key : keys) {
        least = std::min(least, key);
        most = std::max(most, key);
      }
      left.low = least;
      left.span = most - least;
      if (left.span == 0) return;
      std::uint16_t counts[1 << kStackDigit] = {};
      left.tally(keys, kStackDigit, counts);
      left.keep_bucket(kStackDigit, counts);
      keys = left.filter(keys);
    }
    std::sort(keys.begin(), keys.end());
    left.low = keys[left.rank];
    left.rank -= std::lower_bound(keys.begin(), keys.end(), left.low) - keys.begin();
  }

  /// Of the element that has `wanted` as its key, after `rank` others.
  int64_t place_among_equals(Bits wanted, int64_t rank) const {
    constexpr int64_t kStretch = 64;
    const auto is_equal = [key = key_, wanted](Bits element) { return key(element) == wanted; };
    int64_t place = 0;
    for (; place + kStretch < length_; place += kStretch) {
      Bits equals = 0;
      for (int64_t i = 0; i < kStretch; ++i) equals += is_equal(in_[place + i]) ? 1 : 0;
      if (static_cast<int64_t>(equals) > rank) break;
      rank -= static_cast<int64_t>(equals);
    }
    while (place + 1 < length_ && !(is_equal(in_[place]) && rank-- == 0)) ++place;
    return place;
  }

  const Bits* in_;
  int64_t length_;
  Keys<Bits> key_;
  int parts_;
};

}  // namespace

ir::Kernel offer_select_rank(const ir::SelectRank& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::SelectRank& p, ir::Launch& launch) {
    const int64_t length = p.x.size(-1), rows = p.x.numel() / length, rank = p.rank;
    int64_t* const places = launch.make<int64_t>();
    const int sharers = workers_for(length, 4 * kSmallElements);
    const int parts = sharers > rows ? sharers : 1;
    const int workers = parts > 1 ? 1 : std::min<int64_t>(workers_for(rows * length, kSmallElements), rows);
    visit_bits(p.x.dtype, [&]<class Bits>(Bits) {
      const Keys<Bits> key(p.x.dtype, p.descending);
      const Bits* in = p.x.data<Bits>();
      parallel_ranges(workers, rows, [&](int, int64_t begin, int64_t end) {
        if (suits_comparing(p.x.dtype, end - begin, length))
          return select_by_comparing(in + begin * length, p.x.dtype, end - begin, length, p.descending, rank,
                                     places + begin);
        for (int64_t row = begin; row < end; ++row)
          places[row] = Selector(in + row * length, length, key, parts).place_of(rank);
      });
    });
  });
}

}  // namespace plait::cpu
