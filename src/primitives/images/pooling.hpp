#pragma once

// Pooling of images `[batch, channels, rows, columns]` or `[channels, rows, columns]`.

#include <plait/nn/pooling.hpp>

#include "primitives/images/windows.hpp"

namespace plait {

/// If it `finds_places`, the indices are the row-major places of the maxima in their planes, or -1 for padding alone.
ValuesAndIndices window_maxima(In x, const Window& window, bool finds_places);
/// The windows are not dilated. Only `count_include_pad` and `divisor_override` are read from the options.
Tensor window_means(In x, const Window& window, const nn::functional::AvgPoolOptions& options);
Tensor box_means(In x, Boxes boxes);
/// For each window along `slide`, how many of its places lie within `margin` of the input.
Tensor places_within(const Slide& slide, int64_t margin, Device device);

/// Ranges along a dimension of places. `bounds` is int64 `[planes or 1, count, 2]`, with the first place and the end of
/// each, and none is empty or longer than `longest`.
struct Ranges {
  Tensor bounds;
  int64_t longest;
};
/// Over the last dimensions of the floating `x`, of which there is one for each of one to three `ranges`. The indices
/// are those of `window_maxima`, and both results are row-major.
ValuesAndIndices box_maxima(In x, std::vector<Ranges> ranges);

// What those share.

/// The slabs of the inputs or the outputs of a pooling, whichever have `shape`. It reads `given`, and if it is done
/// whole it has `bytes` of temporaries besides any copy of that.
Slabs pooling_slabs(const Shape& shape, In given, const Window& window, double bytes, bool copies_strided = true);

/// Of a result that lies as the images `x` do.
inline Blueprint like_images(In x, const Shape& shape, DType dtype) {
  return {shape, dtype, x.device(), x.ndim() == 4 && has_channels_last(x)};
}

/// One number for each window, in a shape that broadcasts to its taps.
inline Tensor for_each_tap(In y) { return y.unsqueeze(-3).unsqueeze(-3); }

}  // namespace plait
