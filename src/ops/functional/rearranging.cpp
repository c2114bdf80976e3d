#include <plait/nn/resampling.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/patches.hpp"
#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

Window patch_window(const char* name, const Shape& image, const Dims& kernel_size, const PatchOptions& options) {
  const Shape kernel = sizes_of(name, "kernel_size", kernel_size, 2, 1);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, 2, 1);
  const Shape padding = sizes_of(name, "padding", options.padding, 2, 0);
  const Shape stride = sizes_of(name, "stride", options.stride, 2, 1);
  const auto slide = [&](std::size_t d) {
    Slide along{image[d], 1, kernel[d], stride[d], dilation[d], padding[d]};
    const int64_t room = image[d] + 2 * padding[d] - along.extent();
    if (room < 0)
      fail<ShapeError>("{}: a kernel of {} with dilation {} does not fit in an image of {} with padding {}", name,
                       kernel, dilation, image, padding);
    along.output = room / stride[d] + 1;
    return along;
  };
  const Window window{slide(0), slide(1)};
  check_shape(name, {kernel[0], kernel[1], window.rows.output, window.columns.output});
  return window;
}

/// A copy of `x`, whose dimensions from the channels on are `split`, put in `order` and merged into `sizes`. The first
/// `channel_parts` of the order make up the new channels, which stay last in memory if they were.
Tensor rearranged(In x, const Shape& split, Dims order, int64_t channel_parts, Shape sizes) {
  const bool are_last = has_channels_last(x) && x.ndim() == std::ssize(sizes) + 1;
  if (are_last) {
    std::rotate(order.begin(), order.begin() + channel_parts, order.end());
    std::rotate(sizes.begin(), sizes.begin() + 1, sizes.end());
  }
  Shape parts(x.shape().begin(), x.shape().end() - sizes.size()), merged = parts;
  Dims permutation = dim_range(0, std::ssize(parts));
  for (const int64_t d : order) permutation.push_back(std::ssize(merged) + d);
  for (const int64_t size : split) parts.push_back(size);
  for (const int64_t size : sizes) merged.push_back(size);
  const Tensor y = row_major_copy(x.reshape(parts).permute(permutation)).view(merged);
  return standalone(are_last ? y.movedim(-1, 1) : y);
}

void check_shuffle(const char* name, In x, int64_t factor) {
  if (x.ndim() < 3) fail<DimensionError>("{}: input {} has fewer than 3 dimensions", name, x.shape());
  if (factor < 1 || factor > INT32_MAX) fail<ValueError>("{}: {} is not between 1 and {}", name, factor, INT32_MAX);
}

}  // namespace

Tensor unfold(In x, const Dims& kernel_size, const PatchOptions& options) {
  check_places("unfold", x, 2);
  return to_patches(x, patch_window("unfold", {x.size(-2), x.size(-1)}, kernel_size, options));
}

Tensor fold(In x, const Dims& output_size, const Dims& kernel_size, const PatchOptions& options) {
  if (x.ndim() != 2 && x.ndim() != 3)
    fail<DimensionError>("fold: input {} is not [batch, channels * taps, windows], or that without the batch",
                         x.shape());
  const Window window = patch_window("fold", sizes_of("fold", "output_size", output_size, 2, 1), kernel_size, options);
  if (x.size(-2) % window.taps() != 0 || x.size(-1) != window.outputs())
    fail<ShapeError>("fold: input {} must end in a multiple of the kernel's {} taps, and {} by {} windows", x.shape(),
                     window.taps(), window.rows.output, window.columns.output);
  return sum_patches(x, window);
}

Tensor pixel_shuffle(In x, int64_t r) {
  check_shuffle("pixel_shuffle", x, r);
  const int64_t channels = x.size(-3) / (r * r), height = x.size(-2), width = x.size(-1);
  if (channels * r * r != x.size(-3))
    fail<ShapeError>("pixel_shuffle: the channels of input {} are not a multiple of {} squared", x.shape(), r);
  check_shape("pixel_shuffle", {r, r, height, width});
  return rearranged(x, {channels, r, r, height, width}, {0, 3, 1, 4, 2}, 1, {channels, height * r, width * r});
}

Tensor pixel_unshuffle(In x, int64_t r) {
  check_shuffle("pixel_unshuffle", x, r);
  const int64_t channels = x.size(-3), height = x.size(-2) / r, width = x.size(-1) / r;
  if (height * r != x.size(-2) || width * r != x.size(-1))
    fail<ShapeError>("pixel_unshuffle: the height and width of input {} are not multiples of {}", x.shape(), r);
  check_shape("pixel_unshuffle", {channels, r, r});
  return rearranged(x, {channels, height, r, width, r}, {0, 2, 4, 1, 3}, 3, {channels * r * r, height, width});
}

Tensor channel_shuffle(In x, int64_t groups) {
  check_shuffle("channel_shuffle", x, groups);
  if (x.size(1) % groups != 0)
    fail<ShapeError>("channel_shuffle: the channels of input {} do not split into {} groups", x.shape(), groups);
  const Shape sizes(x.shape().begin() + 1, x.shape().end());
  Shape split = x.shape();
  split[0] = groups;
  split[1] = x.size(1) / groups;
  Dims order = dim_range(0, std::ssize(split));
  std::swap(order[0], order[1]);
  return rearranged(x, split, order, 2, sizes);
}

}  // namespace plait::nn::functional
