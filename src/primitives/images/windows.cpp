#include "primitives/images/windows.hpp"

#include <algorithm>

namespace plait {
namespace {

/// The places of `images` that are in the window's span. The span starts at 0 if `is_padded`.
Tensor shared_part(Tensor images, const Window& window, bool is_padded) {
  for (const auto& [dim, slide] : {std::pair(-2, window.rows), std::pair(-1, window.columns)}) {
    const int64_t first = std::max<int64_t>(-slide.padding, 0);
    const int64_t length = std::max<int64_t>(std::min(slide.input, slide.span() - slide.padding) - first, 0);
    images = images.narrow(dim, length == 0 ? 0 : is_padded ? first + slide.padding : first, length);
  }
  return images;
}

Shape span_shape(const Shape& shape, const Window& window) {
  return ending_in(shape, {window.rows.span(), window.columns.span()});
}

/// The windows of images that hold exactly the window's span.
Array spread_out(Array images, const Window& window) {
  Layout& layout = images.layout;
  const int64_t row = layout.strides[layout.rank() - 2];
  const int64_t column = layout.strides.back();
  layout.shape = windows_shape(layout.shape, window);
  check_shape("the windows of a convolution or pooling", layout.shape);
  layout.strides = ending_in(layout.strides, {row * window.rows.dilation, column * window.columns.dilation});
  layout.strides.push_back(row * window.rows.stride);
  layout.strides.push_back(column * window.columns.stride);
  return images;
}

/// How many neighbouring taps never lie on one place.
int64_t disjoint_taps(const Slide& slide) {
  return slide.output == 1 ? slide.kernel : std::min(slide.kernel, (slide.stride - 1) / slide.dilation + 1);
}

bool tiles_exactly(const Slide& slide) {
  return disjoint_taps(slide) == slide.kernel && slide.span() == slide.kernel * slide.output;
}

Tensor sum_over_span(Tensor windows, const Shape& shape, const Window& window) {
  if (windows.numel() == 0) return windows.new_zeros(shape);
  if (tiles_exactly(window.rows) && tiles_exactly(window.columns)) {
    Tensor sums = windows.new_empty(shape);
    Array source = array_of(windows);
    windows = Tensor();
    fusion::write(spread_out(array_of(sums), window), std::move(source));
    return sums;
  }
  Tensor sums = windows.new_zeros(shape);
  const Tensor places = wrap(spread_out(array_of(sums), window));
  const int64_t height = disjoint_taps(window.rows);
  const int64_t width = disjoint_taps(window.columns);
  for (int64_t i = 0; i < window.rows.kernel; i += height) {
    for (int64_t j = 0; j < window.columns.kernel; j += width) {
      const auto block = [&](In x) {
        return x.narrow(-4, i, std::min(height, window.rows.kernel - i))
            .narrow(-3, j, std::min(width, window.columns.kernel - j));
      };
      const Tensor target = block(places);
      Array sum = array_of(target + block(windows));
      fusion::write(array_of(target), std::move(sum));
    }
  }
  return sums;
}

/// `slab` as one of images that have `rows` by `columns` places, all of which it holds.
Slab over_all_places(Slab slab, int64_t rows, int64_t columns) {
  slab.whole = ending_in(slab.whole, {rows, columns});
  for (const std::size_t back : {1, 2}) slab.widen(slab.whole.size() - back);
  return slab;
}

/// Cuts the slab `other` of `region` along each dimension of places that `given` is cut along. `ends(slide, first,
/// last)` gives the first and last places of `other` that go with those of `given`.
template <class Ends>
void match_places(Region& region, const Slab& given, Slab& other, const Ends& ends) {
  for (const std::size_t back : {1, 2}) {
    const std::size_t d = given.whole.size() - back;
    if (!given.cuts(d)) continue;
    Slide& slide = back == 1 ? region.window.columns : region.window.rows;
    const auto [first, last] = ends(slide, given.first[d], given.first[d] + given.sizes[d] - 1);
    // Places that meet only padding still get one of the other's, since no kernel takes an empty image.
    other.first[d] = std::clamp<int64_t>(first, 0, other.whole[d] - 1);
    other.sizes[d] = std::clamp(last, other.first[d], other.whole[d] - 1) - other.first[d] + 1;
    slide.padding = region.inputs.first[d] - slide.place(region.outputs.first[d], 0);
    slide.input = region.inputs.sizes[d];
    slide.output = region.outputs.sizes[d];
  }
}

}  // namespace

Region region_of_outputs(const Slab& outputs, const Window& window) {
  Region region{over_all_places(outputs, window.rows.input, window.columns.input), outputs, window};
  match_places(region, outputs, region.inputs, [](const Slide& slide, int64_t first, int64_t last) {
    return std::pair(slide.place(first, 0), slide.place(last, slide.kernel - 1));
  });
  return region;
}

Region region_of_inputs(const Slab& inputs, const Window& window) {
  Region region{inputs, over_all_places(inputs, window.rows.output, window.columns.output), window};
  match_places(region, inputs, region.outputs, [](const Slide& slide, int64_t first, int64_t last) {
    // Rounding the first down too keeps the padding from being negative.
    return std::pair((first + slide.padding - slide.extent() + 1) / slide.stride,
                     (last + slide.padding) / slide.stride);
  });
  return region;
}

Shape input_shape(const Shape& shape, const Window& window) {
  return ending_in(shape, {window.rows.input, window.columns.input});
}

Shape output_shape(const Shape& shape, const Window& window) {
  return ending_in(shape, {window.rows.output, window.columns.output});
}

Shape windows_shape(const Shape& shape, const Window& window) {
  const auto& [rows, columns] = window;
  return followed_by(batch_shape(shape), {rows.kernel, columns.kernel, rows.output, columns.output});
}

Tensor windows_of(In images, const Window& window, Scalar fill) {
  Tensor spanned = shared_part(images, window, false);
  if (window.meets_padding()) {
    const Tensor padded = images.new_full(span_shape(images.shape(), window), fill);
    shared_part(padded, window, true).copy_(spanned);
    spanned = padded;
  }
  return wrap(spread_out(array_of(spanned), window));
}

Tensor overlap_add(Tensor windows, const Window& window) {
  const Shape shape = input_shape(batch_shape(windows.shape()), window);
  // Without a handle, pending windows are computed straight into their places.
  Tensor sums = sum_over_span(std::move(windows), span_shape(shape, window), window);
  if (sums.shape() == shape && window.rows.padding == 0 && window.columns.padding == 0) return sums;
  const Tensor inside = shared_part(sums, window, true);
  if (inside.shape() == shape) return inside.clone();
  Tensor whole = sums.new_zeros(shape);
  shared_part(whole, window, false).copy_(inside);
  return whole;
}

}  // namespace plait
