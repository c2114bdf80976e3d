#include "backends/cpu/offers.hpp"
#include "backends/cpu/scan/product_gradient.hpp"

namespace plait::cpu {

ir::Kernel offer_product_gradient(const ir::ProductGradient& asked) {
  return make_kernel(
      asked, {kRowMajor, row_major_as(asked.factors.dtype)}, [](const ir::ProductGradient& p, ir::Launch& launch) {
        const ir::Operand& x = p.factors;
        product_gradient(
            {x.numel() / x.size(-1), x.size(-1), x.dtype, p.is_running, x.data(), p.gradient.data(), launch.make()});
      });
}

}  // namespace plait::cpu
