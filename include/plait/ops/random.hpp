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
/// The integers below `n` in a random order.
[[nodiscard]] PLAIT_API Tensor randperm(std::int64_t n, const RandomOptions& options = {});

/// 1 with each element's probability, else 0. Throws ValueError for a probability outside [0, 1]. @unbound
[[nodiscard]] PLAIT_API Tensor bernoulli(const Tensor& input, const GeneratorOption& options = {});
/// Draws `num_samples` places from a vector, or from each row of a matrix, of weights that need not add up to 1.
[[nodiscard]] PLAIT_API Tensor multinomial(const Tensor& input, std::int64_t num_samples, Flag replacement = false,
                                           const GeneratorOption& options = {});

}  // namespace plait
