#include "primitives/kernels/product.hpp"

#include "fusion/announce.hpp"
#include "fusion/pass.hpp"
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
  return {static_cast<double>(a.numel()) * static_cast<double>(b.shape()[1]) / fusion::kMultiplicationsPerElement,
          operation};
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

}  // namespace plait::kernels
