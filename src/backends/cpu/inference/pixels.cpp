#include "backends/cpu/inference/pixels.hpp"

#include <algorithm>

#include "backends/cpu/inference/kernels.hpp"
#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu::inference {

void stage_pixels(const ir::Operand& x, int64_t top, int64_t left, int64_t width, Band band, float* to) {
  const Shape& strides = x.layout->strides;
  const int64_t channels = x.size(1), row_step = width * channels, lines = band.images.size * band.rows.size;
  // The part of `x` that lies in the band.
  const int64_t first = std::max<int64_t>(band.rows.first - top, 0);
  const int64_t rows = std::min(band.rows.first + band.rows.size - top, x.size(2)) - first;
  const int64_t columns = std::min(x.size(3), width - left);
  const float* const from = x.data<const float>() + band.images.first * strides[0];
  // Three planes are too few for a transposition in registers.
  const bool is_rgb = channels == 3 && strides[3] == 1;
  if (is_rgb || rows < band.rows.size || columns < width) {
    const Kernels& simd = *kernels();
    const int workers = workers_for(static_cast<double>(lines * row_step), conv::kElementsPerWorker);
    conv::parallel_tasks(workers, lines, [&](int, int64_t i) {
      float* const line = to + i * row_step;
      const int64_t row = band.rows.first + i % band.rows.size - top;
      if (row < 0 || row >= x.size(2) || columns <= 0) return static_cast<void>(std::fill_n(line, row_step, 0.F));
      std::fill_n(line, left * channels, 0.F);
      std::fill(line + (left + columns) * channels, line + row_step, 0.F);
      if (is_rgb)
        simd.interleave_three(from + i / band.rows.size * strides[0] + row * strides[2], strides[1], columns,
                              line + left * channels);
    });
  }
  if (is_rgb || rows <= 0 || columns <= 0) return;
  Program copy;
  copy.shape = {band.images.size, channels, rows, columns};
  Access source = x.access();
  source.offset += band.images.first * strides[0] + first * strides[2];
  const int64_t corner = (first + top - band.rows.first) * row_step + left * channels;
  const Access inside{to, float32, corner, {band.rows.size * row_step, 1, row_step, channels}};
  copy.outputs.push_back({inside, copy.load(source)});
  run_elementwise(copy);
}

}  // namespace plait::cpu::inference
