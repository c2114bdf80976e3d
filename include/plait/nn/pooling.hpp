#pragma once

// An input is `[batch, channels, places...]`; pooling also takes one sample without the batch. A size such as `stride`
// is one number, or one for each dimension of the places.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

struct MaxPoolOptions {
  /// The kernel's size unless told.
  Dims stride = {};
  Dims padding = 0;
  Dims dilation = 1;
  /// Keeps a last window that hangs over the edge.
  bool ceil_mode = false;
};
/// The largest value in each window. NaN wins. Of ties, the first gets the gradient. @unbound
[[nodiscard]] PLAIT_API Tensor max_pool2d(const Tensor& input, const Dims& kernel_size,
                                          const MaxPoolOptions& options = {});
/// `max_pool2d`, with the place of each value in the flattened image. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices max_pool2d_with_indices(const Tensor& input, const Dims& kernel_size,
                                                                 const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// The kernel's size unless told.
  Dims stride = {};
  Dims padding = 0;
  bool ceil_mode = false;
  /// Whether padding counts in the divisor.
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override = {};
};
/// The mean of each window. @positional
[[nodiscard]] PLAIT_API Tensor avg_pool2d(const Tensor& input, const Dims& kernel_size,
                                          const AvgPoolOptions& options = {});

/// Refused, because `{2, 2}` looks like a stride and would be a stride and a padding. Write `{.stride = 2}`.
template <Integer T>
void max_pool2d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void max_pool2d_with_indices(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void avg_pool2d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;

/// Means over windows that are chosen to give `output_size`. @unbound
[[nodiscard]] PLAIT_API Tensor adaptive_avg_pool2d(const Tensor& input, const Dims& output_size);

/// Give `size` or `scale_factor`.
struct InterpolateOptions {
  Dims size = {};
  std::vector<double> scale_factor = {};
  /// `"nearest"`, `"nearest-exact"`, or `"linear"` and `"bilinear"` for places of one and two dimensions.
  std::string_view mode = "nearest";
  /// Lines up the centres of the corner places, instead of their outer edges.
  std::optional<bool> align_corners = {};
  /// Samples by the ratio of the sizes, once they are rounded, instead of by `scale_factor`.
  bool recompute_scale_factor = false;
};
/// Resizes the places of `input`. @unbound
[[nodiscard]] PLAIT_API Tensor interpolate(const Tensor& input, const InterpolateOptions& options);

}  // namespace plait::nn::functional
