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

/// What a mask of MultiheadAttention adds to the scores, in the dtype of `like`.
Tensor additive_mask(const Tensor& mask, const Tensor& like);

}  // namespace plait::nn
