#include "primitives/images/pooling.hpp"

namespace plait {

Slabs pooling_slabs(const Shape& shape, In given, const Window& window, double bytes, bool copies_strided) {
  const DType working = working_type(given.dtype());
  const double plane =
      static_cast<double>(window.inputs() + window.outputs()) * static_cast<double>(element_size(working));
  const auto planes = static_cast<double>(numel(batch_shape(shape)));
  // Threads stage a plane each, and take whole ones, so a large plane is cut and the channels are not.
  const bool has_large_planes = plane > Slabs::kMostWhole / 2;
  if (given.dtype() != float32 || (copies_strided && !given.is_contiguous()) || has_large_planes)
    bytes += planes * plane;
  if (working != float32) bytes += planes * plane;
  const bool keeps_channels = has_large_planes || has_channels_last(given);
  return {shape, dims_besides(shape, keeps_channels ? dim_bit(shape.size() - 3) : 0), bytes, given.device()};
}

}  // namespace plait
