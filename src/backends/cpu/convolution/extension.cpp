// Padding that repeats the input, a plane at a time, so that the narrow margins are written while it is in cache.

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {
namespace {

void extend(const ir::Extension& p, ir::Launch& launch) {
  const Shape& shape = launch.results[0].shape;
  const std::size_t rank = shape.size();
  const int64_t size = element_size(p.x.dtype), width = p.x.size(-1), new_width = shape[rank - 1];
  const int64_t depth = rank > 2 ? p.x.size(-3) : 1, new_depth = rank > 2 ? shape[rank - 3] : 1;
  const int64_t plane = p.x.size(-2) * width, new_plane = shape[rank - 2] * new_width;
  const char* const x = p.x.data<char>();
  char* const y = launch.make<char>();
  const CopyLoop copy = kernels().copy[p.x.dtype];
  const int workers = workers_for(static_cast<double>(numel(shape)), conv::kElementsPerWorker);
  conv::parallel_tasks(workers, numel(shape) / new_plane, [&](int, int64_t number) {
    const int64_t slice = number % new_depth;
    const ir::PlaceRun& deep = *std::ranges::find_if(
        p.runs[0], [slice](const ir::PlaceRun& run) { return slice >= run.to && slice < run.to + run.length; });
    const int64_t source = (number / new_depth * depth + deep.from + (slice - deep.to) * deep.step) * plane;
    for (const ir::PlaceRun& down : p.runs[1]) {
      for (const ir::PlaceRun& across : p.runs[2])
        copy(y + (number * new_plane + down.to * new_width + across.to) * size, {new_width, 1},
             x + (source + down.from * width + across.from) * size, {down.step * width, across.step}, down.length,
             across.length);
    }
  });
}

}  // namespace

ir::Kernel offer_extension(const ir::Extension& asked) {
  // Tiny planes cost a call for each margin, and large ones are better shared among threads.
  constexpr int64_t kLeastPlane = 64, kMostPlane = 1 << 18;
  const int64_t plane = asked.x.size(-2) * asked.x.size(-1);
  if (!asked.x.layout->is_contiguous() || plane < kLeastPlane || plane > kMostPlane) return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::Extension& p, ir::Launch& launch) { extend(p, launch); });
}

}  // namespace plait::cpu
