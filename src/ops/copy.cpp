// Copies and conversions.

#include "ops/common.hpp"

namespace plait {

Tensor clone(In x) {
  Tensor y = wrap(fusion::cast(array_of(x), array_of(x).dtype()));
  record("clone", y, wrt(x, pass_through));
  return y;
}

Tensor contiguous(In x) { return x.is_contiguous() ? x : clone(x); }

Tensor detach(In x) { return wrap(Array(array_of(x))); }

Tensor Tensor::to(DType dtype) const {
  if (dtype == array_of(*this).dtype()) return *this;
  Tensor y = apply("to", {Op::cast, array_of(*this).dtype(), dtype}, {*this});
  record("to", y, wrt(*this, pass_through));
  return y;
}

Tensor Tensor::to(Device device) const {
  if (device == array_of(*this).device()) return *this;
  Tensor y = wrap(fusion::to_device(array_of(*this), device));
  record("to", y, wrt(*this, pass_through));
  return y;
}

// The conversion runs on the CPU if either end is there, since the other device may lack one of the dtypes.
Tensor Tensor::to(Device device, DType dtype) const {
  return device.is_cpu() ? to(device).to(dtype) : to(dtype).to(device);
}

}  // namespace plait
