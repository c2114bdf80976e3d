// The regularised incomplete gamma functions.

#include <plait/ops/elementwise.hpp>
#include <plait/ops/gamma.hpp>

#include "ops/pointwise/composed.hpp"
#include "primitives/arithmetic/pair_functions.hpp"

namespace plait {
namespace {

Tensor incomplete_gamma(const char* name, In a, In x, bool is_upper) {
  Tensor y = of_pair(name, a, x, real_type(result_type({a, x})),
                     [is_upper](In a, In x) { return gamma_share(a, x, is_upper); });
  const auto by_shape = [name](In) -> Tensor {
    fail<AutogradError>("{}: has no derivative for its first argument; detach that", name);
  };
  const auto by_point = [is_upper](In g, In shape, In point) {
    const Tensor a = shape.to(widest_float(g.device())), x = point.to(a.dtype());
    const Tensor density = exp((a - 1) * log(x) - x - lgamma(a));
    return g * (is_upper ? -density : density);
  };
  record_elementwise(name, y, wrt(a, by_shape), wrt(x, by_point, a, x));
  return y;
}

}  // namespace

Tensor igamma(In a, In x) { return incomplete_gamma("igamma", a, x, false); }
Tensor igammac(In a, In x) { return incomplete_gamma("igammac", a, x, true); }

}  // namespace plait
