#pragma once

// Operations that read an image at other places. An input is `[batch, channels, places...]`, and a size such as
// `stride` is one number, or one for each dimension of the places.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// Give `size` or `scale_factor`.
struct InterpolateOptions {
  Dims size = {};
  std::vector<double> scale_factor = {};
  /// `"nearest"`, `"nearest-exact"` or `"area"`; `"linear"`, `"bilinear"` or `"trilinear"` for places of one, two or
  /// three dimensions; or for two, `"bicubic"` or `"lanczos"`.
  std::string_view mode = "nearest";
  /// Lines up the centres of the corner places, instead of their outer edges.
  std::optional<bool> align_corners = {};
  /// Samples by the ratio of the sizes, once they are rounded, instead of by `scale_factor`.
  bool recompute_scale_factor = false;
  /// Widens the filter as the image shrinks, as Pillow does. For `"bilinear"`, `"bicubic"` and `"lanczos"`, which needs
  /// it.
  bool antialias = false;
};
/// Resizes the places of `input`, which is floating, or `uint8` if they have two dimensions. The nearest modes take any
/// dtype. @unbound
[[nodiscard]] PLAIT_API Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

struct GridSampleOptions {
  /// `"bilinear"`, which in a volume is trilinear, `"nearest"` or `"bicubic"`.
  std::string_view mode = "bilinear";
  /// What lies outside the input: `"zeros"`, `"border"` or `"reflection"`.
  std::string_view padding_mode = "zeros";
  /// Takes -1 and 1 for the centres of the corner places, instead of their outer edges.
  bool align_corners = false;
};
/// Reads an image or a volume at the points of `grid`, which is `[batch, places..., coordinates]`. A point is `x, y` or
/// `x, y, z`, where `x` runs from -1 to 1 along the last dimension of `input`. @positional @optional(align_corners)
[[nodiscard]] PLAIT_API Tensor grid_sample(const Tensor& input, const Tensor& grid,
                                           const GridSampleOptions& options = {});

struct AffineGridOptions {
  /// As in `grid_sample`.
  bool align_corners = false;
};
/// The grid with which `grid_sample` gives a result of `size`, under the affine maps `theta`: `[batch, 2, 3]` for
/// images, or `[batch, 3, 4]` for volumes. @positional @optional(align_corners)
[[nodiscard]] PLAIT_API Tensor affine_grid(const Tensor& theta, const Shape& size, AffineGridOptions options = {});

struct PatchOptions {
  Dims dilation = 1;
  Dims padding = 0;
  Dims stride = 1;
};
/// im2col: each window of an image as a column of `[batch, channels * taps, windows]`. The batch may be left out.
/// @positional
[[nodiscard]] PLAIT_API Tensor unfold(const Tensor& input, const Dims& kernel_size, const PatchOptions& options = {});
/// col2im, the adjoint of `unfold`: puts each column in its window of an image, and sums where those overlap.
/// @positional
[[nodiscard]] PLAIT_API Tensor fold(const Tensor& input, const Dims& output_size, const Dims& kernel_size,
                                    const PatchOptions& options = {});

/// Turns `[..., channels * r * r, height, width]` into `[..., channels, height * r, width * r]`.
[[nodiscard]] PLAIT_API Tensor pixel_shuffle(const Tensor& input, std::int64_t upscale_factor);
/// The inverse of `pixel_shuffle`.
[[nodiscard]] PLAIT_API Tensor pixel_unshuffle(const Tensor& input, std::int64_t downscale_factor);
/// Splits the channels into `groups`, and takes one from each in turn.
[[nodiscard]] PLAIT_API Tensor channel_shuffle(const Tensor& input, std::int64_t groups);

}  // namespace plait::nn::functional
