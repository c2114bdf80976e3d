#include "primitives/layers/dropout.hpp"

#include "primitives/arithmetic/random.hpp"

namespace plait {

DropoutMask::DropoutMask(const char* operation, double chance, int64_t count)
    : chance_(chance),
      count_(count),
      examples_(operation),
      start_(default_generator().advance(examples_.count() * count)) {}

Tensor DropoutMask::operator()(In x, int64_t first) const {
  const auto places = [&] {
    Tensor dense = examples_.places(x.shape(), x.device());
    if (examples_.count() == 1 || x.numel() == count_) return dense;
    return dense + examples_.places({}, x.device()) * (count_ - x.numel());
  };
  // In float32, since half precision has too few values below 1 to give each probability.
  const auto draws = [&] {
    return fraction(random_bits("dropout", places(), {start_.seed, start_.drawn + first}),
                    std::numeric_limits<float>::digits, float32);
  };
  const Tensor is_kept = ordered_as({x}, draws()) >= chance_;
  // Storing it is far cheaper than drawing it again for the gradient.
  if (is_recorded(x)) eval(is_kept);
  // A product instead of a choice, so that a NaN is not hidden.
  const auto thin = [gain = chance_ < 1 ? 1 / (1 - chance_) : 0](In values, In is_kept) {
    return widened(values) * is_kept * gain;
  };
  Tensor y = unrecorded([&] { return thin(x, is_kept).to(x.dtype()); });
  record_elementwise("dropout", y, wrt(x, thin, is_kept));
  return y;
}

}  // namespace plait
