#include "primitives/kernels/scan.hpp"

#include "ir/descriptors/scan.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {

std::optional<Array> product_gradient(const Array& factors, const Array& gradient, bool is_running) {
  return ask(ir::ProductGradient{is_running}, {&factors, &gradient}).result({factors.shape(), factors.dtype()});
}

}  // namespace plait::kernels
