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
[[nodiscard]] PLAIT_API Tensor max_pool1d(const Tensor& input, const Dims& kernel_size,
                                          const MaxPoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor max_pool2d(const Tensor& input, const Dims& kernel_size,
                                          const MaxPoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor max_pool3d(const Tensor& input, const Dims& kernel_size,
                                          const MaxPoolOptions& options = {});
/// The same, with the index of each value among the flattened places of its channel. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices max_pool1d_with_indices(const Tensor& input, const Dims& kernel_size,
                                                                 const MaxPoolOptions& options = {});
[[nodiscard]] PLAIT_API ValuesAndIndices max_pool2d_with_indices(const Tensor& input, const Dims& kernel_size,
                                                                 const MaxPoolOptions& options = {});
[[nodiscard]] PLAIT_API ValuesAndIndices max_pool3d_with_indices(const Tensor& input, const Dims& kernel_size,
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
/// The mean of each window. @positional @without(divisor_override)
[[nodiscard]] PLAIT_API Tensor avg_pool1d(const Tensor& input, const Dims& kernel_size,
                                          const AvgPoolOptions& options = {});
/// The mean of each window. @positional
[[nodiscard]] PLAIT_API Tensor avg_pool2d(const Tensor& input, const Dims& kernel_size,
                                          const AvgPoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor avg_pool3d(const Tensor& input, const Dims& kernel_size,
                                          const AvgPoolOptions& options = {});

struct LpPoolOptions {
  /// The kernel's size unless told.
  Dims stride = {};
  bool ceil_mode = false;
};
/// The root of the sum of the `norm_type`th powers in each window. Its gradient is 0 where that sum is. @positional
[[nodiscard]] PLAIT_API Tensor lp_pool1d(const Tensor& input, Number norm_type, const Dims& kernel_size,
                                         const LpPoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor lp_pool2d(const Tensor& input, Number norm_type, const Dims& kernel_size,
                                         const LpPoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor lp_pool3d(const Tensor& input, Number norm_type, const Dims& kernel_size,
                                         const LpPoolOptions& options = {});

/// Refused, because `{2, 2}` looks like a stride and would be a stride and a padding. Write `{.stride = 2}`.
template <Integer T>
void max_pool2d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void max_pool2d_with_indices(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void avg_pool2d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void max_pool3d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void max_pool3d_with_indices(const Tensor&, const Dims&, std::initializer_list<T>) = delete;
template <Integer T>
void avg_pool3d(const Tensor&, const Dims&, std::initializer_list<T>) = delete;

/// Means over windows that are chosen to give `output_size`. @unbound
[[nodiscard]] PLAIT_API Tensor adaptive_avg_pool1d(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API Tensor adaptive_avg_pool2d(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API Tensor adaptive_avg_pool3d(const Tensor& input, const Dims& output_size);
/// Maxima over the same windows. @unbound
[[nodiscard]] PLAIT_API Tensor adaptive_max_pool1d(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API Tensor adaptive_max_pool2d(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API Tensor adaptive_max_pool3d(const Tensor& input, const Dims& output_size);
/// The same, with indices as those of `max_pool2d_with_indices`. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices adaptive_max_pool1d_with_indices(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API ValuesAndIndices adaptive_max_pool2d_with_indices(const Tensor& input, const Dims& output_size);
[[nodiscard]] PLAIT_API ValuesAndIndices adaptive_max_pool3d_with_indices(const Tensor& input, const Dims& output_size);

/// Give `output_size` or `output_ratio`.
struct FractionalPoolOptions {
  Dims output_size = {};
  /// Of the output's size to the input's: one number, or one for each dimension.
  std::vector<double> output_ratio = {};
  /// Numbers in [0, 1) that place the windows, as `[batch, channels, dimensions]`. They are drawn unless given.
  Tensor random_samples = {};
};
/// Maxima over windows whose strides vary at random, for each channel of each sample. @unbound
[[nodiscard]] PLAIT_API Tensor fractional_max_pool2d(const Tensor& input, const Dims& kernel_size,
                                                     const FractionalPoolOptions& options);
[[nodiscard]] PLAIT_API Tensor fractional_max_pool3d(const Tensor& input, const Dims& kernel_size,
                                                     const FractionalPoolOptions& options);
/// The same, with indices as those of `max_pool2d_with_indices`. @unbound
[[nodiscard]] PLAIT_API ValuesAndIndices fractional_max_pool2d_with_indices(const Tensor& input,
                                                                            const Dims& kernel_size,
                                                                            const FractionalPoolOptions& options);
[[nodiscard]] PLAIT_API ValuesAndIndices fractional_max_pool3d_with_indices(const Tensor& input,
                                                                            const Dims& kernel_size,
                                                                            const FractionalPoolOptions& options);

struct MaxUnpoolOptions {
  /// The kernel's size unless told.
  Dims stride = {};
  Dims padding = 0;
  /// Chooses among the sizes that the pooling maps to the input's. It may start with the batch and the channels.
  Dims output_size = {};
};
/// Zeros, with each value at the index that a max pooling gave for it. @positional
[[nodiscard]] PLAIT_API Tensor max_unpool1d(const Tensor& input, const Tensor& indices, const Dims& kernel_size,
                                            const MaxUnpoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor max_unpool2d(const Tensor& input, const Tensor& indices, const Dims& kernel_size,
                                            const MaxUnpoolOptions& options = {});
[[nodiscard]] PLAIT_API Tensor max_unpool3d(const Tensor& input, const Tensor& indices, const Dims& kernel_size,
                                            const MaxUnpoolOptions& options = {});

}  // namespace plait::nn::functional
