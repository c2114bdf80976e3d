#pragma once

// These need a floating dtype. Half precision is computed in float32 and rounded once.

#include <optional>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::detail {
/// The last dimension, where PyTorch's guess for a softmax without one is that too. Throws DimensionError elsewhere.
[[nodiscard]] PLAIT_API Dim implied_softmax_dim(const char* operation, const Tensor& x);
}  // namespace plait::detail

namespace plait::nn::functional {

/// The functions of namespace `plait`, where PyTorch also has them.
using plait::sigmoid;
using plait::tanh;
/// @in_place
using plait::leaky_relu;
using plait::relu;

// These two are templates so that an unqualified call, which also finds those of namespace `plait`, is not ambiguous.

/// `exp(input)`, scaled to add up to 1 along `dim`. Throws DimensionError above two dimensions if there is no `dim`.
template <class = void>
[[nodiscard]] Tensor softmax(const Tensor& input, std::optional<Dim> dim = {}, DTypeOption options = {}) {
  return plait::softmax(input, dim ? *dim : detail::implied_softmax_dim("softmax", input), options);
}
/// `log(softmax(input))`, without its underflow. Throws DimensionError above two dimensions if there is no `dim`.
template <class = void>
[[nodiscard]] Tensor log_softmax(const Tensor& input, std::optional<Dim> dim = {}, DTypeOption options = {}) {
  return plait::log_softmax(input, dim ? *dim : detail::implied_softmax_dim("log_softmax", input), options);
}

/// `input` where it is positive, else `alpha * (exp(input) - 1)`. @in_place
[[nodiscard]] PLAIT_API Tensor elu(const Tensor& input, Number alpha = 1.0);

struct GeluOptions {
  /// `"none"` or `"tanh"`.
  std::string_view approximate = "none";
};
/// `input` times the chance that a standard normal number is below it. @positional
[[nodiscard]] PLAIT_API Tensor gelu(const Tensor& input, GeluOptions options = {});

/// `input * sigmoid(input)`. @in_place
[[nodiscard]] PLAIT_API Tensor silu(const Tensor& input);

struct SoftplusOptions {
  double beta = 1.0;
  /// Where `beta * x` exceeds this, the result is `x`.
  double threshold = 20.0;
};
/// `log(1 + exp(beta * input)) / beta`. @positional
[[nodiscard]] PLAIT_API Tensor softplus(const Tensor& input, SoftplusOptions options = {});

/// `log(sigmoid(input))`, without its underflow.
[[nodiscard]] PLAIT_API Tensor logsigmoid(const Tensor& input);

/// Multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`. Returns `input` itself if `p` is 0 or
/// `training` is false. @in_place
[[nodiscard]] PLAIT_API Tensor dropout(const Tensor& input, Number p = 0.5, Flag training = true);

}  // namespace plait::nn::functional
