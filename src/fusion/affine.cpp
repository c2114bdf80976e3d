#include "fusion/affine.hpp"

#include "backends/cpu/matmul/matmul.hpp"
#include "fusion/announce.hpp"
#include "fusion/dense.hpp"
#include "fusion/pass.hpp"

namespace plait::fusion {
namespace {

Product product_of(const Array& a, const Array& b) {
  const auto matrix = [](const Array& x) {
    evaluate(*x.buffer);
    return Access{x.buffer->memory(), x.dtype(), x.layout.offset, x.layout.strides};
  };
  announce_kernel(static_cast<double>(a.numel()) * b.shape()[1] / kMultiplicationsPerElement);
  return {{}, a.shape()[0], b.shape()[1], a.shape()[1], matrix(a), matrix(b), nullptr};
}

}  // namespace

Array affine(const char* operation, const Array& a, const Array& b, const Array& bias) {
  const Shape shape{a.shape()[0], b.shape()[1]};
  check_shape(operation, shape);
  Product product = product_of(a, b);
  Array result = empty_array(shape, a.dtype(), a.device());
  product.out = result.buffer->memory();
  if (a.dtype() == float64) {
    cpu::matmul_and_add(product, Dense<double>(&bias).data());
  } else {
    cpu::matmul_and_add(product, Dense<float>(&bias).data());
  }
  return result;
}

void write_affine(const Array& target, const Array& a, const Array& b, const Array& x, double alpha, double beta) {
  Product product = product_of(a, b);
  evaluate(*x.buffer);
  begin_write(*target.buffer);
  product.out = target.address();
  cpu::matmul_and_add(product, cpu::Addend{x.access(target.shape()), alpha, beta});
  ++target.buffer->version;
}

}  // namespace plait::fusion
