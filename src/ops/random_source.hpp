#pragma once

#include <cmath>
#include <numbers>

#include <plait/ops/random.hpp>

#include "primitives/arithmetic/random.hpp"

namespace plait {

/// Draws tensors of one shape and device.
class RandomSource {
 public:
  RandomSource(const char* name, const Shape& shape, Device device, const std::optional<Generator>& generator)
      : name_(name),
        shape_(shape),
        device_(device),
        generator_(generator ? *generator : default_generator()),
        examples_(name) {
    check_shape(name, shape);
  }
  RandomSource(const char* name, const Shape& shape, const RandomOptions& options)
      : RandomSource(name, shape, options.device.value_or(get_default_device()), options.generator) {}

  /// False where `vmap` gives each example numbers of its own.
  bool is_single() const { return examples_.count() == 1; }

  /// 64 random bits for each element, as int64.
  Tensor bits() const { return bits_at(examples_.places(shape_, device_), reserve()); }

  /// Takes a place in the stream for each element, unless they have no values.
  Generator::State reserve() const {
    return generator_.advance(device_.is_meta() ? 0 : examples_.count() * numel(shape_));
  }

  /// The bits of the elements at the row-major `places`.
  Tensor bits_at(In places, const Generator::State& state) const { return random_bits(name_, places, state); }

  /// In [0, `range`), wrapped into int64.
  Tensor below(std::uint64_t range) const {
    // Words under `excess` would make the low remainders likelier. They are drawn again until the chance of one being
    // left is negligible, which a range below 2^32 meets at once.
    const std::uint64_t excess = -range % range;
    const double chance = std::ldexp(static_cast<double>(excess), -64);
    Tensor words = bits();
    for (double left = chance; left > 0x1p-32; left *= chance) words = where(words.to(uint64) < excess, bits(), words);
    return elementwise(name_, {Op::fmod, uint64, int64}, {words, range});
  }

  /// In [0, 1), with no more digits than `dtype` has, so that none rounds up to 1.
  Tensor uniform(DType dtype) const {
    check_floating(name_, dtype);
    const int digits = 1 - std::ilogb(finfo(dtype).eps);
    return fraction(bits(), digits, working_type(dtype)).to(dtype);
  }

  Tensor uniform(DType dtype, double low, double high) const {
    check_floating(name_, dtype);
    const double largest = finfo(dtype).max;
    if (!(low <= high && low >= -largest && high <= largest && high - low <= finfo(working_type(dtype)).max))
      fail<ValueError>("{}: [{}, {}) is not a range of {}", name_, low, high, dtype);
    const Tensor values = (low + uniform(working_type(dtype)) * (high - low)).to(dtype);
    return where(values < high, values, low);
  }

  /// Exponential with mean 1, in the working type of `dtype`. It is never 0, since programs divide by it.
  Tensor exponential(DType dtype) const {
    check_floating(name_, dtype);
    const DType working = working_type(dtype);
    return maximum(-log(fraction(bits() | 1, working == float64 ? 53 : 31, working)), finfo(working).eps / 2);
  }

  /// By Box and Muller's transform, in the working type of `dtype`.
  Tensor normal(DType dtype) const {
    check_floating(name_, dtype);
    const auto transform = [](In above_zero, In turn) {
      return sqrt(-2 * log(above_zero)) * cos(2 * std::numbers::pi * turn);
    };
    const Tensor first = bits();
    if (dtype == float64) return transform(1 - fraction(first, 53, float64), uniform(float64));
    return transform(fraction(first | 1, 31, float32), fraction(first >> 32, 24, float32));
  }

  Tensor normal(DType dtype, double mean, double deviation) const {
    if (!(deviation >= 0))
      fail<ValueError>("{}: the standard deviation must not be negative, but is {}", name_, deviation);
    return (normal(dtype) * deviation + mean).to(dtype);
  }

 private:
  const char* name_;
  const Shape& shape_;
  Device device_;
  const Generator& generator_;
  RandomExamples examples_;
};

}  // namespace plait
