#include "backends/gpu/teams.hpp"

#include <bit>

namespace plait::gpu {
namespace {

// About as many threads as a compute unit keeps in flight.
constexpr int64_t kThreadsPerUnit = 2048;
// Neighbouring threads should together take at least a cache line, which is this many packs.
constexpr int64_t kLinePacks = 8;
// Splitting costs a second launch, which takes about as long as waiting for this many loads in turn.
constexpr int64_t kRoundsPerLaunch = 8;

int64_t round_up_to_power(int64_t count) { return static_cast<int64_t>(std::bit_ceil<std::uint64_t>(count)); }

}  // namespace

Teams::Teams(const DeviceFacts& facts, int threads, int64_t items, int64_t length, int64_t adjacent,
             int64_t most_rounds)
    : items_(items), adjacent_(std::min<int64_t>(round_up_to_power(adjacent), threads)) {
  const int64_t busy = divide_up(items * length, facts.compute_units * kThreadsPerUnit);
  const int64_t wanted_rounds = std::min(busy, most_rounds);
  const int64_t members = std::max(divide_up(length, wanted_rounds), std::min(length, kLinePacks / adjacent_));
  team_ = std::min(round_up_to_power(members), threads / adjacent_);
  rounds_ = divide_up(length, team_);
  if (rounds_ > std::max(wanted_rounds, kRoundsPerLaunch)) {
    splits_ = divide_up(rounds_, std::max(wanted_rounds, kRoundsPerLaunch / 2));
    rounds_ = divide_up(rounds_, splits_);
  }
  groups_ = divide_up(items, threads / team_);
}

void Teams::bind(Arguments& arguments) const {
  arguments.number("member_shift", std::countr_zero<std::uint64_t>(adjacent_));
  arguments.number("team_shift", std::countr_zero<std::uint64_t>(team_));
  arguments.size("items", items_);
  arguments.size("groups", groups_);
  arguments.size("splits", splits_);
  arguments.size("rounds", rounds_);
}

}  // namespace plait::gpu
