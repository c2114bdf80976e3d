#include "primitives/kernels/product.hpp"

#include "fusion/fusion.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/product.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

bool is_row_of(const Array& bias, const Array& a, const Array& b) {
  return a.shape().back() == b.shape()[0] && bias.rank() == 1 && bias.shape()[0] == b.shape()[1];
}

bool adds_to_product(const Array& a, const Array& b, const Array& x, double alpha) {
  return alpha != 0 && a.shape()[1] == b.shape()[0] && broadcasts_to(x.shape(), {a.shape()[0], b.shape()[1]});
}

Work product_work(const char* operation, const Array& a, const Array& b) {
  return {static_cast<double>(a.numel()) * static_cast<double>(b.shape()[1]) / kMultiplicationsPerElement, operation};
}

}  // namespace

bool takes_biased_product(const Array& a, const Array& b, const Array& bias) {
  return is_row_of(bias, a, b) && ask(ir::BiasedProduct{}, {&a, &b, &bias});
}

std::optional<Array> biased_product(const char* operation, const Array& a, const Array& b, const Array& bias) {
  if (!is_row_of(bias, a, b)) return {};
  return ask(ir::BiasedProduct{}, {&a, &b, &bias})
      .result({ending_in(a.shape(), {b.shape()[1]}), a.dtype()}, product_work(operation, a, b));
}

std::optional<Array> added_product(const Array& a, const Array& b, const Array& x, double alpha, double beta) {
  if (!adds_to_product(a, b, x, alpha)) return {};
  return ask(ir::AddedProduct{alpha, beta}, {&a, &b, &x})
      .result({{a.shape()[0], b.shape()[1]}, a.dtype()}, product_work("addmm", a, b));
}

bool add_product_to(const Array& x, const Array& a, const Array& b, double alpha, double beta) {
  if (!adds_to_product(a, b, x, alpha)) return false;
  KernelCall call = ask(ir::AddedProduct{alpha, beta}, {&a, &b, &x, &x});
  if (!call) return false;
  fusion::begin_write(*x.buffer);
  call.run({}, nullptr, product_work("addmm_", a, b));
  ++x.buffer->version;
  return true;
}

namespace {

Access matrices(const Array& x, const Shape& batch) {
  fusion::evaluate(*x.buffer);
  if (batch.empty()) return {x.buffer->memory(), x.dtype(), x.layout.offset, x.layout.strides};
  Shape shape = batch;
  shape.push_back(x.shape()[x.rank() - 2]);
  shape.push_back(x.shape().back());
  return x.access(shape);
}

}  // namespace

Array matmul(const Array& a, const Array& b, const Shape& batch) {
  const int64_t m = a.shape()[a.rank() - 2];
  const int64_t k = a.shape().back();
  const int64_t n = b.shape().back();
  Shape shape = batch;
  shape.push_back(m);
  shape.push_back(n);
  check_shape("matmul", shape);
  if (k == 0 || numel(shape) == 0) return fusion::full(shape, 0, a.dtype(), a.device());
  Product product{batch, m, n, k, matrices(a, batch), matrices(b, batch), nullptr};
  Array result = empty_array(shape, a.dtype(), a.device());
  product.out = result.buffer->memory();
  const double elements = static_cast<double>(result.numel()) * k / kMultiplicationsPerElement;
  fusion::submit(a.device(), elements, &Backend::matmul, product);
  return result;
}

}  // namespace plait::kernels
