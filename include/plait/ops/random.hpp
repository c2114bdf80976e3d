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

struct GeneratorOption {
  std::optional<Generator> generator = {};
};

/// Uniform in [0, 1), with the same bits on every device.
[[nodiscard]] PLAIT_API Tensor rand(const Shape& shape, const RandomOptions& options = {});
/// `rand` with the shape of `x`, and its dtype and device unless told.
[[nodiscard]] PLAIT_API Tensor rand_like(const Tensor& x, const RandomOptions& options = {});
/// Normal with mean 0 and standard deviation 1.
[[nodiscard]] PLAIT_API Tensor randn(const Shape& shape, const RandomOptions& options = {});
/// `randn` with the shape of `x`, and its dtype and device unless told.
[[nodiscard]] PLAIT_API Tensor randn_like(const Tensor& x, const RandomOptions& options = {});
/// Normal with the given mean and standard deviation.
[[nodiscard]] PLAIT_API Tensor normal(const Shape& shape, double mean, double std, const RandomOptions& options = {});
/// One draw for each element of `mean` and `std`, which broadcast. As in PyTorch, no gradient flows back.
[[nodiscard]] PLAIT_API Tensor normal(const Operand& mean, const Operand& std, const GeneratorOption& options = {});
/// Normal with variance 2 / fan-in, where fan-in is the last dimension.
[[nodiscard]] PLAIT_API Tensor he_normal(const Shape& shape, const RandomOptions& options = {});
/// Uniform within ±sqrt(6 / (fan-in + fan-out)), for a weight of shape `[out, in, kernel...]`.
[[nodiscard]] PLAIT_API Tensor xavier_uniform(const Shape& shape, const RandomOptions& options = {});

/// Integers in [low, high), or from 0; `int64` unless told. Throws ValueError if there are none.
[[nodiscard]] PLAIT_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
                                       const RandomOptions& options = {});
[[nodiscard]] PLAIT_API Tensor randint(std::int64_t high, const Shape& shape, const RandomOptions& options = {});
/// Refused, because `randint(2, {5}, {})` looks like a shape and the options, and would be `high` and a shape.
void randint(std::int64_t, std::initializer_list<int>, std::initializer_list<std::nullptr_t>) = delete;
/// The integers below `count` in a random order.
[[nodiscard]] PLAIT_API Tensor randperm(std::int64_t count, const RandomOptions& options = {});

/// 1 with each element's probability, else 0. Throws ValueError for a probability outside [0, 1].
[[nodiscard]] PLAIT_API Tensor bernoulli(const Tensor& probabilities, const GeneratorOption& options = {});
/// Draws `samples` places from a vector, or from each row of a matrix, of weights that need not add up to 1.
[[nodiscard]] PLAIT_API Tensor multinomial(const Tensor& weights, std::int64_t samples, Flag replacement = false,
                                           const GeneratorOption& options = {});

}  // namespace plait
