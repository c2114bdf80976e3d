// The optimisers that look at a parameter as a whole. They compose its change, and write that in one pass.

#include <algorithm>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/product.hpp>
#include <plait/ops/reduction.hpp>

#include "optim/checks.hpp"
#include "optim/step.hpp"

namespace plait::optim {
namespace {

Tensor root_mean_square(In x) { return norm(x) * (1 / std::sqrt(std::max<double>(x.numel(), 1))); }

/// Roughly the nearest matrix whose singular values are all 1.
Tensor orthogonalised(In matrix, const MuonOptions& options) {
  if (matrix.size(0) > matrix.size(1)) return orthogonalised(matrix.t(), options).t();
  const auto [a, b, c] = options.ns_coefficients;
  Tensor x = matrix.to(bfloat16);
  x = x / maximum(norm(x), options.eps);
  for (int64_t i = 0; i < options.ns_steps; ++i) {
    const Tensor gram = matmul(x, x.t());
    x = addmm(x, addmm(gram, gram, gram, {.beta = b, .alpha = c}), x, {.beta = a});
  }
  return x;
}

}  // namespace

// Adafactor.

void validate(const AdafactorOptions& options) {
  require_not_negative("Adafactor", "lr", options.lr);
  require("Adafactor", "beta2_decay", options.beta2_decay, options.beta2_decay <= 0, "at most 0");
  for (const double eps : {options.eps.first.value_or(0), options.eps.second})
    require_not_negative("Adafactor", "each of eps", eps);
  require("Adafactor", "d", options.d, options.d >= 1, "at least 1");
  require_not_negative("Adafactor", "weight_decay", options.weight_decay);
}

StateNames state_names(const AdafactorOptions& /*options*/, In parameter) {
  if (parameter.ndim() < 2) return {"Adafactor", true, {Entry{"variance"}}};
  return {"Adafactor", true, {{"row_var", 0, -1}, {"col_var", 0, -2}}};
}

void take_step(In parameter, TensorDict& state, const AdafactorOptions& options) {
  ParameterStep step(parameter, state, state_names(options, parameter));
  const NoGrad unrecorded;
  const NoAutocast plain;
  const auto count = static_cast<double>(step.count());
  const double weight = std::pow(count, options.beta2_decay);
  const double least = options.eps.first.value_or(finfo(parameter.dtype()).eps);
  const Tensor g = step.gradient();
  const Tensor size = maximum(root_mean_square(parameter.to(step.working())), options.eps.second) *
                      (std::min(options.lr, 1 / std::sqrt(count)) * (options.maximize ? -1 : 1));
  const auto change_for = [&](In variance) {
    const Tensor update = g / sqrt(maximum(variance, least * least));
    return update * (size / maximum(root_mean_square(update) / options.d, 1));
  };
  const double shrink = 1 - options.lr * options.weight_decay;
  if (parameter.ndim() < 2) {
    const Tensor variance = lerp(step.moment(0), g * g, weight);
    return step.apply(shrink, change_for(variance), {variance});
  }
  const Tensor rows = lerp(step.moment(0), mean(g * g, -1, true), weight);
  const Tensor columns = lerp(step.moment(1), mean(g * g, -2, true), weight);
  step.apply(shrink, change_for(rows / maximum(mean(rows, -2, true), least) * columns), {rows, columns});
}

// Muon.

void validate(const MuonOptions& options) {
  require_not_negative("Muon", "lr", options.lr);
  require_not_negative("Muon", "weight_decay", options.weight_decay);
  require_not_negative("Muon", "momentum", options.momentum);
  require_not_negative("Muon", "eps", options.eps);
  require("Muon", "ns_steps", options.ns_steps, options.ns_steps >= 0 && options.ns_steps < 100, "from 0 to 99");
  if (!options.adjust_lr_fn.empty())
    require_either("Muon", "adjust_lr_fn", options.adjust_lr_fn, "original", "match_rms_adamw");
}

StateNames state_names(const MuonOptions& /*options*/, In parameter) {
  if (parameter.ndim() != 2)
    fail<ValueError>("Muon: a parameter must be a matrix, not of shape {}; give the others to AdamW",
                     parameter.shape());
  return {"Muon", false, {Entry{"momentum_buffer"}}};
}

void take_step(In parameter, TensorDict& state, const MuonOptions& options) {
  validate(options);
  ParameterStep step(parameter, state, state_names(options, parameter));
  const NoGrad unrecorded;
  const NoAutocast plain;
  const Tensor g = step.gradient();
  const Tensor velocity = lerp(step.moment(0), g, 1 - options.momentum);
  const Tensor direction = orthogonalised(options.nesterov ? lerp(g, velocity, options.momentum) : velocity, options);
  const auto rows = static_cast<double>(g.size(0));
  const auto columns = static_cast<double>(g.size(1));
  const double scale = options.adjust_lr_fn == "match_rms_adamw" ? 0.2 * std::sqrt(std::max(rows, columns))
                                                                 : std::sqrt(std::max(1.0, rows / columns));
  step.apply(1 - options.lr * options.weight_decay, direction.to(step.working()) * (options.lr * scale), {velocity});
}

}  // namespace plait::optim
