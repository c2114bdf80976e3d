#pragma once

// Layers with a matrix of weights.

#include <cstdint>
#include <optional>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// `input @ weight.t() + bias`, for `input` of shape `[..., in]` and a weight of shape `[out, in]` or `[in]`. The
/// weight may be quantised, or beside float32 in half precision.
[[nodiscard]] PLAIT_API Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

/// For each output `o`, `input1 @ weight[o] @ input2 + bias[o]`, for inputs of shapes `[..., in1]` and `[..., in2]` and
/// a weight of shape `[out, in1, in2]`.
[[nodiscard]] PLAIT_API Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                                        const Tensor& bias = {});

struct GroupedMmOptions {
  /// An integer vector of where each group ends, in any operand of 2 dimensions.
  Tensor offs = {};
};
/// A matrix product for each group, as in a mixture of experts. An operand of 3 dimensions has a matrix for each.
/// Beside one, `mat_a` is cut into rows or `mat_b` into columns, and those past the last group give zeros. Two matrices
/// are cut along their shared dimension, and their products are stacked.
[[nodiscard]] PLAIT_API Tensor grouped_mm(const Tensor& mat_a, const Tensor& mat_b,
                                          const GroupedMmOptions& options = {});

struct EmbeddingOptions {
  /// A row that gets no gradient; a negative one counts from the end.
  std::optional<std::int64_t> padding_idx = {};
  /// Each chosen row with a larger norm is first scaled down to this, in `weight` itself.
  std::optional<double> max_norm = {};
  /// The `p` of that norm.
  double norm_type = 2;
  /// Divides each row's gradient by the number of times that it was chosen.
  bool scale_grad_by_freq = false;
};
/// The row of the matrix `weight` for each of `indices`, as a new last dimension. It may be quantised. @unbound
[[nodiscard]] PLAIT_API Tensor embedding(const Tensor& indices, const Tensor& weight,
                                         const EmbeddingOptions& options = {});

/// An int64 tensor with a new last dimension, which is 1 at each of `input` and 0 elsewhere. A `num_classes` of -1 is
/// one more than the largest class. Throws ValueError for a class out of range.
[[nodiscard]] PLAIT_API Tensor one_hot(const Tensor& input, std::int64_t num_classes = -1);

}  // namespace plait::nn::functional
