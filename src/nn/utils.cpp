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

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, ClipGradNormOptions options) {
  if (!(max_norm >= 0)) fail<ValueError>("clip_grad_norm_: max_norm must be at least 0, not {}", max_norm);
  const NoGrad guard;
  const std::vector<Tensor> gradients = gradients_with_elements(parameters);
  if (gradients.empty()) return zeros({});

  std::vector<Tensor> norms;
  norms.reserve(gradients.size());
  for (const Tensor& gradient : gradients)
    norms.push_back(norm(widened(gradient), options.norm_type).to(gradients[0].device()));
  Tensor total = norm(stack(norms), options.norm_type);
  if (options.error_if_nonfinite && !std::isfinite(all_examples(total).max().item<double>()))
    fail<ValueError>("clip_grad_norm_: the norm of order {} of the gradients is {}, so they cannot be clipped",
                     options.norm_type, all_examples(total).max().item<double>());

  const Tensor scale = clamp(max_norm / (total + 1e-6), {}, 1);
  if (is_free_to_read(scale.device()) && !is_batched(scale) && scale.item<double>() == 1) return total;
  for (const Tensor& gradient : gradients) gradient.mul_(scale.to(gradient.device(), working_type(gradient.dtype())));
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  if (!(clip_value >= 0)) fail<ValueError>("clip_grad_value_: clip_value must be at least 0, not {}", clip_value);
  const NoGrad guard;
  for (const Tensor& gradient : gradients_with_elements(parameters)) gradient.clamp_(-clip_value, clip_value);
}

}  // namespace plait::nn::utils
