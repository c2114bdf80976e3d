// Convolution, pooling and resampling.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "define.hpp"

namespace plait::python {
namespace {

using PaddingArgument = const std::variant<std::string_view, Dims>&;

template <Tensor (&kConvolve)(In, In, const nn::functional::ConvOptions&)>
void bind_convolution_of(Operations& operations, const char* name) {
  operations.function(
      name, "Cross-correlation with a weight of shape `[out, in / groups, *kernel]`.",
      +[](In x, In weight, Maybe<Tensor> bias, const Dims& stride, PaddingArgument padding, const Dims& dilation,
          Dim groups, std::string_view mode) {
        const auto margins = std::visit([](const auto& given) { return nn::functional::Padding(given); }, padding);
        return kConvolve(x, weight, {bias.value_or(Tensor()), stride, margins, dilation, groups, mode});
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
      nb::kw_only(), "padding_mode"_a = "zeros");
}

using AdaptiveSize = const std::variant<std::int64_t, std::vector<std::optional<std::int64_t>>>&;

/// None stands for the size that `x` has.
Dims adaptive_sizes(In x, AdaptiveSize given) {
  if (given.index() == 0) return std::get<0>(given);
  const auto& sizes = std::get<1>(given);
  Dims known;
  for (std::int64_t dim = -std::ssize(sizes); const auto& size : sizes) {
    known.push_back(size ? *size : x.size(dim));
    ++dim;
  }
  return known;
}

}  // namespace

void bind_convolution(Operations& operations) {
  namespace functional = nn::functional;
  bind_convolution_of<functional::conv1d>(operations, "conv1d");
  bind_convolution_of<functional::conv2d>(operations, "conv2d");
  operations.function(
      "conv_transpose2d", "The gradient of `conv2d` for its input. The weight is `[in, out / groups, *kernel]`.",
      +[](In x, In weight, Maybe<Tensor> bias, const Dims& stride, const Dims& padding, const Dims& output_padding,
          Dim groups, const Dims& dilation) {
        return functional::conv_transpose2d(
            x, weight, {bias.value_or(Tensor()), stride, padding, output_padding, groups, dilation});
      },
      "input"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "groups"_a = 1, "dilation"_a = 1);

  operations.function(
      "max_pool2d", "The largest of each window, and if asked its place in the flattened image. NaN wins.",
      +[](In x, const Dims& kernel_size, const Dims& stride, const Dims& padding, const Dims& dilation, bool ceil_mode,
          bool return_indices) -> std::variant<Tensor, std::pair<Tensor, Tensor>> {
        const functional::MaxPoolOptions options{stride, padding, dilation, ceil_mode};
        if (!return_indices) return functional::max_pool2d(x, kernel_size, options);
        const auto [values, indices] = functional::max_pool2d_with_indices(x, kernel_size, options);
        return std::pair(values, indices);
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1, "ceil_mode"_a = false,
      "return_indices"_a = false);
  operations.function(
      "avg_pool2d", "The mean of each window.",
      +[](In x, const Dims& kernel_size, const Dims& stride, const Dims& padding, bool ceil_mode,
          bool count_include_pad, Maybe<Dim> divisor) {
        return functional::avg_pool2d(x, kernel_size, {stride, padding, ceil_mode, count_include_pad, divisor});
      },
      "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, "divisor_override"_a = nb::none());
  operations.function(
      "adaptive_avg_pool2d", "Means over windows that are chosen to give `output_size`, in which None keeps a size.",
      +[](In x, AdaptiveSize size) { return functional::adaptive_avg_pool2d(x, adaptive_sizes(x, size)); }, "input"_a,
      "output_size"_a);

  operations.function(
      "interpolate", "Resamples the dimensions after the batch and the channels, to `size` or by `scale_factor`.",
      +[](In x, const Dims& size, Maybe<std::variant<double, std::vector<double>>> scale, std::string_view mode,
          Maybe<bool> align_corners, Maybe<bool> recompute) {
        std::vector<double> factors;
        if (scale) factors = scale->index() == 0 ? std::vector{std::get<0>(*scale)} : std::get<1>(*scale);
        return functional::interpolate(x, {size, factors, mode, align_corners, recompute.value_or(false)});
      },
      "input"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(), "mode"_a = "nearest",
      "align_corners"_a = nb::none(), "recompute_scale_factor"_a = nb::none());
}

}  // namespace plait::python
