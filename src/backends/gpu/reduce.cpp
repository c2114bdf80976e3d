#include <bit>

#include <fmt/format.h>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/steps.hpp"
#include "backends/gpu/teams.hpp"
#include "backends/gpu/text.hpp"

// Each thread folds a short run of packs, lane by lane, and a tree then folds the team. Teams that split a row leave
// partial results, which the same kernel folds in a further pass. There are no atomics, so the order is fixed.
namespace plait::gpu {
namespace {

// Rounding error grows with the length of a serial sum, and only with the depth of a tree. Short runs also make many
// blocks, so that the last of them do not leave most of the device idle.
constexpr int64_t kMostRounds = 16;
// What a thread's accumulators may take over all its lanes: a block then needs 24 of the 32 KiB of shared memory that
// OpenCL promises. A Program with more reductions gets fewer lanes, and failing that, more launches.
constexpr std::size_t kStateBytes = 96;
constexpr std::size_t kFewestLanes = 2;
// Packs of results that fill a cache line.
constexpr int64_t kAdjacentPacks = 8;

// Three operands follow the tensors: the place among the reduced elements, the result's place, and the column.
constexpr const char* kOperands = R"(
#define PLACE (OPERANDS - 3)
#define RESULT (OPERANDS - 2)
)";

constexpr const char* kKernel = R"($teams
  Size base[OPERANDS] = {0};
  LOCATE(base, a.kept, item);
$declare
  const Size first = split * a.rounds * team, past = first + a.rounds * team;
  const Size end = item >= a.items ? 0 : past < a.length ? past : a.length;
  for (Size next = first + member; next < end; next += team) {
    Size at[OPERANDS];
    UNROLL for (int o = 0; o < OPERANDS; ++o) at[o] = base[o];
    LOCATE(at, a.reduced, next);
    const int count = lanes_from(at[COLUMN], a.columns);
    if (a.earlier_count == 0) {
$steps    } else {
      UNROLL for (int j = 0; j < LANES; ++j) if (j < count) {
        const Size slot = at[PLACE] + at[RESULT] + j * (a.step[PLACE] + a.step[RESULT]);
$resume      }
    }
  }
  const int live = a.lanes_are_reduced ? 1 : lanes_from(base[COLUMN], a.columns);
  if (a.lanes_are_reduced) {
    UNROLL for (int j = 1; j < LANES; ++j) {
$lanes    }
  }
  for (u32 gap = team / 2; gap > 0; gap /= 2) {
    UNROLL for (int j = 0; j < LANES; ++j) if (member >= gap && member < 2 * gap && j < live) {
$publish    }
    BARRIER;
    UNROLL for (int j = 0; j < LANES; ++j) if (member < gap && j < live) {
$collect    }
  }
  if (member == 0 && item < a.items) {
    UNROLL for (int j = 0; j < LANES; ++j) if (j < live) {
      const Size result = base[RESULT] + j * a.step[RESULT], slot = split * a.results + result;
      if (a.splits == 1) {
$finish      } else {
$suspend      }
    }
  }
)";

/// Writes the source for one Reduction. Its state is `totalN[lane]` and, for the `arg` kinds, `placeN[lane]`.
class Accumulator {
 public:
  /// Where a state is held.
  struct State {
    std::string total;
    std::string place;
  };

  Accumulator(const Program& program, std::size_t number)
      : reduction_(program.reductions[number]), type_(compute_type(program.steps[reduction_.step].dtype)), n_(number) {}

  /// The bytes of a state, counting a place as wide.
  std::size_t bytes() const { return element_size(type_) + (is_arg(reduction_.kind) ? 8 : 0); }

  State own(const char* lane) const {
    return {fmt::format("total{}[{}]", n_, lane), fmt::format("place{}[{}]", n_, lane)};
  }
  State fresh() const { return {fmt::format("v{}", reduction_.step), "at[PLACE] + j * a.step[PLACE]"}; }
  State shared(const char* thread) const {
    return {fmt::format("totals{}[j][{}]", n_, thread), fmt::format("places{}[j][{}]", n_, thread)};
  }
  State partial(const char* buffer) const {
    const auto section = [&](const std::string& type, std::size_t s) {
      return fmt::format("((GLOBAL {0}*)({1} + (u64)a.{1}_count * {2}))[slot]", type, buffer, s);
    };
    return {section(value_type(type_), 2 * n_), section("Size", 2 * n_ + 1)};
  }

  std::string declare() const {
    constexpr const char* kArrays = "  {0} {1}{2}[LANES];\n  SHARED {0} {1}s{2}[LANES][THREADS];\n";
    return fmt::format(kArrays, value_type(type_), "total", n_) +
           (is_arg(reduction_.kind) ? fmt::format(kArrays, "Size", "place", n_) : "") +
           fmt::format("  UNROLL for (int j = 0; j < LANES; ++j) {{ {} }}\n",
                       copy(own("j"), {identity(reduction_.kind, type_), "~(Size)0"}));
  }

  std::string copy(const State& to, const State& from) const {
    const std::string total = fmt::format("{} = {};", to.total, from.total);
    return is_arg(reduction_.kind) ? fmt::format("{} {} = {};", total, to.place, from.place) : total;
  }

  std::string fold(const State& into, const State& from) const {
    const std::string read = fmt::format("const {} x = {};", value_type(type_), from.total);
    if (!is_arg(reduction_.kind))
      return fmt::format("{{ {} {} = {}; }}", read, into.total, combine(reduction_.kind, type_, into.total, "x"));
    return fill(
        "{ $read const Size p = $p; if (x != x ? $t == $t || p < $q : x $beats $t || (x == $t && p < $q)) { $take } }",
        {{"read", read},
         {"p", from.place},
         {"t", into.total},
         {"q", into.place},
         {"beats", reduction_.kind == Reduce::argmin ? "<" : ">"},
         {"take", copy(into, {"x", "p"})}});
  }

  std::string finish() const {
    const State state = own("j");
    const std::string value = is_arg(reduction_.kind) ? cast(uint64, reduction_.dtype, state.place)
                                                      : cast(type_, reduction_.dtype, state.total);
    return fmt::format("result{}[result] = {};", n_, encode(reduction_.dtype, value));
  }

 private:
  const Reduction& reduction_;
  DType type_;
  std::size_t n_;
};

Code write_kernel(const Program& program, const Steps& steps) {
  std::string declare, fold, resume, lanes, publish, collect, finish, suspend;
  for (std::size_t r = 0; r < program.reductions.size(); ++r) {
    const Accumulator accumulator(program, r);
    const Accumulator::State own = accumulator.own("j");
    declare += accumulator.declare();
    fold += fmt::format("    if (j < count) {}\n", accumulator.fold(own, accumulator.fresh()));
    resume += fmt::format("        {}\n", accumulator.fold(own, accumulator.partial("earlier")));
    lanes += fmt::format("      {}\n", accumulator.fold(accumulator.own("0"), own));
    publish += fmt::format("      {}\n", accumulator.copy(accumulator.shared("THREAD"), own));
    collect += fmt::format("      {}\n", accumulator.fold(own, accumulator.shared("THREAD + (gap << a.member_shift)")));
    finish += fmt::format("        {}\n", accumulator.finish());
    suspend += fmt::format("        {}\n", accumulator.copy(accumulator.partial("later"), own));
  }
  return {fill(kKernel, {{"teams", Teams::kSource},
                         {"declare", declare},
                         {"steps", steps.source(fold)},
                         {"resume", resume},
                         {"lanes", lanes},
                         {"publish", publish},
                         {"collect", collect},
                         {"finish", finish},
                         {"suspend", suspend}}),
          kOperands};
}

/// What one launch walks.
struct Pass {
  Axes kept;
  Axes reduced;
  bool lanes_are_reduced = false;
};

Pass first_pass(const Program& program, const Steps& steps, Axes& axes, bool needs_places) {
  const std::size_t place = steps.operands();
  int64_t places = 1;
  int64_t results = 1;
  for (std::size_t d = axes.size(); d-- > 0;) {
    if (!contains(program.reduced, d)) {
      axes[d].strides[place + 1] = std::exchange(results, results * axes[d].size);
    } else if (needs_places) {
      axes[d].strides[place] = std::exchange(places, places * axes[d].size);
    }
  }
  Pass pass;
  for (std::size_t d = 0; d < axes.size(); ++d)
    (contains(program.reduced, d) ? pass.reduced : pass.kept).push_back(axes[d]);
  sort_by_density(pass.kept, steps.weights());
  sort_by_density(pass.reduced, steps.weights());
  pass.lanes_are_reduced = pass.kept.empty() || (!pass.reduced.empty() &&
                                                 !is_denser(pass.kept.back(), pass.reduced.back(), steps.weights()));
  return pass;
}

/// Walks partial results, which lie as `[splits, results]`.
Pass further_pass(const Format& format, int64_t splits, int64_t results) {
  Pass pass;
  pass.reduced.emplace_back(splits, format.operands).strides[format.operands - 3] = results;
  pass.kept.emplace_back(results, format.operands).strides[format.operands - 2] = 1;
  pass.lanes_are_reduced = results < format.lanes;
  return pass;
}

void reduce_together(Launcher& launcher, const Program& program, std::size_t state_bytes) {
  const Steps steps(program);
  const bool needs_places = std::any_of(program.reductions.begin(), program.reductions.end(),
                                        [](const Reduction& reduction) { return is_arg(reduction.kind); });
  const int operands = static_cast<int>(steps.operands()) + 3;
  Axes axes = steps.axes(operands);
  Pass pass = first_pass(program, steps, axes, needs_places);
  const int64_t results = count(pass.kept);
  const Format format{!fits_31_bits(axes), rank_class(axes.size(), std::max(pass.kept.size(), pass.reduced.size())),
                      operands, std::min<int>(steps.lanes(), std::bit_floor(kStateBytes / state_bytes))};
  Variant variant("plait_reduce", format);
  steps.describe(variant);
  for (const Reduction& reduction : program.reductions) variant.add(reduction.kind, reduction.step, reduction.dtype);

  Scratch earlier;
  Scratch later;
  int64_t earlier_count = 0;
  while (true) {
    const Pack pack = pack_innermost(pass.lanes_are_reduced ? pass.reduced : pass.kept, operands, format.lanes);
    const int64_t length = count(pass.reduced);
    const int64_t adjacent = pass.lanes_are_reduced ? 1 : std::min(pass.kept.back().size, kAdjacentPacks);
    Teams teams;
    int64_t later_count = 0;
    const auto bind = [&](Arguments& arguments) {
      steps.bind(arguments);
      for (std::size_t r = 0; r < program.reductions.size(); ++r)
        arguments.buffer({"result", r}, program.reductions[r].dtype, program.reductions[r].memory);
      arguments.buffer("earlier", "u64", earlier.get());
      arguments.buffer("later", "u64", later.get());
      arguments.size("earlier_count", earlier_count);
      arguments.size("later_count", later_count);
      arguments.size("results", results);
      arguments.size("length", length);
      arguments.number("lanes_are_reduced", pass.lanes_are_reduced);
      teams.bind(arguments);
      arguments.pack(pack);
      arguments.space("kept", pass.kept);
      arguments.space("reduced", pass.reduced);
    };
    const Kernel kernel = launcher.find(variant, bind, [&] { return write_kernel(program, steps); });
    teams = Teams(launcher.facts(), kernel.threads, count(pass.kept), length, adjacent, kMostRounds);
    later_count = teams.splits() > 1 ? teams.splits() * results : 0;
    // Passes take turns with two buffers, and each leaves at most half as much as the one before. Both are allocated
    // before anything is stored, so that running out of memory leaves the outputs untouched.
    if (earlier_count == 0 && later_count > 0) {
      const std::size_t split_bytes = results * program.reductions.size() * 2 * sizeof(std::uint64_t);
      later = Scratch(launcher.pool(), teams.splits() * split_bytes);
      earlier = Scratch(launcher.pool(), teams.splits() / 2 * split_bytes);
    }
    launcher.launch(variant, kernel, teams.blocks(), bind);
    if (teams.splits() == 1) return;
    pass = further_pass(format, teams.splits(), results);
    earlier.swap(later);
    earlier_count = later_count;
  }
}

}  // namespace

void reduce(Launcher& launcher, const Program& program) {
  std::size_t bytes = 0;
  const Reduction* const begin = program.reductions.begin();
  for (const Reduction* next = begin; next != program.reductions.end(); ++next) {
    const std::size_t more = Accumulator(program, next - begin).bytes();
    if ((bytes + more) * kFewestLanes > kStateBytes) {
      // Outputs wait for the last part, since they may lie on inputs that the others read.
      Program part = program;
      part.outputs.clear();
      part.reductions = {begin, next};
      reduce_together(launcher, part, bytes);
      part.outputs = program.outputs;
      part.reductions = {next, program.reductions.end()};
      return reduce(launcher, part);
    }
    bytes += more;
  }
  reduce_together(launcher, program, bytes);
}

}  // namespace plait::gpu
