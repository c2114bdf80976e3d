#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace plait {

/// Rectangles in an image of `height` by `width`: one for each of `rows` with each of `columns`. None is empty, and
/// neither end of a range lies before that of the range before it.
struct Boxes {
  struct Range {
    std::int64_t first, end;
  };

  std::int64_t height, width;
  std::vector<Range> rows, columns;

  std::int64_t inputs() const { return height * width; }
  std::int64_t outputs() const { return std::ssize(rows) * std::ssize(columns); }
};

/// How a window moves along one dimension. Tap `t` of output place `o` lies at `place(o, t)` in the input, and is
/// padding if that is outside it. Every size is positive, but for `padding`, which may have any sign.
struct Slide {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t padding = 0;

  std::int64_t place(std::int64_t o, std::int64_t t) const { return o * stride + t * dilation - padding; }
  /// From the first tap of a window to its last.
  std::int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// From the first tap of the first window to the last of the last.
  std::int64_t span() const { return (output - 1) * stride + extent(); }
  bool meets_padding() const { return padding > 0 || span() - padding > input; }
  /// Without dilation: the part of each window that lies in the input.
  std::vector<Boxes::Range> ranges() const {
    std::vector<Boxes::Range> parts(output);
    for (std::int64_t o = 0; o < output; ++o)
      parts[o] = {std::max<std::int64_t>(place(o, 0), 0), std::min(place(o, kernel), input)};
    return parts;
  }
  /// At stride 1: the windows over the output that hold, in reverse, the taps that read each input place.
  Slide reversed() const { return {output, input, kernel, 1, dilation, extent() - 1 - padding}; }
};

/// A window that moves over an image.
struct Window {
  Slide rows;
  Slide columns;

  std::int64_t inputs() const { return rows.input * columns.input; }
  std::int64_t outputs() const { return rows.output * columns.output; }
  std::int64_t taps() const { return rows.kernel * columns.kernel; }
  bool meets_padding() const { return rows.meets_padding() || columns.meets_padding(); }
  bool has_unit_stride() const { return rows.stride == 1 && columns.stride == 1; }
  /// Whether each output reads just the input at its own place.
  bool is_pointwise() const {
    return taps() == 1 && has_unit_stride() && rows.padding == 0 && columns.padding == 0 && rows.input == rows.output &&
           columns.input == columns.output;
  }
  bool is_dilated() const { return rows.dilation > 1 || columns.dilation > 1; }
  Boxes boxes() const { return {rows.input, columns.input, rows.ranges(), columns.ranges()}; }
  Window reversed() const { return {rows.reversed(), columns.reversed()}; }
};

}  // namespace plait
