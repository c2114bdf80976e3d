// A last layer with its loss, whose logits need never all be there at once.

#include <plait/nn/linear.hpp>
#include <plait/nn/loss.hpp>

#include "ops/functional/loss_reduction.hpp"
#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kLinearLoss = "linear_cross_entropy";

void check_last_layer(In input, In linear_weight, In bias) {
  const Shape& table = linear_weight.shape();
  if (input.ndim() < 1 || input.ndim() > 2 || table.size() < 2 || (input.ndim() == 1 && table.size() > 2))
    fail<DimensionError>(
        "{}: needs an input [batch, features] and a linear_weight [classes, more..., features], or "
        "neither batch nor more, not {} and {}",
        kLinearLoss, input.shape(), table);
  if (input.size(-1) != table.back())
    fail<ShapeError>("{}: the input {} and linear_weight {} differ in features", kLinearLoss, input.shape(), table);
  if (const Shape logits(table.begin(), table.end() - 1); bias.defined() && bias.shape() != logits)
    fail<ShapeError>("{}: linear_bias must have shape {}, not {}", kLinearLoss, logits, bias.shape());
}

Tensor flat_if_given(In x) { return x.defined() ? x.flatten() : x; }

Shape with_rows(Shape shape, int64_t rows) {
  shape[0] = rows;
  return shape;
}

/// The shape of the logits of `input`.
Shape logits_of(In input, In linear_weight) {
  Shape shape(linear_weight.shape().begin(), linear_weight.shape().end() - 1);
  if (input.ndim() == 2) shape.insert_at(0, input.size(0));
  return shape;
}

/// What each of the losses counts in their mean; undefined if they count alike.
Tensor shares_of_mean(In target, const CrossEntropyOptions& options) {
  if (target.is_floating_point()) return {};
  Tensor counts = target != options.ignore_index;
  if (!options.weight.defined()) return counts;
  return where(counts, widened(options.weight).index_select(0, where(counts, target, 0).flatten()).view_as(target), 0);
}

Tensor loss_in_chunks(In input, In linear_weight, In bias, In target, const CrossEntropyOptions& options,
                      int64_t most_rows) {
  const LossReduction reduce(kLinearLoss, options.reduction);
  check_floating(kLinearLoss, input.dtype());
  // A chunk is widened, which would hide these.
  for (In parameter : {linear_weight, bias})
    if (parameter.defined() && !is_autocasting()) check_alike(kLinearLoss, input, parameter);
  if (options.weight.defined()) check_rank(kLinearLoss, "weight", options.weight, 1);
  DType dtype = is_autocasting() ? working_type(input.dtype()) : input.dtype();
  if (target.is_floating_point()) {
    dtype = promote_types(dtype, target.dtype());
    if (options.weight.defined()) dtype = promote_types(dtype, options.weight.dtype());
  }
  const NoAutocast no_autocast;
  const int64_t batch = input.size(0);
  const Shape logits = logits_of(input, linear_weight), table = linear_weight.flatten(0, -2).shape();
  Shape losses(logits.begin() + 1, logits.end());
  losses[0] = batch;
  // Slabs line up from the last dimension, so what is cut is a matrix and what is shared a vector.
  const std::array inputs{input, linear_weight.flatten(), flat_if_given(bias), target.unsqueeze(1).flatten(1),
                          options.weight};
  const auto formula = [logits, table, targets = target.shape(), ignored = options.ignore_index,
                        smoothing = options.label_smoothing](const Slab& slab, std::span<const Tensor> parts) {
    const int64_t rows = slab.sizes[0];
    const Tensor scores = linear(parts[0], parts[1].view(table), parts[2]).reshape(with_rows(logits, rows));
    return cross_entropy(scores, parts[3].reshape(with_rows(targets, rows)), {parts[4], ignored, "none", smoothing})
        .unsqueeze(1)
        .flatten(1);
  };
  const Blueprint blueprint{{batch, numel(losses) / batch}, working_type(dtype), input.device()};
  const Tensor terms = in_slabs(kLinearLoss, Slabs({batch, 1}, dim_bit(1), most_rows), blueprint, inputs, formula);
  return reduce(terms.reshape(losses), dtype, reduce.is_mean() ? shares_of_mean(target, options) : Tensor());
}

}  // namespace

Tensor linear_cross_entropy(In input, In linear_weight, In target, const LinearCrossEntropyOptions& options) {
  const Tensor& bias = options.linear_bias;
  check_last_layer(input, linear_weight, bias);
  if (options.ignore_index && target.is_floating_point())
    fail<ValueError>("{}: ignore_index cannot go with a target of probabilities", kLinearLoss);
  const int64_t most_rows = options.batch_chunk_size.value_or(INT64_MAX);
  if (most_rows < 1) fail<ValueError>("{}: batch_chunk_size must be positive, not {}", kLinearLoss, most_rows);
  const CrossEntropyOptions settings{options.weight, options.ignore_index.value_or(CrossEntropyOptions().ignore_index),
                                     options.reduction, options.label_smoothing};
  if (input.ndim() == 2 && input.size(0) > most_rows) {
    if (target.ndim() == 0 || target.size(0) != input.size(0))
      fail<ShapeError>("{}: the input {} and the target {} differ in batch", kLinearLoss, input.shape(),
                       target.shape());
    return loss_in_chunks(input, linear_weight, bias, target, settings, most_rows);
  }
  const Tensor logits = linear(input, linear_weight.flatten(0, -2), flat_if_given(bias));
  return cross_entropy(logits.reshape(logits_of(input, linear_weight)), target, settings);
}

}  // namespace plait::nn::functional
