#pragma once

// What the pools share. `count` is the number of dimensions of places.

#include "ops/functional/places.hpp"
#include "primitives/arithmetic/plain.hpp"
#include "primitives/images/pooling.hpp"

namespace plait::nn::functional {

/// `check_places`, and that there are channels.
void check_pooled(const char* name, In x, int64_t count);

/// The indices are undefined unless it `finds_places`.
ValuesAndIndices max_pool(const char* name, In x, const Dims& kernel_size, const MaxPoolOptions& options, int64_t count,
                          bool finds_places);
Tensor avg_pool(const char* name, In x, const Dims& kernel_size, const AvgPoolOptions& options, int64_t count);

/// For the pools that autocast runs in float32 on the CPU.
inline Tensor single_on_cpu(In x) { return is_autocasting() ? Autocaster(kSingleOnCpu, x)(x) : x; }

/// `shape` with other sizes for its last dimensions.
inline Shape with_places(Shape shape, const Shape& places) {
  std::copy(places.begin(), places.end(), shape.end() - places.size());
  return shape;
}

/// The pooling `y` of `x`, with these sizes of places. No one else holds `y`. It is row-major unless it `keeps_order`,
/// as only some of PyTorch's pools do.
inline Tensor as_pooled(In y, In x, const Shape& places, bool keeps_order = false) {
  const Shape shape = with_places(x.shape(), places);
  const bool is_last = keeps_order && x.ndim() == std::ssize(places) + 2 && has_channels_last(x);
  return Blueprint{shape, y.dtype(), x.device(), is_last}.adopt(standalone(y.reshape(shape)));
}

// Volumes are pooled in two steps, each of images.

/// An image for each slice.
inline Tensor by_slices(In volumes) { return volumes.flatten(0, -3); }
/// An image for each channel of `depth` slices, whose rows are the slices.
inline Tensor by_depth(In slices, int64_t depth) {
  return slices.reshape({slices.size(0) / depth, depth, slices.size(1) * slices.size(2)});
}

}  // namespace plait::nn::functional
