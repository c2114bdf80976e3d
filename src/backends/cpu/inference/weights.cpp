#include "backends/cpu/inference/weights.hpp"

#include "backends/cpu/convolution/phases.hpp"

namespace plait::cpu::inference {
namespace {

std::shared_ptr<const Packed> pack_directly(const Filters& filters, const Panels& panels) {
  const int64_t channels = filters.channels, taps = filters.taps, lanes = panels.lanes();
  auto result = std::make_shared<Packed>(panels, channels * taps);
  // Channels that are gathered at a time, in L1.
  const int64_t most = std::min(channels, taps == 1 ? kDepth : divide_up(kDepth / 2, taps));
  const int64_t pieces = divide_up(channels, most);
  const int workers = workers_for(static_cast<double>(panels.width() * channels * taps), conv::kElementsPerWorker);
  const conv::PerWorker<float> gathered(workers, taps == 1 ? 0 : most * taps * conv::products().geometry.panel);
  conv::parallel_tasks(workers, panels.count() * pieces, [&](int worker, int64_t task) {
    const Panel panel = panels[task / pieces];
    const Part some{task % pieces * most, std::min(most, channels - task % pieces * most)};
    const int64_t width = panel.vectors * lanes;
    float* const to = result->panel(panels, task / pieces) + some.first * width;
    filters.gather(panel, lanes, some, taps == 1 ? to : gathered[worker]);
    for (int64_t tap = 0; taps > 1 && tap < taps; ++tap)
      for (int64_t c = 0; c < some.size; ++c)
        std::copy_n(gathered[worker] + (c * taps + tap) * width, width, to + (tap * channels + c) * width);
  });
  return result;
}

}  // namespace

void Filters::gather(Panel panel, int64_t lanes, Part some, float* to) const {
  const gemm::Kernels<float>& gemm = conv::products();
  const int64_t width = panel.vectors * lanes;
  const auto copy = [&](int64_t column, int64_t count, float* target) {
    const float* const from = data + column * column_step + some.first * channel_step;
    if (taps > 1 && channel_step == taps * tap_step)
      return gemm.pack({from, tap_step, column_step}, some.size * taps, count, {target, width, 0});
    for (int64_t tap = 0; tap < taps; ++tap)
      gemm.pack({from + tap * tap_step, channel_step, column_step}, some.size, count,
                {target + tap * width, taps * width, 0});
  };
  if (panel.last - panel.first == width - lanes) return copy(panel.first, width, to);
  copy(panel.first, width - lanes, to);
  copy(panel.last, lanes, to + width - lanes);
}

std::shared_ptr<const Packed> packed(const Filters& filters, const Panels& panels, Packing packing) {
  const bool is_winograd = packing == Packing::winograd;
  const int64_t groups = panels.group_of(panels.count()), columns = panels.columns_of({0, panels.count()}).size;
  const PackedForms::Key key{filters.offset,
                             filters.channels,
                             filters.taps,
                             filters.column_step,
                             filters.channel_step,
                             filters.tap_step,
                             groups,
                             columns,
                             panels.count(),
                             is_winograd ? -panels.lanes() : panels.lanes()};
  const std::size_t bytes = panels.width() * filters.channels * (is_winograd ? kPoints : filters.taps) * sizeof(float);
  const PackedForms::Found found = filters.cache != nullptr ? filters.cache->find(key, bytes) : PackedForms::Found();
  if (found.packed) return std::static_pointer_cast<const Packed>(found.packed);
  // A language model spends its time on single tokens, so its prompts do not repay a second copy of its weights.
  if (packing == Packing::direct_if_kept &&
      (!found.has_room || filters.cache->has_had_many_plain_uses() || !found.was_wanted))
    return nullptr;
  ++weights_packed();
  std::shared_ptr<const Packed> made = (is_winograd ? pack_for_winograd : pack_directly)(filters, panels);
  // Fresh pages for all of a model's weights would cost its first call more than the call itself.
  constexpr std::size_t kMostKeptAtOnce = 512 << 10;
  if (!found.has_room || (!found.was_wanted && bytes > kMostKeptAtOnce)) return made;
  const std::size_t taken = made->rows * panels.width() * sizeof(float) + made->strays.size() * sizeof(Stray);
  return std::static_pointer_cast<const Packed>(filters.cache->keep(key, made, taken));
}

}  // namespace plait::cpu::inference
