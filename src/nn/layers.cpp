#include <cmath>

#include <plait/nn/init.hpp>
#include <plait/nn/layers.hpp>
#include <plait/nn/normalization.hpp>
#include <plait/ops/random.hpp>

#include "nn/quantized_weights.hpp"
#include "nn/shared.hpp"
#include "nn/text.hpp"
#include "ops/functional/places.hpp"
#include "primitives/common.hpp"

namespace plait::nn {
namespace {

template <class Options>
TensorOptions placement(const Options& options) {
  return {options.dtype, options.device};
}

/// Uniform within one over the root of the fan-in of `weight_shape`.
Tensor drawn(const Shape& shape, const Shape& weight_shape, const TensorOptions& options) {
  const Tensor x = empty(shape, options);
  const auto fan_in = static_cast<double>(numel(Shape(weight_shape.begin() + 1, weight_shape.end())));
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  return x.uniform_(-bound, bound);
}

Tensor drawn_weight(const Shape& shape, const TensorOptions& options) { return drawn(shape, shape, options); }

Tensor drawn_bias(bool wanted, int64_t size, In weight) {
  return wanted ? drawn({size}, weight.shape(), {weight.dtype(), weight.device()}) : Tensor();
}

Tensor filled(bool wanted, const Shape& shape, double value, const TensorOptions& options) {
  return wanted ? full(shape, value, options) : Tensor();
}

Shape kernel_shape(int places, int64_t whole_channels, int64_t split_channels, int64_t groups, const Dims& kernel) {
  if (groups < 1 || whole_channels % groups != 0 || split_channels % groups != 0)
    fail<ValueError>("convolution: channel counts of {} and {} do not divide into {} groups", whole_channels,
                     split_channels, groups);
  if (kernel.size() != 1 && std::ssize(kernel) != places)
    fail<ValueError>("convolution: kernel_size must be one number or {}, not {}", places, kernel);
  Shape shape{whole_channels, split_channels / groups};
  for (int d = 0; d < places; ++d) shape.push_back(kernel[kernel.size() == 1 ? 0 : d]);
  return shape;
}

Shape kernel_of(In weight) { return {weight.shape().begin() + 2, weight.shape().end()}; }
Shape as_shape(const Dims& sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : weight(register_parameter("weight", drawn_weight({out_features, in_features}, placement(options)))),
      bias(register_parameter("bias", drawn_bias(options.bias, out_features, weight))) {
  detail::allow_quantized(*this, weight);
}

Tensor Linear::forward(In x) const {
  check_parameters();
  return functional::linear(x, weight, bias);
}

std::string Linear::extra_repr() const {
  return text("in_features={}, out_features={}, bias={}", weight.size(1), weight.size(0), bias.defined());
}

Bilinear::Bilinear(int64_t in1_features, int64_t in2_features, int64_t out_features, const LinearOptions& options)
    : weight(register_parameter(
          "weight", drawn({out_features, in1_features, in2_features}, {1, in1_features}, placement(options)))),
      bias(register_parameter(
          "bias", options.bias ? drawn({out_features}, {1, in1_features}, placement(options)) : Tensor())) {}

Tensor Bilinear::forward(In input1, In input2) const {
  check_parameters();
  return functional::bilinear(input1, input2, weight, bias);
}

std::string Bilinear::extra_repr() const {
  return text("in1_features={}, in2_features={}, out_features={}, bias={}", weight.size(1), weight.size(2),
              weight.size(0), bias.defined());
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options)
    : weight(register_parameter("weight", randn({num_embeddings, embedding_dim}, {options.dtype, options.device}))),
      options_{options.padding_idx, options.max_norm, options.norm_type, options.scale_grad_by_freq} {
  if (!options.max_norm) detail::allow_quantized(*this, weight);
  if (!options.padding_idx) return;
  if (*options.padding_idx < -num_embeddings || *options.padding_idx >= num_embeddings)
    fail<ValueError>("Embedding: padding_idx {} is out of range for {} rows", *options.padding_idx, num_embeddings);
  init::zeros_(weight.detach().select(0, *options.padding_idx));
}

Tensor Embedding::forward(In indices) const {
  check_parameters();
  return functional::embedding(indices, weight, options_);
}
std::string Embedding::extra_repr() const { return text("{}, {}", weight.size(0), weight.size(1)); }

Conv::Conv(int places, int64_t in_channels, int64_t out_channels, const Dims& kernel_size, const ConvOptions& options)
    : weight(register_parameter(
          "weight", drawn_weight(kernel_shape(places, out_channels, in_channels, options.groups, kernel_size),
                                 placement(options)))),
      bias(register_parameter("bias", drawn_bias(options.bias, out_channels, weight))),
      options_(options) {}

Tensor Conv::forward(In x) const {
  check_parameters();
  const functional::ConvOptions options{
      bias, options_.stride, options_.padding, options_.dilation, options_.groups, options_.padding_mode};
  return (weight.ndim() == 3   ? functional::conv1d
          : weight.ndim() == 4 ? functional::conv2d
                               : functional::conv3d)(x, weight, options);
}

std::string Conv::extra_repr() const {
  return text("{}, {}, kernel_size={}, stride={}, padding={}, bias={}", weight.size(1) * options_.groups,
              weight.size(0), kernel_of(weight), options_.stride,
              options_.padding.is_same() ? "same" : text("{}", options_.padding.sizes()), bias.defined());
}

ConvTranspose::ConvTranspose(int places, int64_t in_channels, int64_t out_channels, const Dims& kernel_size,
                             const ConvTransposeOptions& options)
    : weight(register_parameter(
          "weight", drawn_weight(kernel_shape(places, in_channels, out_channels, options.groups, kernel_size),
                                 placement(options)))),
      bias(register_parameter("bias", drawn_bias(options.bias, out_channels, weight))),
      options_(options) {}

Tensor ConvTranspose::forward(In x) const { return forward(x, {}); }

Tensor ConvTranspose::forward(In x, const Dims& output_size) const {
  check_parameters();
  const int64_t places = weight.ndim() - 2;
  functional::ConvTransposeOptions options{
      bias, options_.stride, options_.padding, options_.output_padding, options_.groups, options_.dilation};
  if (!output_size.empty()) options.output_padding = output_padding_for(x, output_size, kernel_of(weight), options);
  return (places == 1   ? functional::conv_transpose1d
          : places == 2 ? functional::conv_transpose2d
                        : functional::conv_transpose3d)(x, weight, options);
}

std::string ConvTranspose::extra_repr() const {
  return text("{}, {}, kernel_size={}, stride={}, padding={}, bias={}", weight.size(0),
              weight.size(1) * options_.groups, kernel_of(weight), options_.stride, options_.padding, bias.defined());
}

LayerNorm::LayerNorm(const Dims& normalized_shape, const LayerNormOptions& options)
    : weight(register_parameter("weight",
                                filled(options.elementwise_affine, as_shape(normalized_shape), 1, placement(options)))),
      bias(register_parameter("bias", filled(options.elementwise_affine && options.bias, as_shape(normalized_shape), 0,
                                             placement(options)))),
      shape_(as_shape(normalized_shape)),
      eps_(options.eps) {}

Tensor LayerNorm::forward(In x) const {
  check_parameters();
  return functional::layer_norm(x, shape_, {weight, bias, eps_});
}
std::string LayerNorm::extra_repr() const { return text("{}, eps={}", shape_, eps_); }

RMSNorm::RMSNorm(const Dims& normalized_shape, const RMSNormOptions& options)
    : weight(register_parameter("weight",
                                filled(options.elementwise_affine, as_shape(normalized_shape), 1, placement(options)))),
      shape_(as_shape(normalized_shape)),
      eps_(options.eps) {}

Tensor RMSNorm::forward(In x) const {
  check_parameters();
  return functional::rms_norm(x, shape_, {weight, eps_});
}
std::string RMSNorm::extra_repr() const { return text("{}", shape_); }

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options)
    : weight(register_parameter("weight", filled(options.affine, {num_channels}, 1, placement(options)))),
      bias(register_parameter("bias", filled(options.affine && options.bias, {num_channels}, 0, placement(options)))),
      groups_(num_groups),
      channels_(num_channels),
      eps_(options.eps) {
  if (num_groups < 1 || num_channels % num_groups != 0)
    fail<ValueError>("GroupNorm: {} channels do not divide into {} groups", num_channels, num_groups);
}

Tensor GroupNorm::forward(In x) const {
  check_parameters();
  return functional::group_norm(x, groups_, {weight, bias, eps_});
}
std::string GroupNorm::extra_repr() const { return text("{}, {}, eps={}", groups_, channels_, eps_); }

ChannelNorm::ChannelNorm(int places, int64_t num_features, const BatchNormOptions& options)
    : weight(register_parameter("weight", filled(options.affine, {num_features}, 1, placement(options)))),
      bias(register_parameter("bias", filled(options.affine && options.bias, {num_features}, 0, placement(options)))),
      running_mean(
          register_buffer("running_mean", filled(options.track_running_stats, {num_features}, 0, placement(options)))),
      running_var(
          register_buffer("running_var", filled(options.track_running_stats, {num_features}, 1, placement(options)))),
      num_batches_tracked(
          register_buffer("num_batches_tracked", filled(options.track_running_stats, {}, 0, {int64, options.device}))),
      places_(places),
      features_(num_features),
      options_(options) {}

Tensor BatchNorm::forward(In x) const {
  check_parameters();
  check_batch_norm_input(x, places_);
  return tracked_batch_norm(x, weight, bias, running_mean, running_var, num_batches_tracked, is_training(),
                            options_.momentum, options_.eps);
}

Tensor SyncBatchNorm::forward(In x) const {
  check_parameters();
  return tracked_batch_norm(x, weight, bias, running_mean, running_var, num_batches_tracked, is_training(),
                            options_.momentum, options_.eps, true);
}

std::string ChannelNorm::extra_repr() const { return text("{}, eps={}", features_, options_.eps); }

InstanceNorm::InstanceNorm(int places, int64_t num_features, const InstanceNormOptions& options)
    : ChannelNorm(places, num_features,
                  {options.eps, options.momentum, options.affine, options.track_running_stats, options.bias,
                   options.dtype, options.device}) {}

Tensor InstanceNorm::forward(In x) const {
  check_parameters();
  if (x.ndim() != places_ + 1 && x.ndim() != places_ + 2)
    fail<DimensionError>("InstanceNorm{}d: the input must have {} or {} dimensions, not shape {}", places_, places_ + 1,
                         places_ + 2, x.shape());
  const functional::InstanceNormOptions options{
      running_mean, running_var, weight, bias, is_training() || !running_mean.defined(), options_.momentum.value_or(0),
      options_.eps};
  if (x.ndim() == places_ + 2) return functional::instance_norm(x, options);
  return functional::instance_norm(x.unsqueeze(0), options).squeeze(0);
}

Dims output_padding_for(In x, const Dims& output_size, const Shape& kernel,
                        const functional::ConvTransposeOptions& options) {
  constexpr const char* kName = "ConvTranspose";
  const int64_t count = std::ssize(kernel);
  functional::check_places(kName, x, count);
  if (std::ssize(output_size) != count && std::ssize(output_size) != x.ndim())
    fail<ValueError>("{}: output_size {} does not suit an input of {}", kName, output_size, x.shape());
  const Shape stride = functional::sizes_of(kName, "stride", options.stride, count, 1);
  const Shape padding = functional::sizes_of(kName, "padding", options.padding, count, 0);
  const Shape dilation = functional::sizes_of(kName, "dilation", options.dilation, count, 1);
  Dims extra;
  for (int64_t d = 0; d < count; ++d) {
    check_shape(kName, {x.size(d - count), stride[d]});
    const int64_t least = (x.size(d - count) - 1) * stride[d] - 2 * padding[d] + dilation[d] * (kernel[d] - 1) + 1;
    const int64_t size = output_size.end()[d - count];
    if (size < least || size >= least + stride[d])
      fail<ValueError>("{}: output size {} is not in [{}, {}]", kName, size, least, least + stride[d] - 1);
    extra.push_back(size - least);
  }
  return extra;
}

void check_batch_norm_input(In x, int places) {
  if (x.ndim() != places + 2 && !(places == 1 && x.ndim() == 2))
    fail<DimensionError>("BatchNorm{}d: the input must have {}{} dimensions, not shape {}", places,
                         places == 1 ? "2 or " : "", places + 2, x.shape());
}

Tensor tracked_batch_norm(In x, In weight, In bias, In running_mean, In running_var, In count, bool training,
                          std::optional<double> momentum, double eps, bool joins_ranks) {
  const bool counts = training && count.defined();
  const double share = momentum ? *momentum : counts ? 1 / (count.item<double>() + 1) : 0;
  const auto norm = joins_ranks && training ? functional::sync_batch_norm : functional::batch_norm;
  Tensor y = norm(x, running_mean, running_var, {weight, bias, training || !running_mean.defined(), share, eps});
  if (counts) count.add_(1);
  return y;
}

}  // namespace plait::nn
