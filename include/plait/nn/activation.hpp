#pragma once

// These need a floating dtype, unless they say otherwise. Half precision is computed in float32 and rounded once.

#include <optional>
#include <string_view>

#include <plait/generator.hpp>
#include <plait/ops/activation.hpp>
#include <plait/tensor.hpp>

namespace plait::detail {
/// The last dimension, where PyTorch's guess for a softmax without one is that too. Throws DimensionError elsewhere.
[[nodiscard]] PLAIT_API Dim implied_softmax_dim(const char* operation, const Tensor& x);
}  // namespace plait::detail

namespace plait::nn::functional {

/// In Python it is the very function of the package, which takes `out`. @unbound
using plait::hardshrink;

/// The functions of namespace `plait`, where PyTorch also has them.
using plait::prelu;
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
/// `input` where it is positive, else `alpha * (exp(input / alpha) - 1)`. @in_place
[[nodiscard]] PLAIT_API Tensor celu(const Tensor& input, Number alpha = 1.0);
/// `elu` with the scale and `alpha` that keep a mean of 0 and a variance of 1. @in_place
[[nodiscard]] PLAIT_API Tensor selu(const Tensor& input);

/// Limits each element to [min_val, max_val], with no gradient at either end. Takes integers too. @in_place
[[nodiscard]] PLAIT_API Tensor hardtanh(const Tensor& input, Number min_val = -1.0, Number max_val = 1.0);
/// `hardtanh` from 0 to 6. @in_place
[[nodiscard]] PLAIT_API Tensor relu6(const Tensor& input);
/// `relu6(input + 3) / 6`. @in_place
[[nodiscard]] PLAIT_API Tensor hardsigmoid(const Tensor& input);
/// `input * hardsigmoid(input)`. @in_place
[[nodiscard]] PLAIT_API Tensor hardswish(const Tensor& input);
/// `value` where `input` is at most `threshold`, else `input`. Takes integers too. @in_place
[[nodiscard]] PLAIT_API Tensor threshold(const Tensor& input, Number threshold, Number value);
/// Moves each element towards 0 by `lambd`, and no further than 0.
[[nodiscard]] PLAIT_API Tensor softshrink(const Tensor& input, Number lambd = 0.5);
/// `input - tanh(input)`. Takes integers too.
[[nodiscard]] PLAIT_API Tensor tanhshrink(const Tensor& input);
/// `input / (1 + abs(input))`. Takes integers too.
[[nodiscard]] PLAIT_API Tensor softsign(const Tensor& input);
/// `input * tanh(softplus(input))`. @in_place
[[nodiscard]] PLAIT_API Tensor mish(const Tensor& input);
/// The first half of `input` along `dim`, times the sigmoid of the second.
[[nodiscard]] PLAIT_API Tensor glu(const Tensor& input, Dim dim = -1);

struct RReluOptions {
  double lower = 0.125;
  double upper = 0.3333333333333333;
  bool training = false;
  std::optional<Generator> generator = {};
};
/// `leaky_relu` with a slope between `lower` and `upper`: in training a uniform draw for each element, and else their
/// mean. @in_place @positional @without(generator)
[[nodiscard]] PLAIT_API Tensor rrelu(const Tensor& input, const RReluOptions& options = {});

/// `softmax(-input)`. Throws DimensionError above two dimensions if there is no `dim`.
[[nodiscard]] PLAIT_API Tensor softmin(const Tensor& input, std::optional<Dim> dim = {}, DTypeOption options = {});

struct GumbelSoftmaxOptions {
  /// The temperature. Lower ones give draws that are nearer to one-hot.
  double tau = 1.0;
  /// Gives one-hot draws, with the gradient of the soft ones.
  bool hard = false;
  /// Has no effect, as in PyTorch.
  double eps = 1e-10;
  Dim dim = -1;
};
/// A differentiable draw of a class: the softmax of `logits` with Gumbel noise. @positional
[[nodiscard]] PLAIT_API Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxOptions& options = {});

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
