// The extremes of long rows of bools, which are known as soon as one true, or one false, is met.

#include <algorithm>
#include <atomic>

#include "backends/cpu/interpreter/reader.hpp"
#include "backends/cpu/interpreter/reduce.hpp"

namespace plait::cpu {
namespace {

class Search {
 public:
  Search(const Plan& plan, int64_t outer, int64_t length)
      : plan_(plan),
        results_(plan, outer, 1),
        length_(length),
        tile_(widest_read(plan, length)),
        wanted_(plan.program.reductions[0].kind == Reduce::max || plan.program.reductions[0].kind == Reduce::argmax) {}

  /// The first place from `begin` to `end` that has what is wanted, or else the row's length.
  int64_t find(Reader& reader, int64_t row, int64_t begin, int64_t end) const {
    const FoldKernel& kernel = fold_kernel(wanted_ ? Reduce::argmax : Reduce::argmin, bool_);
    for (; begin < end; begin += tile_) {
      const int64_t count = std::min(tile_, end - begin);
      reader.read(row * length_ + begin, count);
      std::byte value{};
      int64_t place = 0;
      kernel.rows({&value, &place}, reader.folded(0), 0, 1, count);
      if (value == static_cast<std::byte>(wanted_)) return begin + place;
    }
    return length_;
  }

  /// As `find`, from the second chunk on. Threads give up on chunks that come after a find.
  int64_t find_together(int64_t row) const {
    std::atomic<int64_t> first = length_;
    share_folding(plan_, divide_up(length_, kLongestRow) - 1, [&](int64_t begin, int64_t end) {
      std::byte* scratch = PLAIT_SCRATCH(plan_.scratch_bytes());
      Reader reader(plan_, scratch);
      for (int64_t at = (begin + 1) * kLongestRow; at <= end * kLongestRow && at < first; at += kLongestRow) {
        const int64_t place = find(reader, row, at, std::min(at + kLongestRow, length_));
        int64_t known = first;
        while (place < known && !first.compare_exchange_weak(known, place)) continue;
      }
    });
    return first;
  }

  void put(int64_t row, int64_t place) const {
    std::byte* room = PLAIT_SCRATCH(Accumulators::bytes(plan_, 1));
    const Accumulators result(plan_, 1, room);
    *result.at(0, 0).values = static_cast<std::byte>((place < length_) == wanted_);
    if (is_arg(result.kind(0))) *result.at(0, 0).places = place < length_ ? place : 0;
    results_.put(result, 0, 1, 0, row);
  }

 private:
  const Plan& plan_;
  Results results_;
  int64_t length_, tile_;
  bool wanted_;
};

}  // namespace

bool can_stop_early(const Plan& plan) {
  const Program& program = plan.program;
  return program.outputs.empty() && program.reductions.size() == 1 && program.reductions[0].kind >= Reduce::min &&
         plan.values[plan.folded[0]].dtype == bool_;
}

void search_rows(const Plan& plan, int64_t outer, int64_t length) {
  const Search search(plan, outer, length);
  // Threads share a few rows by chunks, but only once the first chunk has been found wanting.
  const bool shares_rows = length <= kLongestRow || outer >= thread_count();
  const int64_t alone = shares_rows ? length : kLongestRow;
  share_folding(plan, shares_rows ? outer : 1, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    Reader reader(plan, scratch);
    for (int64_t row = begin; row < (shares_rows ? end : outer); ++row) {
      const int64_t place = search.find(reader, row, 0, alone);
      search.put(row, place < length || shares_rows ? place : search.find_together(row));
    }
  });
}

}  // namespace plait::cpu
