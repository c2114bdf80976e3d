#pragma once

// What the Python classes share with the C++ ones, beyond the public interface.

#include <plait/nn/layers.hpp>
#include <plait/nn/multihead_attention.hpp>

namespace plait::nn {

/// The output padding with which a transposed convolution of `x` has `output_size`.
Dims output_padding_for(const Tensor& x, const Dims& output_size, const Shape& kernel,
                        const functional::ConvTransposeOptions& options);

/// Throws DimensionError unless `x` suits a batch norm over `places` dimensions of places.
void check_batch_norm_input(const Tensor& x, int places);

/// The forward pass of a batch norm, which counts its batches in `count`. It has no running statistics if those are
/// undefined. In training it `joins_ranks` or not.
Tensor tracked_batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                          const Tensor& running_var, const Tensor& count, bool training, std::optional<double> momentum,
                          double eps, bool joins_ranks = false);

/// The tensors of a MultiheadAttention, any of which may be undefined, and its settings.
struct Heads {
  Tensor in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias, bias_k, bias_v, out_weight,
      out_bias;
  std::int64_t count;
  /// 0 outside training.
  double dropout;
  bool add_zero_attn;
  bool batch_first;
};
Attended attend(const Heads& heads, const Tensor& query, const Tensor& key, const Tensor& value,
                const AttendOptions& options);

}  // namespace plait::nn
