// The pools that Python calls differently from C++: `return_indices` chooses the result, and None keeps a size.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <plait/nn/pooling.hpp>

#include "define.hpp"

namespace plait::python {
namespace {

using Indexed = std::pair<Tensor, Tensor>;
using Pooled = std::variant<Tensor, Indexed>;
using Ratios = Maybe<std::variant<double, std::vector<double>>>;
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

Indexed as_pair(const ValuesAndIndices& found) { return {found.values, found.indices}; }

// Each `_with_indices` form takes `return_indices` too, and ignores it.

constexpr const char* kWithIndices = "The maxima, and the index of each among the flattened places of its channel.";

template <Tensor (*values)(In, const Dims&, const nn::functional::MaxPoolOptions&),
          ValuesAndIndices (*with_indices)(In, const Dims&, const nn::functional::MaxPoolOptions&)>
void bind_max_pool(Operations& operations, const char* name, const char* name_with_indices) {
  const auto define = [&](const char* own_name, const char* doc, auto function) {
    operations.function(own_name, doc, function, "input"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0,
                        "dilation"_a = 1, "ceil_mode"_a = false, "return_indices"_a = false);
  };
  define(
      name, "The largest of each window, and if asked its index among the flattened places. NaN wins.",
      +[](In x, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation, bool ceil_mode,
          bool return_indices) {
        const nn::functional::MaxPoolOptions options{stride, padding, dilation, ceil_mode};
        return return_indices ? Pooled(as_pair(with_indices(x, kernel, options))) : Pooled(values(x, kernel, options));
      });
  define(
      name_with_indices, kWithIndices,
      +[](In x, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation, bool ceil_mode,
          bool) {
        return as_pair(with_indices(x, kernel, {stride, padding, dilation, ceil_mode}));
      });
}

template <auto means>
void bind_adaptive_avg_pool(Operations& operations, const char* name) {
  operations.function(
      name, "Means over windows that are chosen to give `output_size`, in which None keeps a size.",
      +[](In x, AdaptiveSize size) { return means(x, adaptive_sizes(x, size)); }, "input"_a, "output_size"_a);
}

template <auto values, auto with_indices>
void bind_adaptive_max_pool(Operations& operations, const char* name, const char* name_with_indices) {
  const auto define = [&](const char* own_name, const char* doc, auto function) {
    operations.function(own_name, doc, function, "input"_a, "output_size"_a, "return_indices"_a = false);
  };
  define(
      name, "Maxima over windows that are chosen to give `output_size`, in which None keeps a size.",
      +[](In x, AdaptiveSize given, bool return_indices) {
        const Dims size = adaptive_sizes(x, given);
        return return_indices ? Pooled(as_pair(with_indices(x, size))) : Pooled(values(x, size));
      });
  define(
      name_with_indices, kWithIndices,
      +[](In x, AdaptiveSize size, bool) { return as_pair(with_indices(x, adaptive_sizes(x, size))); });
}

nn::functional::FractionalPoolOptions fractional_options(const Dims& size, Ratios ratios, Maybe<Tensor> samples) {
  nn::functional::FractionalPoolOptions options{size, {}, samples.value_or(Tensor())};
  if (ratios) options.output_ratio = ratios->index() == 0 ? std::vector{std::get<0>(*ratios)} : std::get<1>(*ratios);
  return options;
}

template <auto with_indices>
void bind_fractional_max_pool(Operations& operations, const char* name, const char* name_with_indices) {
  const auto define = [&](const char* own_name, const char* doc, auto function) {
    operations.function(own_name, doc, function, "input"_a, "kernel_size"_a, "output_size"_a = nb::none(),
                        "output_ratio"_a = nb::none(), "return_indices"_a = false, "_random_samples"_a = nb::none());
  };
  define(
      name, "Maxima over windows whose strides vary at random, to give `output_size` or `output_ratio`.",
      +[](In x, const Dims& kernel, const Dims& size, Ratios ratios, bool return_indices, Maybe<Tensor> samples) {
        const ValuesAndIndices found = with_indices(x, kernel, fractional_options(size, ratios, samples));
        return return_indices ? Pooled(as_pair(found)) : Pooled(found.values);
      });
  define(
      name_with_indices, kWithIndices,
      +[](In x, const Dims& kernel, const Dims& size, Ratios ratios, bool, Maybe<Tensor> samples) {
        return as_pair(with_indices(x, kernel, fractional_options(size, ratios, samples)));
      });
}

}  // namespace

void bind_pooling(Operations& operations) {
  namespace F = nn::functional;
  bind_max_pool<F::max_pool1d, F::max_pool1d_with_indices>(operations, "max_pool1d", "max_pool1d_with_indices");
  bind_max_pool<F::max_pool2d, F::max_pool2d_with_indices>(operations, "max_pool2d", "max_pool2d_with_indices");
  bind_max_pool<F::max_pool3d, F::max_pool3d_with_indices>(operations, "max_pool3d", "max_pool3d_with_indices");
  bind_adaptive_avg_pool<F::adaptive_avg_pool1d>(operations, "adaptive_avg_pool1d");
  bind_adaptive_avg_pool<F::adaptive_avg_pool2d>(operations, "adaptive_avg_pool2d");
  bind_adaptive_avg_pool<F::adaptive_avg_pool3d>(operations, "adaptive_avg_pool3d");
  bind_adaptive_max_pool<F::adaptive_max_pool1d, F::adaptive_max_pool1d_with_indices>(
      operations, "adaptive_max_pool1d", "adaptive_max_pool1d_with_indices");
  bind_adaptive_max_pool<F::adaptive_max_pool2d, F::adaptive_max_pool2d_with_indices>(
      operations, "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices");
  bind_adaptive_max_pool<F::adaptive_max_pool3d, F::adaptive_max_pool3d_with_indices>(
      operations, "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices");
  bind_fractional_max_pool<F::fractional_max_pool2d_with_indices>(operations, "fractional_max_pool2d",
                                                                  "fractional_max_pool2d_with_indices");
  bind_fractional_max_pool<F::fractional_max_pool3d_with_indices>(operations, "fractional_max_pool3d",
                                                                  "fractional_max_pool3d_with_indices");
}

}  // namespace plait::python
