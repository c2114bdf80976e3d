#include <algorithm>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sort/keys.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

struct Candidate {
  std::uint64_t key;
  int64_t index;

  bool operator<(const Candidate& other) const { return key != other.key ? key < other.key : index < other.index; }
};

/// The `count` least of the candidates that it is given. It keeps more, and drops the worst of them when it is full.
class Shortlist {
 public:
  static int64_t room_for(int64_t count) { return count <= kMostInserted ? count + 1 : 2 * count; }

  Shortlist(Candidate* room, int64_t count) : items_(room), count_(count) {}

  /// Once it has been given `room_for(count)`, a later candidate needs a key below this.
  std::uint64_t bar() const { return items_[count_ - 1].key; }

  /// Indices must ascend.
  void add(Candidate candidate) {
    if (count_ <= kMostInserted) {
      int64_t i = size_;
      for (; i > 0 && candidate.key < items_[i - 1].key; --i) items_[i] = items_[i - 1];
      items_[i] = candidate;
      size_ = std::min(size_ + 1, count_);
      return;
    }
    items_[size_++] = candidate;
    if (size_ == room_for(count_)) drop_worst();
  }

  const Candidate* in_order() {
    if (count_ <= kMostInserted) return items_;
    drop_worst();
    std::sort(items_, items_ + count_);
    return items_;
  }

 private:
  // So few are quicker to keep in order.
  static constexpr int64_t kMostInserted = 16;

  void drop_worst() {
    std::nth_element(items_, items_ + count_ - 1, items_ + size_);
    size_ = count_;
  }

  Candidate* items_;
  int64_t count_, size_ = 0;
};

template <class Bits>
const Candidate* first_of_row(const Bits* in, int64_t length, int64_t count, Keys<Bits> key, Candidate* room) {
  Shortlist list(room, count);
  int64_t done = 0;
  for (; done < std::min(Shortlist::room_for(count), length); ++done) list.add({key(in[done]), done});
  constexpr int64_t kBlock = 256;
  for (Bits keys[kBlock]; done < length; done += kBlock) {
    Bits* const end = std::transform(in + done, in + std::min(done + kBlock, length), keys, key);
    const auto next = [&](Bits* from) {
      return std::find_if(from, end, [bar = static_cast<Bits>(list.bar())](Bits other) { return other < bar; });
    };
    for (Bits* found = next(keys); found != end; found = next(found + 1)) list.add({*found, done + (found - keys)});
  }
  return list.in_order();
}

}  // namespace

ir::Kernel offer_sort_first(const ir::SortFirst& asked) {
  // Keeping a shortlist is quicker than sorting while few elements get onto it.
  constexpr int64_t kLeastRatio = 16;
  if (asked.count > asked.x.size(-1) / kLeastRatio) return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::SortFirst& p, ir::Launch& launch) {
    const int64_t length = p.x.size(-1), rows = p.x.numel() / length, count = p.count;
    void* const values = launch.make(0);
    int64_t* const indices = launch.make<int64_t>(1);
    const int workers = std::min<int64_t>(workers_for(rows * length, kSmallElements), rows);
    // A gap of two cache lines keeps the workers apart.
    const int64_t room = Shortlist::room_for(count) + 2 * kAlignment / sizeof(Candidate);
    const Scratch<Candidate> candidates(workers * room);
    visit_bits(p.x.dtype, [&]<class Bits>(Bits) {
      const Keys<Bits> key(p.x.dtype, p.descending);
      parallel_ranges(workers, rows, [&](int worker, int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          const Bits* in = p.x.data<Bits>() + row * length;
          const Candidate* first = first_of_row(in, length, count, key, candidates.data() + worker * room);
          for (int64_t i = 0; i < count; ++i) {
            static_cast<Bits*>(values)[row * count + i] = in[first[i].index];
            indices[row * count + i] = first[i].index;
          }
        }
      });
    });
  });
}

}  // namespace plait::cpu
