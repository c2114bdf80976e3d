#pragma once

// Random numbers, from `default_generator()` unless `options` name another.

#include <plait/arguments.hpp>
#include <plait/generator.hpp>

namespace plait {

/// `TensorOptions` and a generator.
struct RandomOptions {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  bool requires_grad = false;
  std::optional<Generator> generator = {};
};

/// Uniform in [0, 1), with the same bits on every device. @several
[[nodiscard]] PLAIT_API Tensor rand(const Shape& size, const RandomOptions& options = {});
/// `rand` with the shape of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor rand_like(const Tensor& input, const RandomOptions& options = {});
/// Normal with mean 0 and standard deviation 1. @several
[[nodiscard]] PLAIT_API Tensor randn(const Shape& size, const RandomOptions& options = {});
/// `randn` with the shape of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor randn_like(const Tensor& input, const RandomOptions& options = {});
/// Normal with the given mean and standard deviation. @unbound
[[nodiscard]] PLAIT_API Tensor normal(const Shape& shape, double mean, double std, const RandomOptions& options = {});
/// One draw for each element of `mean` and `std`, which broadcast. As in PyTorch, no gradient flows back. @unbound
[[nodiscard]] PLAIT_API Tensor normal(const Operand& mean, const Operand& std, const GeneratorOption& options = {});
/// Normal with variance 2 / fan-in, where fan-in is the last dimension. @several
[[nodiscard]] PLAIT_API Tensor he_normal(const Shape& size, const RandomOptions& options = {});
/// Uniform within ±sqrt(6 / (fan-in + fan-out)), for a weight of shape `[out, in, kernel...]`. @several
[[nodiscard]] PLAIT_API Tensor xavier_uniform(const Shape& size, const RandomOptions& options = {});

/// Integers in [low, high), or from 0; `int64` unless told. Throws ValueError if there are none.
[[nodiscard]] PLAIT_API Tensor randint(std::int64_t high, const Shape& size, const RandomOptions& options = {});
[[nodiscard]] PLAIT_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& size,
                                       const RandomOptions& options = {});
/// Refused, because `randint(2, {5}, {})` looks like a shape and the options, and would be `high` and a shape.
void randint(std::int64_t, std::initializer_list<int>, std::initializer_list<std::nullptr_t>) = delete;
/// `randint` with the shape of `input`, and its dtype and device unless told. @no_method
[[nodiscard]] PLAIT_API Tensor randint_like(const Tensor& input, std::int64_t high, const RandomOptions& options = {});
[[nodiscard]] PLAIT_API Tensor randint_like(const Tensor& input, std::int64_t low, std::int64_t high,
                                            const RandomOptions& options = {});
/// Refused, because `{}` looks like the options and would be a `high` of 0. @no_method
void randint_like(const Tensor&, std::int64_t, std::initializer_list<std::nullptr_t>) = delete;
/// Fills with integers in [from, to), or from 0. With no `to`, they go as far as the dtype holds every one.
/// @method_only
PLAIT_API const Tensor& random_(const Tensor& input, const GeneratorOption& options = {});
PLAIT_API const Tensor& random_(const Tensor& input, std::int64_t to, const GeneratorOption& options = {});
PLAIT_API const Tensor& random_(const Tensor& input, std::int64_t from, std::optional<std::int64_t> to,
                                const GeneratorOption& options = {});
/// The integers below `n` in a random order.
[[nodiscard]] PLAIT_API Tensor randperm(std::int64_t n, const RandomOptions& options = {});

/// 1 with each element's probability, else 0. Throws ValueError for a probability outside [0, 1]. @unbound
[[nodiscard]] PLAIT_API Tensor bernoulli(const Tensor& input, const GeneratorOption& options = {});
/// 1 with the probability `p`, else 0, with the shape and dtype of `input`. @unbound
[[nodiscard]] PLAIT_API Tensor bernoulli(const Tensor& input, Number p, const GeneratorOption& options = {});
/// Fills with 1 with the probability `p`, else 0. @method_only
PLAIT_API const Tensor& bernoulli_(const Tensor& input, const Operand& p = 0.5, const GeneratorOption& options = {});
/// Draws `num_samples` places from a vector, or from each row of a matrix, of weights that need not add up to 1.
[[nodiscard]] PLAIT_API Tensor multinomial(const Tensor& input, std::int64_t num_samples, Flag replacement = false,
                                           const GeneratorOption& options = {});

/// Fills with exponential draws of the rate `lambd`. @method_only
PLAIT_API const Tensor& exponential_(const Tensor& input, double lambd = 1.0, const GeneratorOption& options = {});
/// Fills with Cauchy draws, half of which lie within `sigma` of `median`. @method_only
PLAIT_API const Tensor& cauchy_(const Tensor& input, double median = 0.0, double sigma = 1.0,
                                const GeneratorOption& options = {});
/// Fills with draws whose logarithms are normal, with the given mean and standard deviation. @method_only
PLAIT_API const Tensor& log_normal_(const Tensor& input, double mean = 1.0, double std = 2.0,
                                    const GeneratorOption& options = {});
/// Fills with the number of trials up to and including the first success, which has the probability `p`. @method_only
PLAIT_API const Tensor& geometric_(const Tensor& input, double p, const GeneratorOption& options = {});

/// A Poisson count for each rate, in its floating dtype. Throws ValueError for a negative one. @no_method @positional
[[nodiscard]] PLAIT_API Tensor poisson(const Tensor& input, const GeneratorOption& options = {});
/// The successes in `count` trials that each have the probability `prob`. The two broadcast, and have one floating
/// dtype. @positional
[[nodiscard]] PLAIT_API Tensor binomial(const Tensor& count, const Tensor& prob, const GeneratorOption& options = {});

/// A gamma draw of rate 1 for each positive concentration; at least the dtype's least normal number. Its derivative is
/// that of the draw's quantile (the implicit reparameterisation). @unbound
[[nodiscard]] PLAIT_API Tensor standard_gamma(const Tensor& concentration, const GeneratorOption& options = {});
/// The logarithm of that draw, which for a small concentration is in range though the draw is not. @unbound
[[nodiscard]] PLAIT_API Tensor log_standard_gamma(const Tensor& concentration, const GeneratorOption& options = {});
/// Dirichlet draws along the last dimension, strictly between 0 and 1, with the derivatives of their gamma draws.
/// @unbound
[[nodiscard]] PLAIT_API Tensor sample_dirichlet(const Tensor& concentration, const GeneratorOption& options = {});

}  // namespace plait
