#include <cmath>

#include <plait/nn/utils.hpp>
#include <plait/ops/reduction.hpp>

#include "primitives/support/devices.hpp"

namespace plait::nn::utils {
namespace {

std::vector<Tensor> gradients_with_elements(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters)
    if (Tensor gradient = parameter.grad(); gradient.defined() && gradient.numel() > 0)
      gradients.push_back(std::move(gradient));
  return gradients;
}

}  // namespace

Tensor get_total_norm(const std::vector<Tensor>& tensors, ClipGradNormOptions options) {
  const NoGrad guard;
  std::vector<Tensor> norms;
  norms.reserve(tensors.size());
  for (const Tensor& x : tensors)
    if (x.numel() > 0) norms.push_back(norm(widened(x), options.norm_type).to(tensors[0].device()));
  if (norms.empty()) return zeros({});
  Tensor total = norm(stack(norms), options.norm_type);
  if (options.error_if_nonfinite && !std::isfinite(all_examples(total).max().item<double>()))
    fail<ValueError>("clip_grad_norm_: the norm of order {} of the gradients is {}, so they cannot be clipped",
                     options.norm_type, all_examples(total).max().item<double>());
  return total;
}

void clip_grads_with_norm_(const std::vector<Tensor>& parameters, double max_norm, In total_norm) {
  if (!(max_norm >= 0)) fail<ValueError>("clip_grad_norm_: max_norm must be at least 0, not {}", max_norm);
  const NoGrad guard;
  const Tensor scale = clamp(max_norm / (total_norm + 1e-6), {}, 1);
  if (is_free_to_read(scale.device()) && !is_batched(scale) && scale.item<double>() == 1) return;
  for (const Tensor& gradient : gradients_with_elements(parameters))
    gradient.mul_(scale.to(gradient.device(), working_type(gradient.dtype())));
}

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, ClipGradNormOptions options) {
  Tensor total = get_total_norm(gradients_with_elements(parameters), options);
  clip_grads_with_norm_(parameters, max_norm, total);
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  if (!(clip_value >= 0)) fail<ValueError>("clip_grad_value_: clip_value must be at least 0, not {}", clip_value);
  const NoGrad guard;
  for (const Tensor& gradient : gradients_with_elements(parameters)) gradient.clamp_(-clip_value, clip_value);
}

Tensor parameters_to_vector(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> parts;
  parts.reserve(parameters.size());
  for (In parameter : parameters) parts.push_back(parameter.reshape({parameter.numel()}));
  return cat(parts);
}

void vector_to_parameters(In vec, const std::vector<Tensor>& parameters) {
  int64_t needed = 0;
  for (In parameter : parameters) needed += parameter.numel();
  if (vec.ndim() != 1 || vec.size(0) < needed)
    fail<ShapeError>("vector_to_parameters: needs a vector of {} elements, not shape {}", needed, vec.shape());
  int64_t first = 0;
  for (In parameter : parameters) {
    parameter.set_data(vec.detach().narrow(0, first, parameter.numel()).view(parameter.shape()));
    first += parameter.numel();
  }
}

std::pair<Tensor, Tensor> fuse_batch_norm(In weight, In bias, In running_mean, In running_var,
                                          const FuseBatchNormOptions& options) {
  const int64_t dim = options.transpose ? 1 : 0;
  if (weight.ndim() < 2 || (running_var.numel() != weight.size(dim) && running_var.numel() != 1))
    fail<ShapeError>("fuse_batch_norm: a norm of {} channels cannot follow a weight of shape {}", running_var.numel(),
                     weight.shape());
  const NoGrad guard;
  Tensor scale = rsqrt(widened(running_var) + options.eps);
  if (options.weight.defined()) scale = scale * options.weight;
  Tensor shift = (bias.defined() ? widened(bias) - running_mean : -widened(running_mean)) * scale;
  if (options.bias.defined()) shift = shift + options.bias;
  while (scale.ndim() < weight.ndim() - dim) scale = scale.unsqueeze(-1);
  return {(weight * scale).to(weight.dtype()), shift.to((bias.defined() ? bias : weight).dtype())};
}

Tensor checkpoint_sequential(const Sequential& layers, int64_t segments, In input,
                             autograd::CheckpointOptions options) {
  if (segments < 1 || segments > layers.size())
    fail<ValueError>("checkpoint_sequential: {} layers cannot be cut into {} segments", layers.size(), segments);
  const auto segment = [&](int64_t first, int64_t end) {
    return [layers, first, end](Tensor x) {
      for (int64_t place = first; place < end; ++place) x = layers[place](x);
      return x;
    };
  };
  const int64_t each = layers.size() / segments, last = each * (segments - 1);
  Tensor x = input;
  for (int64_t first = 0; first < last; first += each)
    x = autograd::checkpoint(options, segment(first, first + each), x);
  return segment(last, layers.size())(x);
}

}  // namespace plait::nn::utils
