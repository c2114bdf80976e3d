#include <plait/nn/linear.hpp>

#include "primitives/arithmetic/product.hpp"
#include "primitives/quantized/layers.hpp"

namespace plait::nn::functional {
namespace {

void check_linear(In x, In weight, In bias) {
  const bool is_quantized = is_encoded(weight);
  const bool is_mixed = x.dtype() == float32 && is_half(weight.dtype());
  check_same_device("linear", x, weight);
  if (is_quantized) check_floating("linear", x.dtype());
  if (!is_quantized && !is_mixed) check_same_dtype("linear", x, weight);
  check_not_bool("linear", x.dtype());
  if (x.ndim() == 0 || weight.ndim() == 0 || weight.ndim() > 2)
    fail<DimensionError>("linear: input {} and weight {} are not [..., in] and [out, in]", x.shape(), weight.shape());
  if (x.size(-1) != weight.size(-1))
    fail<ShapeError>("linear: input {} has {} features, but weight {} is [out, in] and takes {}", x.shape(), x.size(-1),
                     weight.shape(), weight.size(-1));
  if (!bias.defined()) return;
  check_same_device("linear", x, bias);
  if (bias.dtype() != weight.dtype()) check_same_dtype("linear", x, bias);
  Shape shape = ending_in(x.shape(), {weight.size(0)});
  if (weight.ndim() == 1) shape.erase_at(shape.size() - 1);
  if (!broadcasts_to(bias.shape(), shape))
    fail<ShapeError>("linear: a bias of shape {} does not broadcast to the result's {}", bias.shape(), shape);
}

/// The shape of the result.
Shape check_bilinear(In a, In b, In weight, In bias) {
  check_factors("bilinear", a, b);
  check_factors("bilinear", a, weight);
  check_rank("bilinear", "the weight", weight, 3);
  if (a.ndim() == 0 || a.size(-1) != weight.size(1) || b.shape() != ending_in(a.shape(), {weight.size(2)}))
    fail<ShapeError>("bilinear: inputs {} and {} and weight {} are not [..., in1], [..., in2] and [out, in1, in2]",
                     a.shape(), b.shape(), weight.shape());
  if (bias.defined()) check_alike("bilinear", a, bias);
  if (bias.defined() && bias.shape() != Shape{weight.size(0)})
    fail<ShapeError>("bilinear: the bias has shape {}, but there are {} outputs", bias.shape(), weight.size(0));
  return ending_in(a.shape(), {weight.size(0)});
}

}  // namespace

Tensor linear(In x, In weight, In bias) {
  if (is_autocasting()) return autocast(kLower, linear, x, weight, bias);
  check_linear(x, weight, bias);
  if (weight.ndim() == 1) {
    const Tensor column = linear(x, weight.unsqueeze(0), bias.defined() ? bias.unsqueeze(-1) : bias);
    return standalone(column.squeeze(-1));
  }
  return is_encoded(weight) ? quantized_affine_map(x, weight, bias) : affine_map(x, weight, bias);
}

Tensor bilinear(In a, In b, In weight, In bias) {
  if (is_autocasting()) return autocast(kLowerOnGpu, bilinear, a, b, weight, bias);
  const Shape shape = check_bilinear(a, b, weight, bias);
  const int64_t rows = numel(ending_in(shape, {1})), outputs = weight.size(0), width = weight.size(1);
  // With a dimension of size 1 after the rows, no slab cuts the weight.
  const Shape whole{rows, 1, outputs};
  const Tensor inputs[] = {a.reshape({rows, 1, width}), b.reshape({rows, 1, b.size(-1)}), weight.flatten(0, 1), bias};
  const auto formula = [outputs, width](const Slab& slab, std::span<const Tensor> parts) {
    const Tensor mapped = affine_map(parts[1], parts[2], {}).view({slab.sizes[0], outputs, width});
    const Tensor y = (mapped * parts[0]).sum(-1).unsqueeze(1);
    return parts[3].defined() ? y + parts[3] : y;
  };
  const Slabs slabs(whole, Dims(0), working_bytes(a, 2 * static_cast<double>(outputs)), a.device());
  return standalone(in_slabs("bilinear", slabs, {whole, a.dtype(), a.device()}, inputs, formula).reshape(shape));
}

}  // namespace plait::nn::functional
