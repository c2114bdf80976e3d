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
using plait::leaky_relu;
using plait::relu;
using plait::sigmoid;
using plait::tanh;

// These two are templates so that an unqualified call, which also finds those of namespace `plait`, is not ambiguous.

/// `plait::softmax`, but above two dimensions it throws DimensionError unless it is given `dim`.
template <class = void>
[[nodiscard]] Tensor softmax(const Tensor& x, std::optional<Dim> dim = {}, DTypeOption options = {}) {
  return plait::softmax(x, dim ? *dim : detail::implied_softmax_dim("softmax", x), options);
}
/// `plait::log_softmax`, with the same rule for `dim`.
template <class = void>
[[nodiscard]] Tensor log_softmax(const Tensor& x, std::optional<Dim> dim = {}, DTypeOption options = {}) {
  return plait::log_softmax(x, dim ? *dim : detail::implied_softmax_dim("log_softmax", x), options);
}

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
