// The layers of plait.nn.functional. Its losses are in loss.cpp.

#include "core/fail.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

namespace F = nn::functional;

/// `layer(x)`, which is written to `x` if `in_place`.
template <class Layer>
Tensor run_layer(In x, bool in_place, const Layer& layer) {
  if (!in_place) return layer(x);
  // The gradient may need the values that are about to be overwritten.
  const Tensor source = x.requires_grad() ? x.clone() : x;
  const Tensor y = layer(source);
  return y.is_same(source) ? x : x.copy_(y);
}

void bind_activations(Operations& operations) {
  const auto inplace = "inplace"_a = false;
  operations.function(
      "relu", "`input` where it is positive, else 0. NaN passes through.",
      +[](In x, bool in_place) { return in_place ? x.relu_() : relu(x); }, "input"_a, inplace);
  operations.function(
      "leaky_relu", "`input` where it is positive, else `negative_slope * input`.",
      +[](In x, Number slope, bool in_place) { return in_place ? x.leaky_relu_(slope) : leaky_relu(x, slope); },
      "input"_a, "negative_slope"_a = 0.01, inplace);
  operations.function(
      "elu", "`input` where it is positive, else `alpha * (exp(input) - 1)`.",
      +[](In x, Number alpha, bool in_place) { return run_layer(x, in_place, [=](In x) { return F::elu(x, alpha); }); },
      "input"_a, "alpha"_a = 1.0, inplace);
  operations.function(
      "gelu", "`input` times the chance that a standard normal number is below it. `approximate` may be `'tanh'`.",
      +[](In x, std::string_view approximate) { return F::gelu(x, {approximate}); }, "input"_a,
      "approximate"_a = "none");
  operations.function(
      "silu", "`input * sigmoid(input)`.", +[](In x, bool in_place) { return run_layer(x, in_place, F::silu); },
      "input"_a, inplace);
  operations.function(
      "softplus", "`log(1 + exp(beta * input)) / beta`, or `input` where `beta * input` exceeds `threshold`.",
      +[](In x, Number beta, Number threshold) {
        return F::softplus(x, {beta, threshold});
      },
      "input"_a, "beta"_a = 1.0, "threshold"_a = 20.0);
  operations.function("logsigmoid", "`log(sigmoid(input))`, without its underflow.", &F::logsigmoid, "input"_a);
  operations.function(
      "tanh", "The hyperbolic tangent.", +[](In x) { return tanh(x); }, "input"_a);
  operations.function(
      "sigmoid", "`1 / (1 + exp(-input))`.", +[](In x) { return sigmoid(x); }, "input"_a);
  operations.function(
      "softmax", "`exp(input)`, scaled to add up to 1 along `dim`, which may be left out below three dimensions.",
      +[](In x, Maybe<Dim> dim, Maybe<DType> dtype) { return F::softmax(x, dim, {dtype}); }, "input"_a,
      "dim"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none());
  operations.function(
      "log_softmax", "`log(softmax(input))`, without its underflow.",
      +[](In x, Maybe<Dim> dim, Maybe<DType> dtype) { return F::log_softmax(x, dim, {dtype}); }, "input"_a,
      "dim"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none());
  operations.function(
      "dropout", "In training, multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`.",
      +[](In x, Number p, bool training, bool in_place) {
        return run_layer(x, in_place, [=](In x) { return F::dropout(x, p, training); });
      },
      "input"_a, "p"_a = 0.5, "training"_a = true, inplace);
}

void bind_layers(Operations& operations) {
  operations.function(
      "linear", "`input @ weight.T + bias`.",
      +[](In x, In weight, Maybe<Tensor> bias) { return F::linear(x, weight, bias.value_or(Tensor())); }, "input"_a,
      "weight"_a, "bias"_a = nb::none());
  // What is updated in place may not be a NumPy array, since that is copied.
  operations.function(
      "embedding",
      "The row of `weight` for each index. Row `padding_idx` gets no gradient, and with `max_norm` the chosen rows are "
      "first shortened in place.",
      +[](In indices, In weight, Maybe<Dim> padding, Maybe<Number> max_norm, Number p, bool is_scaled, bool sparse) {
        if (sparse) fail<ValueError>("embedding: there are no sparse gradients; leave sparse false");
        return F::embedding(indices, weight, {padding, max_norm, p, is_scaled});
      },
      "input"_a, "weight"_a.noconvert(), "padding_idx"_a = nb::none(), "max_norm"_a = nb::none(), "norm_type"_a = 2.0,
      "scale_grad_by_freq"_a = false, "sparse"_a = false);
  operations.function(
      "one_hot", "A new last dimension that is 1 at each class, else 0. -1 classes means one more than the largest.",
      +[](In x, Dim classes) { return F::one_hot(x, classes); }, "input"_a, "num_classes"_a = -1);
  operations.function(
      "pad",
      "Adds places before and after the last dimension, then the one before it, and so on; a negative number removes "
      "them. `mode` may also be `'reflect'`, `'replicate'` or `'circular'`.",
      +[](In x, const Shape& widths, std::string_view mode, Maybe<Scalar> value) {
        return F::pad(x, widths, {mode, value.value_or(0)});
      },
      "input"_a, "pad"_a, "mode"_a = "constant", "value"_a = nb::none());
  operations.function(
      "scaled_dot_product_attention",
      "`softmax(query @ key.mT * scale) @ value`. A query that may see no key gives zeros.",
      +[](In query, In key, In value, Maybe<Tensor> mask, Number dropout, bool is_causal, Maybe<Number> scale,
          bool is_grouped) {
        return F::scaled_dot_product_attention(query, key, value,
                                               {mask.value_or(Tensor()), dropout, is_causal, scale, is_grouped});
      },
      "query"_a, "key"_a, "value"_a, "attn_mask"_a = nb::none(), "dropout_p"_a = 0.0, "is_causal"_a = false,
      nb::kw_only(), "scale"_a = nb::none(), "enable_gqa"_a = false);
}

void bind_norms(Operations& operations) {
  const auto weight = "weight"_a = nb::none();
  const auto bias = "bias"_a = nb::none();
  const auto eps = "eps"_a = 1e-5;
  operations.function(
      "layer_norm", "Gives mean 0 and variance 1 over the last dimensions, then applies `weight` and `bias`.",
      +[](In x, const Shape& shape, Maybe<Tensor> weight, Maybe<Tensor> bias, Number eps) {
        return F::layer_norm(x, shape, {weight.value_or(Tensor()), bias.value_or(Tensor()), eps});
      },
      "input"_a, "normalized_shape"_a, weight, bias, eps);
  operations.function(
      "rms_norm", "Divides by the root mean square over the last dimensions, then multiplies by `weight`.",
      +[](In x, const Shape& shape, Maybe<Tensor> weight, Maybe<Number> eps) {
        return F::rms_norm(x, shape, {weight.value_or(Tensor()), eps});
      },
      "input"_a, "normalized_shape"_a, weight, "eps"_a = nb::none());
  operations.function(
      "group_norm", "Gives mean 0 and variance 1 to each run of a sample's channels, then applies `weight` and `bias`.",
      +[](In x, Dim groups, Maybe<Tensor> weight, Maybe<Tensor> bias, Number eps) {
        return F::group_norm(x, groups, {weight.value_or(Tensor()), bias.value_or(Tensor()), eps});
      },
      "input"_a, "num_groups"_a, weight, bias, eps);
  operations.function(
      "batch_norm",
      "Normalises each channel by the running statistics, or in training by the batch's, which then update those.",
      +[](In x, Maybe<Tensor> mean, Maybe<Tensor> variance, Maybe<Tensor> weight, Maybe<Tensor> bias, bool training,
          Number momentum, Number eps) {
        return F::batch_norm(x, mean.value_or(Tensor()), variance.value_or(Tensor()),
                             {weight.value_or(Tensor()), bias.value_or(Tensor()), training, momentum, eps});
      },
      "input"_a, "running_mean"_a.noconvert().none(), "running_var"_a.noconvert().none(), weight, bias,
      "training"_a = false, "momentum"_a = 0.1, eps);
  operations.function(
      "cosine_similarity", "The cosine of the angle between the vectors along `dim`.",
      +[](In a, In b, Dim dim, Number eps) {
        return F::cosine_similarity(a, b, {dim, eps});
      },
      "x1"_a, "x2"_a, "dim"_a = 1, "eps"_a = 1e-8);

  Operations with_out(operations.module(), nb::handle(), true);
  with_out.function(
      "normalize", "`input` over its `p`-norm along `dim`, or over `eps` if that is larger.",
      +[](In x, Number p, const Dims& dims, Number eps) {
        return F::normalize(x, {p, dims, eps});
      },
      "input"_a, "p"_a = 2.0, "dim"_a.none() = 1, "eps"_a = 1e-12);
}

}  // namespace

void bind_functional(Operations& operations) {
  bind_activations(operations);
  bind_layers(operations);
  bind_norms(operations);
}

}  // namespace plait::python
