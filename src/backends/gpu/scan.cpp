#include <limits>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/teams.hpp"
#include "backends/gpu/text.hpp"

// A team moves along its line in rounds: each member scans a pack, the team scans the packs' totals, and the round's
// total carries over. Lines that are split take two launches. The first finds each part's total, and in the second a
// team begins with an extra round over the totals of the parts before its own.
namespace plait::gpu {
namespace {

// More lanes than the widest access needs, since the team pays for its barriers once a pack.
constexpr int kLanes = 8;
// Lines that fill a cache line with single elements.
constexpr int64_t kAdjacentLines = 32;

constexpr const char* kKernel = R"($teams
  SHARED $T exchange[THREADS];
  GLOBAL $T* const totals = (GLOBAL $T*)total_bits;
  const Size outer = item / a.inner, start = outer * a.length * a.inner + (item - outer * a.inner);
  $T carry = $identity;
  for (Offset turn = a.writes && a.splits > 1 ? -1 : 0; turn < (Offset)a.rounds; ++turn) {
    const Size column = ((split * a.rounds + turn) * team + member) * LANES, at = start + column * a.inner;
    const int count = turn >= 0 && item < a.items ? lanes_from(column, a.length) : 0;
    const Pack_$B loaded = load_$B(in + a.in_offset + at, a.inner, count);
    $T total = $identity, running[LANES];
    if (turn < 0 && item < a.items)
      for (Size part = member; part < split; part += team) total = fold(total, totals[part * a.items + item]);
    UNROLL for (int j = 0; j < LANES; ++j) {
      if (j < count) total = fold(total, $element);
      running[j] = total;
    }
    exchange[THREAD] = total;
    BARRIER;
    for (u32 gap = 1; gap < team; gap *= 2) {
      if (member >= gap) total = fold(exchange[THREAD - (gap << a.member_shift)], total);
      BARRIER;
      exchange[THREAD] = total;
      BARRIER;
    }
    const $T before = member == 0 ? carry : fold(carry, exchange[THREAD - (1u << a.member_shift)]);
    carry = fold(carry, exchange[THREAD + ((team - 1 - member) << a.member_shift)]);
    Pack_$B scanned = {{0}};
    UNROLL for (int j = 0; j < LANES; ++j) put_$B(&scanned, j, $result);
    store_$B(out + at, a.inner, a.writes ? count : 0, &scanned);
    BARRIER;
  }
  if (!a.writes && member == 0 && item < a.items) totals[split * a.items + item] = carry;
)";

Code write_kernel(Reduce kind, DType dtype) {
  const std::string type = value_type(dtype);
  return {
      fill(kKernel, {{"teams", Teams::kSource},
                     {"T", type},
                     {"B", bits_type(dtype)},
                     {"identity", identity(kind, dtype)},
                     {"element", decode(dtype, "lane_" + bits_type(dtype) + "(&loaded, j)")},
                     {"result", encode(dtype, "fold(before, running[j])")}}),
      fill("FUNCTION $T fold($T x, $T y) { return $fold; }", {{"T", type}, {"fold", combine(kind, dtype, "x", "y")}})};
}

}  // namespace

void scan(Launcher& launcher, const Scan& scan) {
  const DType dtype = scan.in.dtype;
  const int64_t lines = scan.outer * scan.inner;
  Variant variant("plait_scan",
                  {.wide = lines * scan.length > std::numeric_limits<std::int32_t>::max(), .lanes = kLanes});
  variant.add(scan.kind, dtype);
  Teams teams;
  Scratch totals;
  bool writes = false;
  const auto bind = [&](Arguments& arguments) {
    arguments.access("in", scan.in);
    arguments.buffer("out", dtype, scan.out);
    arguments.buffer("total_bits", "u64", totals.get());
    arguments.size("length", scan.length);
    arguments.size("inner", scan.inner);
    arguments.number("writes", writes);
    teams.bind(arguments);
  };
  const Kernel kernel = launcher.find(variant, bind, [&] { return write_kernel(scan.kind, dtype); });
  teams = Teams(launcher.facts(), kernel.threads, lines, divide_up(scan.length, kLanes),
                std::min(scan.inner, kAdjacentLines), std::numeric_limits<int64_t>::max());
  if (teams.splits() > 1) {
    totals = Scratch(launcher.pool(), teams.splits() * lines * sizeof(std::uint64_t));
    launcher.launch(variant, kernel, teams.blocks(), bind);
  }
  writes = true;
  launcher.launch(variant, kernel, teams.blocks(), bind);
}

}  // namespace plait::gpu
