// From integers to how often each occurs, and back.

#include <algorithm>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/simd/kernels.hpp"
#include "core/dtypes.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

/// Neighbouring elements go to tables that are `gap` apart, so that a run of one value does not wait on one counter.
constexpr int64_t kTurns = 4;

template <class T>
void tally(const void* elements, int64_t begin, int64_t end, std::uint64_t least, std::uint64_t bins, int64_t* counts,
           int64_t gap) {
  const T* in = static_cast<const T*>(elements);
  const auto add = [=](T value, int64_t turn) {
    if (const std::uint64_t bin = static_cast<std::uint64_t>(+value) - least; bin < bins) ++counts[turn * gap + bin];
  };
  for (; begin + kTurns <= end; begin += kTurns) {
    T batch[kTurns];
    for (int64_t turn = 0; turn < kTurns; ++turn) batch[turn] = in[begin + turn];
    for (int64_t turn = 0; turn < kTurns; ++turn) add(batch[turn], turn);
  }
  for (; begin < end; ++begin) add(in[begin], 0);
}

void count_values(const void* in, DType dtype, int64_t size, int64_t least, int64_t bins, int64_t* counts) {
  const auto loop =
      visit_dtype(dtype, []<class T>(T) { return &tally<std::conditional_t<std::is_integral_v<T>, T, bool>>; });
  std::fill_n(counts, bins, 0);
  if (size < kSmallElements || bins > size / 8) return loop(in, 0, size, least, bins, counts, 0);

  constexpr int64_t kMostTakingTurns = 1024, kPage = 512;
  const int parts = workers_for(size, std::max(kSmallElements, 4 * bins));
  const int64_t turns = bins <= kMostTakingTurns ? kTurns : 1;
  // Threads that write within the same page prefetch lines away from each other.
  const int64_t room = turns * bins + kPage;
  const Scratch<int64_t> tables(parts * room);
  parallel_parts(parts, size, [&](int part, int64_t begin, int64_t end) {
    std::fill_n(tables.data() + part * room, turns * bins, 0);
    loop(in, begin, end, least, bins, tables.data() + part * room, turns == 1 ? 0 : bins);
  });
  for (int64_t table = 0; table < parts * turns; ++table) {
    const int64_t* some = tables.data() + table / turns * room + table % turns * bins;
    for (int64_t bin = 0; bin < bins; ++bin) counts[bin] += some[bin];
  }
}

/// -1 if a count is negative or the sum overflows.
int64_t total_count(const int64_t* counts, int64_t size) {
  std::uint64_t total = 0, signs = 0;
  for (int64_t k = 0; k < size; ++k) {
    total += counts[k];
    signs |= total | counts[k];
  }
  return signs >> 63 == 0 ? static_cast<int64_t>(total) : -1;
}

/// Writes `size` elements, from number `first` on, of the places that are each repeated by their count.
void repeat_places(const int64_t* counts, int64_t places, int64_t first, int64_t size, int64_t* out) {
  // Writing this many whatever the count spares a short run its mispredicted branch.
  constexpr int64_t kAlways = 4, kLongRun = 32;
  const CopyLoop fill = kernels().copy[int64];
  int64_t k = 0;
  for (; k < places && first > 0 && counts[k] <= first; ++k) first -= counts[k];
  for (; k < places && size > 0; ++k, first = 0) {
    const int64_t count = std::min<std::uint64_t>(counts[k] - first, size);
    if (count <= kAlways && size >= kAlways) {
      std::fill_n(out, kAlways, k);
    } else if (const int64_t place = k; count >= kLongRun) {
      fill(out, {0, 1}, &place, {0, 0}, 1, count);
    } else {
      std::fill_n(out, count, k);
    }
    out += count;
    size -= count;
  }
}

}  // namespace

ir::Kernel offer_count_values(const ir::CountValues& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::CountValues& p, ir::Launch& launch) {
    count_values(p.x.data(), p.x.dtype, p.x.numel(), p.least, p.bins, launch.make<int64_t>());
  });
}

ir::Kernel offer_repeat_places(const ir::RepeatPlaces& asked) {
  return make_kernel(asked, {row_major_as(int64)}, [](const ir::RepeatPlaces& p, ir::Launch& launch) {
    const int64_t total = total_count(p.counts.data<int64_t>(), p.counts.numel());
    if (total < 0) return false;
    launch.results[0].shape = {total};
    int64_t* const out = launch.make<int64_t>();
    // Each thread first skips the counts before its part.
    const int parts = workers_for(static_cast<double>(total), std::max(4 * kSmallElements, p.counts.numel()));
    parallel_parts(parts, total, [&](int, int64_t begin, int64_t end) {
      repeat_places(p.counts.data<int64_t>(), p.counts.numel(), begin, end - begin, out + begin);
    });
    return true;
  });
}

}  // namespace plait::cpu
