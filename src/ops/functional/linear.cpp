#include <plait/nn/linear.hpp>

#include "primitives/arithmetic/product.hpp"

namespace plait::nn::functional {
namespace {

void check_linear(In x, In weight, In bias) {
  check_alike("linear", x, weight);
  check_not_bool("linear", x.dtype());
  if (x.ndim() == 0 || weight.ndim() == 0 || weight.ndim() > 2)
    fail<DimensionError>("linear: input {} and weight {} are not [..., in] and [out, in]", x.shape(), weight.shape());
  if (x.size(-1) != weight.size(-1))
    fail<ShapeError>("linear: input {} has {} features, but weight {} is [out, in] and takes {}", x.shape(), x.size(-1),
                     weight.shape(), weight.size(-1));
  if (!bias.defined()) return;
  check_alike("linear", x, bias);
  Shape shape = ending_in(x.shape(), {weight.size(0)});
  if (weight.ndim() == 1) shape.erase_at(shape.size() - 1);
  if (!broadcasts_to(bias.shape(), shape))
    fail<ShapeError>("linear: a bias of shape {} does not broadcast to the result's {}", bias.shape(), shape);
}

}  // namespace

Tensor linear(In x, In weight, In bias) {
  if (is_autocasting()) return autocast(kLower, linear, x, weight, bias);
  check_linear(x, weight, bias);
  if (weight.ndim() == 1) {
    const Tensor column = linear(x, weight.unsqueeze(0), bias.defined() ? bias.unsqueeze(-1) : bias);
    return standalone(column.squeeze(-1));
  }
  return affine_map(x, weight, bias);
}

}  // namespace plait::nn::functional
