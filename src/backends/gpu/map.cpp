#include <cstdlib>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/packs.hpp"
#include "backends/gpu/steps.hpp"

namespace plait::gpu {
namespace {

// Where an operand is transposed, threads that went along whole rows would use one element of each sector that they
// touch. They go down strips one cache line wide instead, so that a block covers a square.
void walk_in_strips(Axes& axes, const Pack& pack, const PerOperand& weights) {
  constexpr int64_t kStripPacks = 8;
  if (axes.size() < 2 || axes.back().size < 2 * kStripPacks) return;
  const std::size_t rows = axes.size() - 2;
  bool transposed = false;
  for (std::size_t o = 0; o < weights.size(); ++o)
    transposed |= weights[o] != 0 && std::abs(axes[rows].strides[o]) == 1 && std::abs(pack.steps[o]) > 1;
  if (!transposed) return;
  Axis strips = axes.back();
  strips.size = divide_up(strips.size, kStripPacks);
  for (int64_t& stride : strips.strides) stride *= kStripPacks;
  axes.back().size = kStripPacks;
  axes.insert_at(rows, std::move(strips));
}

}  // namespace

void map(Launcher& launcher, const Program& program) {
  const Steps steps(program);
  const int operands = static_cast<int>(steps.operands()) + 1;
  Axes axes = steps.axes(operands);
  sort_by_density(axes, steps.weights());
  const Format format{!fits_31_bits(axes), rank_class(program.shape.size(), axes.size()), operands, steps.lanes()};
  const Pack pack = pack_innermost(axes, operands, format.lanes);
  if (axes.size() < format.rank) walk_in_strips(axes, pack, steps.weights());

  Variant variant("plait_map", format);
  steps.describe(variant);
  const auto bind = [&](Arguments& arguments) {
    steps.bind(arguments);
    bind_packs(arguments, axes, pack);
  };
  launcher.launch_threads(variant, count(axes), bind, [&] { return Code{kLocatePack + ('\n' + steps.source(""))}; });
}

}  // namespace plait::gpu
