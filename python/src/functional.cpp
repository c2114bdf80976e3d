// The layers of plait.nn.functional. Its losses are in loss.cpp.

#include "core/fail.hpp"
#include "define.hpp"

namespace plait::python {

void bind_functional(Operations& operations) {
  namespace F = nn::functional;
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
      "batch_norm",
      "Normalises each channel by the running statistics, or in training by the batch's, which then update those.",
      +[](In x, Maybe<Tensor> mean, Maybe<Tensor> variance, Maybe<Tensor> weight, Maybe<Tensor> bias, bool training,
          Number momentum, Number eps) {
        return F::batch_norm(x, mean.value_or(Tensor()), variance.value_or(Tensor()),
                             {weight.value_or(Tensor()), bias.value_or(Tensor()), training, momentum, eps});
      },
      "input"_a, "running_mean"_a.noconvert().none(), "running_var"_a.noconvert().none(), "weight"_a = nb::none(),
      "bias"_a = nb::none(), "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5);

  Operations with_out(operations.module(), nb::handle(), true);
  with_out.function(
      "normalize", "`input` over its `p`-norm along `dim`, or over `eps` if that is larger.",
      +[](In x, Number p, const Dims& dims, Number eps) {
        return F::normalize(x, {p, dims, eps});
      },
      "input"_a, "p"_a = 2.0, "dim"_a.none() = 1, "eps"_a = 1e-12);
}

}  // namespace plait::python
