#pragma once

// These need a floating dtype. Half precision is computed in float32 and rounded once.

#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// The functions of namespace `plait`, where PyTorch also has them.
using plait::leaky_relu;
using plait::log_softmax;
using plait::relu;
using plait::sigmoid;
using plait::softmax;
using plait::tanh;

/// `x` where it is positive, else `alpha * (exp(x) - 1)`.
[[nodiscard]] PLAIT_API Tensor elu(const Tensor& x, Number alpha = 1);

struct GeluOptions {
  /// `"none"` or `"tanh"`.
  std::string_view approximate = "none";
};
/// `x` times the chance that a standard normal number is below it.
[[nodiscard]] PLAIT_API Tensor gelu(const Tensor& x, GeluOptions options = {});

/// `x * sigmoid(x)`.
[[nodiscard]] PLAIT_API Tensor silu(const Tensor& x);

struct SoftplusOptions {
  double beta = 1;
  /// Where `beta * x` exceeds this, the result is `x`.
  double threshold = 20;
};
/// `log(1 + exp(beta * x)) / beta`.
[[nodiscard]] PLAIT_API Tensor softplus(const Tensor& x, SoftplusOptions options = {});

/// `log(sigmoid(x))`.
[[nodiscard]] PLAIT_API Tensor logsigmoid(const Tensor& x);

/// Multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`. Returns `x` itself if `p` is 0 or
/// `training` is false.
[[nodiscard]] PLAIT_API Tensor dropout(const Tensor& x, Number p = 0.5, Flag training = true);

}  // namespace plait::nn::functional
