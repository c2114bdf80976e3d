#include "fusion/affine.hpp"

#include "backends/cpu/matmul/matmul.hpp"
#include "fusion/announce.hpp"
#include "fusion/dense.hpp"

namespace plait::fusion {

Array affine(const char* operation, const Array& a, const Array& b, const Array& bias) {
  const Shape shape{a.shape()[0], b.shape()[1]};
  check_shape(operation, shape);
  const auto matrix = [](const Array& x) {
    evaluate(*x.buffer);
    return Access{x.buffer->memory(), x.dtype(), x.layout.offset, x.layout.strides};
  };
  Product product{{}, shape[0], shape[1], a.shape()[1], matrix(a), matrix(b), nullptr};
  Array result = empty(shape, a.dtype(), a.device());
  product.out = result.buffer->memory();
  announce_kernel(static_cast<double>(result.buffer->size()) * product.k / kMultiplicationsPerElement);
  if (a.dtype() == float64) {
    cpu::matmul_and_add(product, Dense<double>(&bias).data());
  } else {
    cpu::matmul_and_add(product, Dense<float>(&bias).data());
  }
  return result;
}

}  // namespace plait::fusion
