#include "backends/cpu/convolution/phases.hpp"

#include <algorithm>

#include "backends/cpu/convolution/kernels.hpp"
#include "backends/cpu/partition.hpp"
#include "core/fail.hpp"

namespace plait::cpu::conv {

int64_t staged_size(int64_t planes, int64_t size) {
  check_shape("the padded input of a convolution or pooling", {planes, size});
  return planes * size;
}

PhasedSlide::PhasedSlide(const Slide& slide, bool is_whole) : Slide(slide), length(output + (extent() - 1) / stride) {
  for (int64_t t = 0; t < kernel; ++t) remainders.push_back(t * dilation % stride);
  if (is_whole) length = std::max(length, divide_up(input + padding, stride));
  // Vectors interleave two phases.
  if (is_whole && stride == 2) remainders.push_back(1);
  std::sort(remainders.begin(), remainders.end());
  remainders.erase(std::unique(remainders.begin(), remainders.end()), remainders.end());
}

int64_t PhasedSlide::phase_of(int64_t remainder) const {
  const auto found = std::lower_bound(remainders.begin(), remainders.end(), remainder);
  return (found != remainders.end() && *found == remainder ? found : remainders.end()) - remainders.begin();
}

Phases::Phases(const Window& window, bool is_whole, const Slide& depth)
    : rows(window.rows, is_whole), columns(window.columns, is_whole), depth(depth), pitch(columns.length) {
  // Adding to a vector that overlaps the last one stored would stall.
  if (is_whole) pitch = std::max(pitch, round_up(columns.output, products().geometry.lanes));
  const int64_t count = std::ssize(rows.remainders) * std::ssize(columns.remainders);
  is_input = !is_whole && window.is_pointwise() && pitch % products().geometry.lanes == 0 && depth.padding == 0 &&
             depth.span() == depth.input;
  plane_size = staged_size(count, staged_size(rows.length, pitch)) + (is_input ? 0 : kSlack);
  size = staged_size(depth.span(), plane_size);
  for (int64_t i = 0; i < rows.extent(); i += rows.dilation)
    for (int64_t j = 0; j < columns.extent(); j += columns.dilation)
      taps.push_back(start(rows.phase_of(i % rows.stride), columns.phase_of(j % columns.stride)) +
                     i / rows.stride * pitch + j / columns.stride);
  for (int64_t t = 0; t < (depth.kernel - 1) * window.taps(); ++t)
    taps.push_back(taps[t] + depth.dilation * plane_size);
}

std::span<const Piece> cut_into_pieces(const Phases& phases, int64_t image_size, Part outputs, int64_t panel_size,
                                       Piece* pieces) {
  const auto [first, count] = outputs;
  const auto [lanes, panel] = products().geometry;
  const int64_t width = phases.columns.output;
  int64_t slice = first / width / phases.rows.output % phases.depth.output;
  int64_t image = first / width / phases.rows.output / phases.depth.output;
  const int64_t slice_step = phases.depth.stride * phases.plane_size;
  int64_t row = first / width % phases.rows.output;
  int64_t column = first % width;
  std::size_t made = 0;
  for (int64_t done = 0; done < count;) {
    const int64_t room = panel_size == 0 ? lanes : std::min(lanes, panel - done % panel);
    const int64_t length = std::min({room, width - column, count - done});
    pieces[made++] = {image * image_size + slice * slice_step + row * phases.pitch + column,
                      panel_size == 0 ? done : done / panel * panel_size + done % panel, length};
    done += length;
    column += length;
    if (column < width) continue;
    column = 0;
    if (++row < phases.rows.output) continue;
    row = 0;
    if (++slice < phases.depth.output) continue;
    slice = 0;
    ++image;
  }
  return {pieces, made};
}

Staged::Staged(const Phases& phases, const float* x, int64_t channels)
    : memory_(phases.is_input ? 0 : staged_size(channels, phases.size)), data_(phases.is_input ? x : memory_.data()) {
  if (phases.is_input) return;
  const Slide& depth = phases.depth;
  const int64_t inputs = phases.rows.input * phases.columns.input, span = depth.span();
  const float* const after = x + channels * depth.input * inputs;
  const Kernels& simd = kernels();
  const int workers = workers_for(static_cast<double>(channels * phases.size), kElementsPerWorker);
  parallel_ranges(workers, channels * span, [&](int, int64_t begin, int64_t end) {
    for (int64_t plane = begin, channel = begin / span, place = begin % span; plane < end; ++plane) {
      float* const staged = memory_.data() + plane * phases.plane_size;
      std::fill_n(staged, phases.plane_size, 0.F);
      if (const int64_t slice = place - depth.padding; slice >= 0 && slice < depth.input)
        simd.stage(phases, x + (channel * depth.input + slice) * inputs, after, 0, staged);
      if (++place < span) continue;
      place = 0;
      ++channel;
    }
  });
}

}  // namespace plait::cpu::conv
