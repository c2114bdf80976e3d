#pragma once

#include "backends/gpu/launcher.hpp"

namespace plait::gpu {

/// How threads share independent `items`, each a row of `length` packs to fold. A team within one block takes an item,
/// each member taking every `team`th pack. Where that would leave the device idle, the rows are cut into `splits`
/// parts, each for a team in a block of its own. All of it follows from the sizes, so a fold always has the same order.
class Teams {
 public:
  /// Serves only to declare the arguments.
  Teams() = default;
  /// A block has `threads`. `adjacent` consecutive items lie side by side in memory, and so go to consecutive threads.
  /// No member takes more than `most_rounds` packs.
  Teams(const DeviceFacts& facts, int threads, int64_t items, int64_t length, int64_t adjacent, int64_t most_rounds);

  int64_t splits() const { return splits_; }
  int64_t blocks() const { return groups_ * splits_; }
  void bind(Arguments& arguments) const;

  /// Defines `member`, `item` (which may be past `a.items`) and `split`. Members are `1 << a.member_shift` threads
  /// apart, and a split has `a.rounds` packs for each of them.
  static constexpr const char* kSource = R"(
  const u32 team = 1u << a.team_shift;
  const u32 member = THREAD >> a.member_shift & (team - 1);
  const u32 neighbour = THREAD & ((1u << a.member_shift) - 1);
  const u32 seat = (THREAD >> (a.member_shift + a.team_shift) << a.member_shift) + neighbour;
  const Size split = a.splits == 1 ? 0 : (Size)BLOCK / a.groups;
  const Size item = ((Size)BLOCK - split * a.groups) * (THREADS >> a.team_shift) + seat;)";

 private:
  int64_t items_ = 0;
  int64_t adjacent_ = 1;
  int64_t team_ = 1;
  int64_t rounds_ = 0;
  int64_t splits_ = 1;
  int64_t groups_ = 0;
};

}  // namespace plait::gpu
