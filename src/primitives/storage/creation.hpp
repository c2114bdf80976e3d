#pragma once

#include "primitives/apply.hpp"

namespace plait {

// Tensors that are made from no others. With `like`, there is one for each of its examples.

Tensor uninitialized(const Shape& shape, DType dtype, Device device, const Tensor& like = {});
/// As `uninitialized`, with these dense strides, or if they are empty row-major ones.
Tensor uninitialized(const Shape& shape, const Shape& strides, DType dtype, Device device, const Tensor& like);
Tensor constant(const Shape& shape, Scalar value, DType dtype, Device device, const Tensor& like = {});

/// The position that `layout` gives each element, as int64. It costs no memory when it is fused.
Tensor positions(const Layout& layout, Device device);
/// Each element's place along `dim`, in the same way.
Tensor coordinates(const Shape& shape, std::size_t dim, Device device);

/// A mask for matrices of `shape`: true where the column less the row is within [lowest, highest]. It broadcasts to
/// that shape, and may be a view of a vector.
Tensor diagonal_band(const Shape& shape, int64_t lowest, int64_t highest, Device device);

/// A number as a 0-d tensor of `dtype` on `device`; a tensor as it is.
Tensor to_tensor(const Operand& x, DType dtype, Device device);

/// The Array `make(shape)`, with a hidden dimension for each of `dims`.
template <class F>
Tensor for_each_example(std::span<const BatchDim> dims, const Shape& shape, const F& make) {
  if (dims.empty()) [[likely]]
    return wrap(make(shape));
  Shape all = shape;
  for (std::size_t i = 0; i < dims.size(); ++i) all.insert_at(i, dims[i].size);
  check_shape("vmap", all);
  BatchedArray array(make(all));
  for (const BatchDim& dim : dims) array = array.hidden(dim.level);
  return wrap_batched(std::move(array));
}

/// `options`, with what they leave open taken from `x`.
template <class Options>
Options like(const Tensor& x, Options options) {
  options.dtype = options.dtype.value_or(x.dtype());
  options.device = options.device.value_or(x.device());
  return options;
}

/// The new tensor `x` as a leaf that requires a gradient if asked.
inline Tensor as_leaf(Tensor x, bool requires_grad) {
  if (requires_grad) x.requires_grad_();
  return x;
}

}  // namespace plait
