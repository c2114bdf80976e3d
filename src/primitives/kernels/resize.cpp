#include "primitives/kernels/resize.hpp"

#include "ir/descriptors/resize.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {

bool takes_resize(const Array& x, std::span<const Resampling> places, bool has_channels_last) {
  return static_cast<bool>(ask(ir::Resize{places, false, has_channels_last}, {&x}));
}

std::optional<Array> resize(const Array& x, std::span<const Resampling> places, bool is_adjoint,
                            bool has_channels_last) {
  ir::Result result{{x.shape()[0], x.shape()[1]}, x.dtype()};
  for (const Resampling& along : places) result.shape.push_back(is_adjoint ? along.from : along.to);
  if (has_channels_last) {
    result.strides = dense_strides(result.shape);
    for (std::size_t d = 2; d < result.shape.size(); ++d) result.strides[d] *= result.shape[1];
    result.strides[1] = 1;
  }
  return ask(ir::Resize{places, is_adjoint, has_channels_last}, {&x}).result(std::move(result));
}

}  // namespace plait::kernels
