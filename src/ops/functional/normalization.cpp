#include "ops/functional/normalization.hpp"

#include <algorithm>

#include <plait/distributed.hpp>

#include "primitives/images/pooling.hpp"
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

/// `measures` is whether the statistics are those of `x`, which then update the running ones.
void check_channel_norm(const char* name, In x, In running_mean, In running_var, const NormOptions& options,
                        bool measures) {
  const Shape channels{channel_count(name, x)};
  check_affine(name, x, options.weight, options.bias, channels);
  check_parameter(name, "running_mean", running_mean, x, channels);
  check_parameter(name, "running_var", running_var, x, channels);
  if (running_mean.defined() != running_var.defined())
    fail<ValueError>("{}: give both running_mean and running_var, or neither", name);
  if (!measures && !running_mean.defined())
    fail<ValueError>("{}: needs running_mean and running_var unless it is training", name);
  if (measures && running_mean.defined() && !(has_room_for(running_mean, x) && has_room_for(running_var, x)))
    fail<ValueError>(
        "{}: inside vmap, each example would update running statistics that all of them share; map over those "
        "too, or use eval() or a layer without track_running_stats",
        name);
}

void check_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  check_channel_norm("batch_norm", x, running_mean, running_var, {options.weight, options.bias}, options.training);
  if (options.training && x.numel() > 0 && x.numel() == x.size(1))
    fail<ValueError>("batch_norm: training needs more than 1 value per channel, but the input has shape {}", x.shape());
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

/// Every rank's loss depends on the sum, so the gradient is the same sum.
Tensor summed_over_ranks(In x) {
  Tensor y = unrecorded([&] { return x.clone(); });
  distributed::all_reduce(y);
  record("sync_batch_norm", y, tangents(summed_over_ranks), wrt(x, summed_over_ranks));
  return y;
}

/// Over `size`, the sum of the squares of the channels from `before` ahead of each to `after` behind it.
Tensor neighbouring_squares(In x, int64_t size, int64_t before, int64_t after) {
  const int64_t channels = x.size(1), places = place_count(x);
  before = std::min(before, channels - 1);
  after = std::min(after, channels - 1);
  const Window window{{channels, channels, before + 1 + after, 1, 1, before}, {places, places}};
  const Tensor squares = square(widened(x)).reshape({x.size(0), channels, places});
  return window_means(squares, window, {.divisor_override = size}).reshape(x.shape());
}

Tensor damped(In x, In squares, const ResponseNormOptions& options) {
  return (widened(x) * pow(squares * options.alpha + options.k, -options.beta)).to(real_type(x.dtype()));
}

void check_response_norm(const char* name, In x, int64_t size) {
  if (x.dtype() != int64) check_floating(name, x.dtype());
  if (x.ndim() < 3) fail<DimensionError>("{}: the input must be [batch, channels, places...], not {}", name, x.shape());
  if (size < 1 || size > INT32_MAX)
    fail<ValueError>("{}: size must be between 1 and {}, not {}", name, INT32_MAX, size);
}

}  // namespace

Tensor layer_norm(In x, const Shape& normalized_shape, const NormOptions& options) {
  return measuring_layer_norm(x, normalized_shape, options, nullptr);
}

Tensor measuring_layer_norm(In x, const Shape& normalized_shape, const NormOptions& options, Moments* measured) {
  if (is_autocasting()) return autocast(kSingleOnGpu, measuring_layer_norm, x, normalized_shape, options, measured);
  const NormSettings settings = over_last("layer_norm", x, normalized_shape, options.eps, true);
  check_affine("layer_norm", x, options.weight, options.bias, normalized_shape);
  return standardize(settings, x, options.weight, options.bias, measured);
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
  return measuring_group_norm(x, num_groups, options, nullptr);
}

Tensor measuring_group_norm(In x, int64_t num_groups, const NormOptions& options, Moments* measured) {
  if (is_autocasting()) return autocast(kSingleOnGpu, measuring_group_norm, x, num_groups, options, measured);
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
                               viewed(options.weight, grouped), viewed(options.bias, grouped), measured);
  return standalone(y.reshape(x.shape()));
}

Tensor batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  return measuring_batch_norm(x, running_mean, running_var, options, nullptr);
}

Tensor measuring_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options, Moments* measured) {
  check_batch_norm(x, running_mean, running_var, options);
  Shape column{x.size(1)};
  column.resize(x.ndim() - 1, 1);
  const Tensor bias = viewed(options.bias, column);
  if (!options.training) {
    const Tensor factor = scale_and_shift(rsqrt(widened(running_var) + options.eps), options.weight, {}).view(column);
    return Blueprint{x.shape(), x.dtype(), x.device(), has_channels_last(x)}.adopt(
        rescaled(x, running_mean.view(column), factor, bias));
  }

  NormSettings settings{
      "batch_norm", -x.ndim(), {x.size(0), x.size(1), place_count(x), 0, true, options.eps}, has_channels_last(x)};
  for (int64_t d = 2 - x.ndim(); d < 0; ++d) settings.dims.push_back(d);
  Moments batch;
  Tensor y = standardize(settings, x, viewed(options.weight, column), bias, &batch);
  if (running_mean.defined() && x.numel() > 0) {
    const double count = static_cast<double>(x.numel()) / static_cast<double>(x.size(1));
    blend_into(running_mean, batch.mean, options.momentum);
    blend_into(running_var, batch.variance * (count / (count - 1)), options.momentum);
  }
  if (measured != nullptr) *measured = std::move(batch);
  return y;
}

Tensor sync_batch_norm(In x, In running_mean, In running_var, const BatchNormOptions& options) {
  if (!options.training || !distributed::is_initialized() || distributed::get_world_size() == 1)
    return batch_norm(x, running_mean, running_var, options);
  check_channel_norm("sync_batch_norm", x, running_mean, running_var, {options.weight, options.bias}, true);
  const Tensor counts = full({}, x.size(0) * place_count(x), {int64, Device()});
  distributed::all_reduce(counts);
  const auto count = counts.item<double>();
  if (count == 1) fail<ValueError>("sync_batch_norm: training needs more than 1 value per channel among all the ranks");
  Shape column{x.size(1)};
  column.resize(x.ndim() - 1, 1);
  const auto average = [&](In terms) {
    return summed_over_ranks(terms.sum(dims_besides(x.shape(), dim_bit(1)))).view(column) / std::max(count, 1.0);
  };
  const Tensor mean = average(widened(x)), variance = average(square(widened(x) - mean));
  if (running_mean.defined() && count > 0) {
    blend_into(running_mean, mean, options.momentum);
    blend_into(running_var, variance * (count / (count - 1)), options.momentum);
  }
  const Tensor factor = scale_and_shift(rsqrt(variance + options.eps), viewed(options.weight, column), {});
  return rescaled(x, mean, factor, viewed(options.bias, column));
}

Tensor instance_norm(In x, const InstanceNormOptions& options) {
  const Tensor &running_mean = options.running_mean, &running_var = options.running_var;
  check_channel_norm("instance_norm", x, running_mean, running_var, {options.weight, options.bias},
                     options.use_input_stats);
  if (!options.use_input_stats)
    return batch_norm(x, running_mean, running_var, {options.weight, options.bias, false, 0, options.eps}).contiguous();
  const int64_t channels = x.size(1), places = place_count(x);
  if (places == 1)
    fail<ValueError>("instance_norm: needs more than 1 place per channel, but the input has shape {}", x.shape());
  // Each channel is a group.
  const Shape column{channels, 1, 1};
  const NormSettings settings{
      "instance_norm", {-2, -1}, {x.size(0), channels, places, std::max<int64_t>(channels, 1), true, options.eps}};
  const bool tracks = running_mean.defined() && x.numel() > 0;
  Moments each;
  const Tensor y = standardize(settings, x.reshape({x.size(0), channels, 1, places}), viewed(options.weight, column),
                               viewed(options.bias, column), tracks ? &each : nullptr);
  if (tracks) {
    const auto count = static_cast<double>(places);
    blend_into(running_mean, each.mean.mean(0), options.momentum);
    blend_into(running_var, each.variance.mean(0) * (count / (count - 1)), options.momentum);
  }
  return standalone(y.reshape(x.shape()));
}

Tensor local_response_norm(In x, int64_t size, const ResponseNormOptions& options) {
  check_response_norm("local_response_norm", x, size);
  if (x.numel() == 0) return x;
  // PyTorch pools these as volumes.
  if (is_autocasting() && x.ndim() > 3) return autocast(kSingleOnCpu, local_response_norm, x, size, options);
  return damped(x, neighbouring_squares(x, size, size / 2, (size - 1) / 2), options);
}

Tensor cross_map_lrn2d(In x, int64_t size, const ResponseNormOptions& options) {
  check_rank("cross_map_lrn2d", "input", x, 4);
  check_response_norm("cross_map_lrn2d", x, size);
  if (x.numel() == 0) return x;
  const int64_t reach = (size - 1) / 2;
  const Tensor is_beyond = arange(x.size(1), {.device = x.device()}).view({-1, 1, 1}) > reach;
  const Tensor first = where(is_beyond, square(widened(x.narrow(1, 0, 1))), 0);
  return damped(x, neighbouring_squares(x, size, reach, reach) + first / size, options);
}

}  // namespace plait::nn::functional
