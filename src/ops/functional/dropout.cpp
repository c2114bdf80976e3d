#include "primitives/layers/dropout.hpp"

#include <plait/nn/activation.hpp>

namespace plait::nn::functional {

Tensor dropout(In x, Number p, Flag training) {
  check_probability("dropout", "p", p);
  const double chance = p;
  if (!training || chance == 0) return x;
  check_floating("dropout", x.dtype());
  return DropoutMask("dropout", chance, x.numel())(x);
}

}  // namespace plait::nn::functional
