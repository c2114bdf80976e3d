#include "primitives/layers/dropout.hpp"

#include <cmath>

#include <plait/nn/dropout.hpp>

namespace plait::nn::functional {
namespace {

/// Whether there is anything to do.
bool drops(const char* name, In x, double p, bool training) {
  check_probability(name, "p", p);
  if (!training || p == 0 || x.numel() == 0) return false;
  check_floating(name, x.dtype());
  return true;
}

/// The factors of a dropout of `x` in its working type, with a draw for each place of its first `dims` dimensions.
Tensor drawn_gains(const char* name, In x, double p, int64_t dims) {
  if (x.ndim() < dims) fail<DimensionError>("{}: the input {} has no dimension of channels", name, x.shape());
  Shape shape(x.shape().begin(), x.shape().begin() + dims);
  shape.resize(x.ndim(), 1);
  return DropoutMask(name, p, numel(shape))(ones(shape, {working_type(x.dtype()), x.device()}));
}

Tensor drop_channels(const char* name, In x, double p, bool training, bool has_batch) {
  if (!drops(name, x, p, training)) return x;
  return (x * drawn_gains(name, x, p, has_batch ? 2 : 1)).to(x.dtype());
}

Tensor drop_to_floor(const char* name, In x, double p, bool training, int64_t dims) {
  if (!drops(name, x, p, training)) return x;
  const Tensor is_kept = drawn_gains(name, x, p, dims) > 0;
  // Storing it is far cheaper than drawing it again for the gradient.
  if (is_recorded(x)) eval(is_kept);
  constexpr double kFloor = -1.7580993408473766;
  const double scale = p < 1 ? 1 / std::sqrt((kFloor * kFloor * p + 1) * (1 - p)) : 0;
  // A product instead of a choice, so that a NaN is not hidden.
  const Tensor kept = widened(x) * is_kept;
  return ((where(is_kept, kept, kept + kFloor) - kFloor * p) * scale).to(x.dtype());
}

}  // namespace

Tensor dropout1d(In x, Number p, Flag training) {
  if (x.ndim() != 2 && x.ndim() != 3)
    fail<DimensionError>("dropout1d: input {} is neither [batch, channels, length] nor [channels, length]", x.shape());
  return drop_channels("dropout1d", x, p, training, x.ndim() == 3);
}

Tensor dropout2d(In x, Number p, Flag training) { return drop_channels("dropout2d", x, p, training, true); }
Tensor dropout3d(In x, Number p, Flag training) { return drop_channels("dropout3d", x, p, training, x.ndim() == 5); }

Tensor alpha_dropout(In x, Number p, Flag training) { return drop_to_floor("alpha_dropout", x, p, training, x.ndim()); }

Tensor feature_alpha_dropout(In x, Number p, Flag training) {
  return drop_to_floor("feature_alpha_dropout", x, p, training, 2);
}

}  // namespace plait::nn::functional
