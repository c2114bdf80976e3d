// The functions of plait.nn.functional that Python calls differently from C++.

#include <nanobind/stl/vector.h>

#include <plait/functional.hpp>

#include "layer_calls.hpp"

namespace plait::python {
void warn_if_shapes_differ(const char* operation, In input, In target) {
  if (input.shape() == target.shape()) return;
  const HoldGil gil;
  if (PyErr_WarnFormat(PyExc_UserWarning, 1,
                       "%s: the target size %s differs from the input size %s, so they broadcast; make them equal",
                       operation, to_string(target.shape()).c_str(), to_string(input.shape()).c_str()) != 0)
    throw nb::python_error();
}

void bind_functional(Operations& operations) {
  namespace F = nn::functional;
  operations.function(
      "interpolate", "Resamples the dimensions after the batch and the channels, to `size` or by `scale_factor`.",
      +[](In x, const Dims& size, Maybe<std::variant<double, std::vector<double>>> scale, std::string_view mode,
          Maybe<bool> align_corners, Maybe<bool> recompute, bool antialias) {
        std::vector<double> factors;
        if (scale) factors = scale->index() == 0 ? std::vector{std::get<0>(*scale)} : std::get<1>(*scale);
        return F::interpolate(x, {size, factors, mode, align_corners, recompute.value_or(false), antialias});
      },
      "input"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      "align_corners"_a = nb::none(), "recompute_scale_factor"_a = nb::none(), "antialias"_a = false);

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
  operations.function(
      "instance_norm",
      "Normalises each channel of each sample by its own statistics, which update any running ones, or else by those.",
      +[](In x, Maybe<Tensor> mean, Maybe<Tensor> variance, Maybe<Tensor> weight, Maybe<Tensor> bias, bool measures,
          Number momentum, Number eps) {
        return F::instance_norm(x, {mean.value_or(Tensor()), variance.value_or(Tensor()), weight.value_or(Tensor()),
                                    bias.value_or(Tensor()), measures, momentum, eps});
      },
      "input"_a, "running_mean"_a.noconvert() = nb::none(), "running_var"_a.noconvert() = nb::none(),
      "weight"_a = nb::none(), "bias"_a = nb::none(), "use_input_stats"_a = true, "momentum"_a = 0.1, "eps"_a = 1e-5);

  Operations with_out(operations.module(), nb::handle(), true);
  with_out.function(
      "normalize", "`input` over its `p`-norm along `dim`, or over `eps` if that is larger.",
      +[](In x, Number p, const Dims& dims, Number eps) {
        return F::normalize(x, {p, dims, eps});
      },
      "input"_a, "p"_a = 2.0, "dim"_a.none() = 1, "eps"_a = 1e-12);
}

}  // namespace plait::python
