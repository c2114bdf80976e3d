// Copies and conversions.

#include "array/result_order.hpp"
#include "ops/creation.hpp"

namespace plait {
namespace {

/// The elements travel in the order of their memory, which the copy keeps.
Array moved_in_order(const Array& x, Device device) {
  const Shape strides = permuted_strides(x);
  if (strides.empty()) return fusion::to_device(x, device);
  Array dense = x.layout.strides == strides ? x : fusion::copy(x, strides);
  dense.layout = {{x.numel()}, {1}, dense.layout.offset};
  return fusion::to_device(dense, device).with_layout({x.shape(), strides, 0});
}

}  // namespace

Tensor clone(In x) {
  Tensor y = wrap(fusion::copy(array_of(x), permuted_strides(array_of(x))));
  record("clone", y, wrt(x, pass_through));
  return y;
}

Tensor ordered_as(const Operands& operands, Tensor y) {
  const Array& array = array_of(y);
  if (array.rank() < 2) return y;
  const Shape strides = permuted_strides({operands.begin(), operands.end()}, array.shape());
  if (strides == permuted_strides(array)) return y;
  Tensor ordered = wrap(fusion::copy(array, strides));
  if (y.is_leaf()) return as_leaf(std::move(ordered), y.requires_grad());
  record("clone", ordered, wrt(y, pass_through));
  return ordered;
}

Tensor contiguous(In x) {
  if (x.is_contiguous()) return x;
  Tensor y = wrap(fusion::contiguous(array_of(x)));
  record("contiguous", y, wrt(x, pass_through));
  return y;
}

Tensor detach(In x) { return wrap(Array(array_of(x))); }

Tensor Tensor::to(DType dtype) const {
  if (dtype == array_of(*this).dtype()) return *this;
  Tensor y = apply("to", {Op::cast, array_of(*this).dtype(), dtype}, {*this});
  record("to", y, wrt(*this, pass_through));
  return y;
}

Tensor Tensor::to(Device device) const {
  if (device == array_of(*this).device()) return *this;
  Tensor y = wrap(moved_in_order(array_of(*this), device));
  record("to", y, wrt(*this, pass_through));
  return y;
}

// The conversion runs on the CPU if either end is there, since the other device may lack one of the dtypes.
Tensor Tensor::to(Device device, DType dtype) const {
  return device.is_cpu() ? to(device).to(dtype) : to(dtype).to(device);
}

}  // namespace plait
