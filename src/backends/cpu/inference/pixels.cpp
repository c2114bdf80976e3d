#include "backends/cpu/inference/pixels.hpp"

#include <algorithm>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu::inference {
namespace {

Slide with_padding_stored(Slide slide) {
  slide.input = slide.span();
  slide.padding = 0;
  return slide;
}

bool lies_in_pixels(const ir::Operand& x) {
  const Shape& strides = x.layout->strides;
  return strides[1] == 1 && (x.size(3) == 1 || strides[3] == x.size(1));
}

}  // namespace

Pixels::Pixels(const ir::Operand& x, const Window& given, bool stores_padding)
    : window(stores_padding ? Window{with_padding_stored(given.rows), with_padding_stored(given.columns)} : given),
      channels(x.size(1)),
      row_step(window.columns.input * channels),
      image_step(window.rows.input * row_step),
      data(x.data<const float>()),
      staged_(stores_padding || !lies_in_pixels(x) ? x.size(0) * image_step : 0) {
  const Shape& strides = x.layout->strides;
  if (staged_.data() == nullptr) {
    row_step = strides[2];
    image_step = strides[0];
    return;
  }
  const int64_t top = given.rows.padding - window.rows.padding, left = given.columns.padding - window.columns.padding;
  const int64_t height = std::min(x.size(2), window.rows.input - top);
  const int64_t width = std::min(x.size(3), window.columns.input - left);
  const Kernels& simd = *kernels();
  // Three planes are too few for a transposition in registers.
  const bool is_rgb = channels == 3 && strides[3] == 1;
  const int64_t rows = x.size(0) * window.rows.input;
  const int workers = workers_for(static_cast<double>(rows * row_step), conv::kElementsPerWorker);
  if (stores_padding || is_rgb) {
    conv::parallel_tasks(workers, rows, [&](int, int64_t task) {
      float* const line = staged_.data() + task * row_step;
      const int64_t row = task % window.rows.input - top;
      if (row < 0 || row >= height || width <= 0) return static_cast<void>(std::fill_n(line, row_step, 0.F));
      std::fill_n(line, left * channels, 0.F);
      std::fill(line + (left + width) * channels, line + row_step, 0.F);
      if (is_rgb)
        simd.interleave_three(data + task / window.rows.input * strides[0] + row * strides[2], strides[1], width,
                      line + left * channels);
    });
  }
  if (!is_rgb && height > 0 && width > 0) {
    Program copy;
    copy.shape = {x.size(0), channels, height, width};
    const Access inside{staged_.data(), float32, start_of(0, top, left), {image_step, 1, row_step, channels}};
    copy.outputs.push_back({inside, copy.load(x.access())});
    run_elementwise(copy);
  }
  data = staged_.data();
}

}  // namespace plait::cpu::inference
