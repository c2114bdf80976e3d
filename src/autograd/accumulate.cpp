#include "autograd/accumulate.hpp"

#include "array/result_order.hpp"
#include "autograd/views.hpp"
#include "core/fail.hpp"

namespace plait::autograd {

Tensor summed_to(Tensor x, const Shape& shape) {
  const Shape& own = example_of(x).shape();
  const std::size_t lead = own.size() - shape.size();
  Dims dims;
  for (std::size_t d = 0; d < own.size(); ++d)
    if (own[d] != (d < lead ? 1 : shape[d - lead])) dims.push_back(d);
  if (!dims.empty()) x = x.sum(dims);
  if (x.shape() != shape) x = x.reshape(shape);
  return x;
}

Tensor unshared(Tensor gradient) {
  if (!is_private(gradient)) return row_major_copy(gradient);
  if (impl_of(gradient).base.defined()) return gradient.detach();
  return gradient;
}

Tensor unshared_for(const Array& x, Tensor gradient) {
  const Shape strides = permuted_strides(x);
  if (strides.empty() || x.layout.may_overlap_itself() || gradient.requires_grad() || is_recorded(gradient) ||
      example_of(gradient).batch)
    return unshared(std::move(gradient));
  // Reordering one that is already stored would hold it twice.
  const Array& array = example_of(gradient);
  if (bytes_of(array) >= kLargeGradient && !array.buffer->is_pending() && is_private(gradient))
    return unshared(std::move(gradient));
  if (gradient.strides() != strides || !is_exclusive(gradient)) return wrap(fusion::copy(array, strides));
  return impl_of(gradient).base.defined() ? gradient.detach() : std::move(gradient);
}

Tensor add_in_place(const Tensor& total, const Tensor& gradient) {
  const BatchedArray &first = example_of(total), &second = example_of(gradient);
  // `set_data` may have changed a leaf between two uses.
  if (!second.buffer->is_pending() && !is_grad_enabled() && !first.batch && !second.batch &&
      first.shape() == second.shape() && first.dtype() == second.dtype() && first.device() == second.device()) {
    if (!first.buffer->is_pending() && is_exclusive(total)) return total.add_(gradient);
    if (is_exclusive(gradient)) return gradient.add_(total);
  }
  return total.add(gradient);
}

void add_to_grad(detail::TensorImpl& impl, Tensor gradient) {
  const Array& array = example_of(gradient);
  if (array.shape() != impl.array.shape() || array.dtype() != impl.array.dtype() ||
      array.device() != impl.array.device())
    fail<AutogradError>("backward: a leaf has been given data of another shape, dtype or device since it was used");
  if (!covers(impl.array.batch, example_of(gradient).batch))
    fail<AutogradError>(
        "backward: inside vmap, a leaf that all examples share has no room for the gradient of each; use func.grad");
  Tensor& total = *impl.extras().grad;
  if (total.defined() && total.shape() != array.shape())
    fail<AutogradError>("backward: a leaf of shape {} still has a gradient of shape {}; call zero_grad() first",
                        array.shape(), total.shape());
  if (!total.defined()) {
    total = unshared_for(impl.array, std::move(gradient));
  } else if (is_grad_enabled() || total.requires_grad() || impl.array.batch ||
             example_of(total).layout.may_overlap_itself()) {
    total = total.add(gradient);
  } else {
    total.add_(gradient);
  }
}

}  // namespace plait::autograd
