// Pooling and resampling.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "define.hpp"

namespace plait::python {
namespace {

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

void bind_pooling(Operations& operations) {
  namespace functional = nn::functional;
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
