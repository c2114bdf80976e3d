#include <algorithm>
#include <array>

#include "core/rounding.hpp"
#include "runtime/threads.hpp"

namespace plait {

// A worker starts on the same share of each job, which is then still in its cache, and goes on to the others' shares.
void share_ranges(int workers, int64_t count, RangeCall call, const void* context) {
  // Several ranges each, so that the others make up for a thread that is held back.
  constexpr int64_t kRangesEach = 8;
  constexpr int kMostShares = 64;
  struct alignas(64) Share {
    int64_t next, end;
  };
  const int64_t step = std::max<int64_t>(count / (workers * kRangesEach), 1), ranges = divide_up(count, step);
  const int count_of_shares = std::min(workers, kMostShares);
  std::array<Share, kMostShares> shares;
  for (int i = 0; i < count_of_shares; ++i)
    shares[i] = {divide_up(ranges * i, count_of_shares), divide_up(ranges * (i + 1), count_of_shares)};
  parallel_for(workers, [&](std::size_t worker) {
    for (int i = 0; i < count_of_shares; ++i) {
      Share& share = shares[(worker + i) % count_of_shares];
      while (__atomic_load_n(&share.next, __ATOMIC_RELAXED) < share.end) {
        const int64_t range = __atomic_fetch_add(&share.next, 1, __ATOMIC_RELAXED);
        if (range < share.end)
          call(context, static_cast<int>(worker), range * step, std::min((range + 1) * step, count));
      }
    }
  });
}

}  // namespace plait
