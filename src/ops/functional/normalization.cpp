#include <algorithm>

#include <plait/nn/layers.hpp>
#include <plait/nn/normalization.hpp>

#include "primitives/layers/norm.hpp"
#include "primitives/support/slabs.hpp"

namespace plait::nn::functional {
namespace {

/// Checks a tensor that may be undefined.
void check_parameter(const char* name, const char* what, In parameter, In x, const Shape& shape) {
  if (!parameter.defined()) return;
  check_same_device(name, x, parameter);
  if (parameter.dtype() != working_type(x.dtype())) check_same_dtype(name, x, parameter);
  if (parameter.shape() != shape)
    fail<ShapeError>("{}: for an input of shape {}, {} must have shape {}, not {}", name, x.shape(), what, shape,
                     parameter.shape());
}

void check_affine(const char* name, In x, In weight, In bias, const Shape& shape) {
  check_floating(name, x.dtype());
  check_parameter(name, "weight", weight, x, shape);
  check_parameter(name, "bias", bias, x, shape);
}

/// Over the last dimensions, which have these `sizes`.
NormSettings over_last(const char* name, In x, const Shape& sizes, double eps, bool centres) {
  if (sizes.empty()) fail<ShapeError>("{}: normalized_shape needs at least one size", name);
  const int64_t first = x.ndim() - std::ssize(sizes);
  if (first < 0 || !std::equal(sizes.begin(), sizes.end(), x.shape().begin() + first))
    fail<ShapeError>("{}: the input's shape {} does not end in normalized_shape {}", name, x.shape(), sizes);
  const int64_t samples = numel(Shape(x.shape().begin(), x.shape().begin() + first));
  return {name, dim_range(-std::ssize(sizes), 0), {samples, numel(sizes), 1, 1, centres, eps}};
}

int64_t channel_count(const char* name, In x) {
  if (x.ndim() < 2) fail<DimensionError>("{}: the input must be [batch, channels, ...], not {}", name, x.shape());
  return x.size(1);
}

int64_t place_count(In x) { return numel(Shape(x.shape().begin() + 2, x.shape().end())); }

/// A view of a tensor that may be undefined.
Tensor viewed(In x, const Shape& shape) { return x.defined() ? x.view(shape) : x; }

/// Whether every `vmap` that batches `x` batches `target`.
bool has_room_for(In target, In x) { return batched_like(target, x).is_same(target); }

void check_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  const Shape channels{channel_count("batch_norm", x)};
  check_affine("batch_norm", x, options.weight, options.bias, channels);
  check_parameter("batch_norm", "running_mean", running_mean, x, channels);
  check_parameter("batch_norm", "running_var", running_var, x, channels);
  if (running_mean.defined() != running_var.defined())
    fail<ValueError>("batch_norm: give both running_mean and running_var, or neither");
  if (!options.training && !running_mean.defined())
    fail<ValueError>("batch_norm: needs running_mean and running_var unless it is training");
  if (options.training && x.numel() > 0 && x.numel() == x.size(1))
    fail<ValueError>("batch_norm: training needs more than 1 value per channel, but the input has shape {}", x.shape());
  if (options.training && running_mean.defined() && !(has_room_for(running_mean, x) && has_room_for(running_var, x)))
    fail<ValueError>(
        "batch_norm: inside vmap, each example would update running statistics that all of them share; map over those "
        "too, or use eval() or a layer without track_running_stats");
  if (!(options.training ? options.eps > 0 : options.eps >= 0))
    fail<ValueError>("batch_norm: eps must be {}, not {}", options.training ? "positive" : "at least 0", options.eps);
}

/// `(x - mean) * factor + bias`, which saves `x` itself and not a wider value. The bias may be undefined.
Tensor rescaled(In x, In mean, In factor, In bias) {
  Tensor y = unrecorded([&] { return scale_and_shift(widened(x) - mean, factor, bias).to(x.dtype()); });
  if (!is_recorded(x, mean, factor, bias)) return y;
  const auto for_input = [](In g, In factor) { return widened(g) * factor; };
  const auto for_mean = [](In g, In factor) { return widened(g) * -factor; };
  const auto for_factor = [](In g, In x, In mean) { return widened(g) * (widened(x) - mean); };
  // A copy of the mean, since a step of training may change it before the gradient is taken.
  record_elementwise("batch_norm", y, wrt(x, for_input, factor), wrt(mean, for_mean, factor),
                     wrt(factor, for_factor, x, mean.clone()), wrt(bias, widened));
  return y;
}

void blend_into(In running, In latest, double momentum) {
  const Unrecorded guard;
  running.copy_(widened(running) * (1 - momentum) + latest.flatten() * momentum);
}

}  // namespace

Tensor layer_norm(In x, const Shape& normalized_shape, const NormOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, layer_norm, x, normalized_shape, options);
  const NormSettings settings = over_last("layer_norm", x, normalized_shape, options.eps, true);
  check_affine("layer_norm", x, options.weight, options.bias, normalized_shape);
  return standardize(settings, x, options.weight, options.bias);
}

Tensor rms_norm(In x, const Shape& normalized_shape, const RmsNormOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, rms_norm, x, normalized_shape, options);
  check_floating("rms_norm", x.dtype());
  const DType working = working_type(x.dtype());
  const NormSettings settings =
      over_last("rms_norm", x, normalized_shape, options.eps.value_or(finfo(working).eps), false);
  // Unlike the other norms, PyTorch's takes a weight of any dtype.
  const Tensor weight = options.weight.defined() ? options.weight.to(working) : Tensor();
  check_parameter("rms_norm", "weight", weight, x, normalized_shape);
  return standardize(settings, x, weight, {});
}

Tensor group_norm(In x, int64_t num_groups, const NormOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, group_norm, x, num_groups, options);
  const int64_t channels = channel_count("group_norm", x);
  check_affine("group_norm", x, options.weight, options.bias, {channels});
  if (num_groups < 1) fail<ValueError>("group_norm: num_groups must be positive, not {}", num_groups);
  if (channels % num_groups != 0)
    fail<ShapeError>("group_norm: the {} channels of shape {} do not divide into {} groups", channels, x.shape(),
                     num_groups);
  if (x.numel() == num_groups)
    fail<ValueError>("group_norm: needs more than 1 value per group, but shape {} has {} groups", x.shape(),
                     num_groups);
  const Shape grouped{num_groups, channels / num_groups, 1};
  const int64_t places = place_count(x);
  const NormSettings settings{
      "group_norm", {-2, -1}, {x.size(0), channels, places, num_groups, true, options.eps}, has_channels_last(x)};
  const Tensor y = standardize(settings, x.reshape({x.size(0), grouped[0], grouped[1], places}),
                               viewed(options.weight, grouped), viewed(options.bias, grouped));
  return standalone(y.reshape(x.shape()));
}

Tensor batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  check_batch_norm(x, running_mean, running_var, options);
  Shape column{x.size(1)};
  column.resize(x.ndim() - 1, 1);
  const Tensor weight = viewed(options.weight, column);
  const Tensor bias = viewed(options.bias, column);
  if (!options.training) {
    const Tensor factor = scale_and_shift(rsqrt(widened(running_var).view(column) + options.eps), weight, {});
    return Blueprint{x.shape(), x.dtype(), x.device(), has_channels_last(x)}.adopt(
        rescaled(x, running_mean.view(column), factor, bias));
  }

  NormSettings settings{
      "batch_norm", -x.ndim(), {x.size(0), x.size(1), place_count(x), 0, true, options.eps}, has_channels_last(x)};
  for (int64_t d = 2 - x.ndim(); d < 0; ++d) settings.dims.push_back(d);
  Moments batch;
  Tensor y = standardize(settings, x, weight, bias, &batch);
  if (running_mean.defined() && x.numel() > 0) {
    const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
    blend_into(running_mean, batch.mean, options.momentum);
    blend_into(running_var, batch.variance * (count / (count - 1)), options.momentum);
  }
  return y;
}

}  // namespace plait::nn::functional
