#pragma once

#include <algorithm>

#include "backends/cpu/inference/kernels.hpp"
#include "backends/cpu/inference/pixels.hpp"

namespace plait::cpu::inference {

/// Says where the input of each row lies.
class Windows {
 public:
  /// A row of a matrix is one segment.
  Windows(const float* x, int64_t row_step, int64_t length) : x(x), length(length), offsets{0}, row_step_(row_step) {}

  /// A segment is a tap, or with `joins_taps` a row of them wherever that lies together.
  Windows(const Pixels& pixels, int64_t groups, bool joins_taps)
      : x(pixels.data), length(pixels.channels / groups), group_step(length), pixels_(&pixels) {
    const auto& [rows, columns] = pixels.window;
    const int64_t joined = joins_taps && groups == 1 && columns.dilation == 1 ? columns.kernel : 1;
    length *= joined;
    for (int64_t i = 0; i < rows.kernel; ++i)
      for (int64_t j = 0; j < columns.kernel; j += joined)
        offsets.push_back(pixels.start_of(0, i * rows.dilation, j * columns.dilation));
    if (pixels.window.is_pointwise() && pixels.row_step == columns.input * pixels.channels &&
        pixels.image_step == rows.input * pixels.row_step) {
      row_step_ = pixels.channels;
      pixels_ = nullptr;
    }
  }

  /// Writes what a Sweep takes.
  void describe(Part part, int64_t columns, Row* rows) const {
    if (pixels_ != nullptr) {
      describe_pixels(part, columns, rows);
    } else {
      for (int64_t i = 0; i < part.size; ++i)
        rows[i] = {(part.first + i) * row_step_, (part.first + i) * columns, kAllPresent};
    }
    std::fill_n(rows + part.size, kTileRows, rows[part.size - 1]);
  }

  const float* x;
  int64_t length, group_step = 0;
  InlineVector<int64_t, 49> offsets;

 private:
  /// The taps of output `o` that are padding, as bits that are `step` apart.
  static std::uint64_t outside(const Slide& slide, int64_t o, int64_t step) {
    std::uint64_t bits = 0;
    for (int64_t tap = 0; tap < slide.kernel; ++tap)
      if (const int64_t place = slide.place(o, tap); place < 0 || place >= slide.input)
        bits |= std::uint64_t{1} << tap * step;
    return bits;
  }

  // A window that meets padding has at most 64 taps. Bits of rows times bits of columns are the taps where they cross.
  void describe_pixels(Part part, int64_t width, Row* rows) const {
    const Slide down = pixels_->window.rows, across = pixels_->window.columns;
    const bool has_padding = pixels_->window.meets_padding();
    std::uint64_t all_rows = 0;
    for (int64_t tap = 0; has_padding && tap < down.kernel; ++tap) all_rows |= std::uint64_t{1} << tap * across.kernel;
    const std::uint64_t all_columns = has_padding ? kAllPresent >> (64 - across.kernel) : 0;
    const int64_t last_inside = across.input - across.extent(), step = across.stride * pixels_->channels;
    int64_t column = part.first % across.output, row = part.first / across.output % down.output;
    int64_t image = part.first / across.output / down.output, place = part.first * width;
    for (const Row* const end = rows + part.size; rows < end; column = 0) {
      const std::uint64_t present = has_padding ? ~(outside(down, row, across.kernel) * all_columns) : kAllPresent;
      int64_t left = across.place(column, 0), start = pixels_->start_of(image, down.place(row, 0), left);
      for (const int64_t stop = std::min(across.output, column + (end - rows)); column < stop; ++column) {
        *rows = {start, place, present};
        if (left < 0 || left > last_inside) rows->present &= ~(all_rows * outside(across, column, 1));
        ++rows;
        start += step;
        place += width;
        left += across.stride;
      }
      if (++row < down.output) continue;
      row = 0;
      ++image;
    }
  }

  int64_t row_step_ = 0;
  const Pixels* pixels_ = nullptr;
};

}  // namespace plait::cpu::inference
