#include "primitives/kernels/sort.hpp"

#include "fusion/fusion.hpp"
#include "fusion/pinned.hpp"

namespace plait::kernels {

std::pair<Array, Array> sort(const Array& x, bool descending) {
  Array values = empty_array(x.shape(), x.dtype(), x.device());
  Array indices = empty_array(x.shape(), int64, x.device());
  if (x.numel() > 0) {
    const Array dense = fusion::filled_contiguous(x);
    const int64_t length = x.rank() == 0 ? 1 : x.shape().back();
    fusion::submit(
        x.device(), x.numel(), &Backend::sort,
        Sort{x.numel() / length, length, descending, dense.start(), values.buffer->memory(), indices.buffer->memory()});
  }
  return {std::move(values), std::move(indices)};
}

}  // namespace plait::kernels
