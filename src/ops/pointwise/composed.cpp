#include "ops/pointwise/composed.hpp"

namespace plait {

Tensor with_slope(const char* name, In x, const Curve& value, const Curve& slope) {
  const DType dtype = real_type(x.dtype());
  Tensor y = unrecorded([&] { return value(x.to(working_type(dtype))).to(dtype); });
  if (!is_recorded(x)) return y;
  const auto rule = [slope](In g, In x) { return widened(g) * slope(widened(x)); };
  record_elementwise(name, y, wrt(x, rule, x));
  return y;
}

Tensor of_pair(const char* name, const Operand& a, const Operand& b, DType dtype,
               const std::function<Tensor(In, In)>& value) {
  return unrecorded([&] {
    const DType working = working_type(dtype);
    const Tensor p = to_tensor(a, working, Device()).to(working);
    const Tensor q = to_tensor(b, working, Device()).to(working);
    broadcast_shapes(name, p.shape(), q.shape());
    if (p.ndim() > 0 && q.ndim() > 0) check_same_device(name, p, q);
    return ordered_as({a, b}, value(p, q).to(dtype));
  });
}

}  // namespace plait
