// Copies and conversions.

#include "array/result_order.hpp"
#include "primitives/common.hpp"
#include "primitives/quantized/storage.hpp"
#include "primitives/storage/view.hpp"

namespace plait {
namespace {

struct Copy {
  const Shape& strides;

  Tensor run(In x) const { return wrap(fusion::copy(array_of(x), strides)); }

  Tensor batched(const Batcher& batch, In x) const {
    Shape all = strides;
    if (!all.empty()) all.insert_at(0, x.numel());
    return compute(Copy{all}, batch.leading(x));
  }
};

struct Transfer {
  Device device;

  /// The elements travel in the order of their memory, which the copy keeps.
  Tensor run(In given) const {
    const Array& x = array_of(given);
    const Shape strides = permuted_strides(x);
    if (strides.empty()) return wrap(fusion::to_device(x, device));
    Array dense = x.layout.strides == strides ? x : fusion::copy(x, strides);
    dense.layout = {{x.numel()}, {1}, dense.layout.offset};
    return wrap(fusion::to_device(dense, device).with_layout({x.shape(), strides, 0}));
  }

  Tensor batched(const Batcher& batch, In x) const { return compute(*this, batch.leading(x)); }
};

Tensor with_same_values(const char* name, In x, Tensor y) {
  record_elementwise(name, y, wrt(x, pass_through));
  return y;
}

}  // namespace

Tensor copy_with_strides(In x, const Shape& strides) { return compute(Copy{strides}, x); }

Tensor clone(In x) {
  if (is_encoded(x)) return detach(x);  // it can never change
  return with_same_values("clone", x, compute(Copy{permuted_strides(example_of(x))}, x));
}

Tensor ordered_as(const Operands& operands, Tensor y) {
  const Array& array = example_of(y);
  if (array.rank() < 2) return y;
  const Shape strides = permuted_strides({operands.begin(), operands.end()}, array.shape());
  if (strides == permuted_strides(array)) return y;
  Tensor ordered = copy_with_strides(y, strides);
  return y.is_leaf() && y.requires_grad() ? as_leaf(std::move(ordered), true)
                                          : with_same_values("clone", y, std::move(ordered));
}

Tensor contiguous(In x) { return x.is_contiguous() ? x : with_same_values("contiguous", x, copy_with_strides(x, {})); }

Tensor detach(In x) { return wrap_batched(BatchedArray(example_of(x))); }

Tensor flip(In x, const Dims& dims) {
  BatchedArray reversed = example_of(x);
  const DimSet flipped = wrap_dims("flip", dims, reversed.rank());
  for (std::size_t d = 0; d < reversed.rank(); ++d)
    if (contains(flipped, d)) take_range(reversed.layout, d, x.shape()[d] - 1, x.shape()[d], -1);
  const Shape strides = permuted_strides(reversed);
  Tensor y = copy_with_strides(wrap_batched(std::move(reversed)), strides);
  const auto again = [dims](In t) { return t.flip(dims); };
  record("flip", y, tangents(again), wrt(x, again));
  return y;
}

Tensor Tensor::to(DType dtype) const {
  const DType own = example_of(*this).dtype();
  if (dtype != own && is_encoded(*this)) return encoded_as(*this, dtype);
  return dtype == own ? *this : with_same_values("to", *this, elementwise("to", {Op::cast, own, dtype}, {*this}));
}

Tensor Tensor::to(Device device) const {
  if (device == example_of(*this).device()) return *this;
  return is_encoded(*this) ? encoded_on(*this, device)
                           : with_same_values("to", *this, compute(Transfer{device}, *this));
}

// The conversion runs on the CPU if either end is there, since the other device may lack one of the dtypes.
Tensor Tensor::to(Device device, DType dtype) const {
  return device.is_cpu() ? to(device).to(dtype) : to(dtype).to(device);
}

}  // namespace plait
