// Every step has to read whether its gradients are finite, so the scale is kept on the host, at no further wait.

#include <cmath>
#include <limits>

#include <plait/amp.hpp>
#include <plait/autograd.hpp>
#include <plait/factories.hpp>
#include <plait/indexing.hpp>
#include <plait/operators.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/runtime.hpp>

#include "optim/checks.hpp"

namespace plait::amp {
namespace {

constexpr const char* kScaler = "GradScaler";
constexpr double kLargestScale = std::numeric_limits<float>::max();

}  // namespace

GradScaler::GradScaler(const GradScalerOptions& options)
    : enabled_(options.enabled),
      growth_factor_(options.growth_factor),
      backoff_factor_(options.backoff_factor),
      growth_interval_(options.growth_interval) {
  if (!enabled_) return;
  optim::require(kScaler, "init_scale", options.init_scale, options.init_scale > 0, "finite and positive");
  optim::require(kScaler, "growth_factor", growth_factor_, growth_factor_ > 1, "finite and above 1");
  optim::require(kScaler, "backoff_factor", backoff_factor_, backoff_factor_ >= 0 && backoff_factor_ < 1,
                 "within [0, 1)");
  set_growth_interval(growth_interval_);
  set_scale(options.init_scale);
}

Tensor GradScaler::scale(const Tensor& output) {
  if (!enabled_) return output;
  has_scaled_ = true;
  return output * full({}, scale_, {float32, Device()});
}

std::vector<Tensor> GradScaler::scale(const std::vector<Tensor>& outputs) {
  std::vector<Tensor> scaled;
  scaled.reserve(outputs.size());
  for (const Tensor& output : outputs) scaled.push_back(scale(output));
  return scaled;
}

void GradScaler::unscale_for(const void* optimizer, const std::vector<Tensor>& parameters) {
  if (!enabled_) return;
  check_has_scaled("unscale_");
  if (const auto found = unscaled_.find(optimizer); found != unscaled_.end())
    fail<AutogradError>("GradScaler: unscale_() {}",
                        found->second.has_stepped
                            ? "is being called after step()"
                            : "has already been called on this optimiser since the last update()");
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    Tensor gradient = parameter.grad();
    if (!gradient.defined()) continue;
    if (gradient.dtype() == float16)
      fail<ValueError>("GradScaler: float16 gradients would underflow when unscaled; keep the parameters in float32");
    gradients.push_back(std::move(gradient));
  }

  const NoGrad guard;
  const auto inverse = static_cast<float>(1 / static_cast<double>(scale_));
  Tensor check;
  for (const Tensor& gradient : gradients) {
    // Unlike a sum of the elements themselves, this cannot overflow.
    const Tensor own = sum(gradient * 0).to(float32);
    check = check.defined() ? check + own.to(check.device()) : own;
    gradient.mul_(inverse);
  }
  unscaled_[optimizer].check = check;
}

bool GradScaler::Unscaled::has_overflowed() {
  check = check.to(Device());
  return std::isnan(check.item<float>());
}

bool GradScaler::allows_step(const void* optimizer, const std::vector<Tensor>& parameters) {
  if (!enabled_) return true;
  check_has_scaled("step");
  if (!unscaled_.contains(optimizer)) unscale_for(optimizer, parameters);
  Unscaled& unscaled = unscaled_[optimizer];
  if (unscaled.has_stepped) fail<AutogradError>("GradScaler: step() has already been called since the last update()");
  if (!unscaled.check.defined()) fail<AutogradError>("GradScaler: step() found no gradients in this optimiser");
  const bool is_finite = !unscaled.has_overflowed();
  unscaled.has_stepped = true;
  return is_finite;
}

bool GradScaler::step(optim::Optimizer& optimizer) {
  const bool steps = allows_step(&optimizer, optimizer.parameters());
  if (steps) optimizer.step();
  return steps;
}

void GradScaler::update(std::optional<double> new_scale) {
  if (!enabled_) return;
  check_has_scaled("update");
  if (new_scale) {
    set_scale(*new_scale);
    return unscaled_.clear();
  }
  bool has_checks = false;
  bool has_overflowed = false;
  for (auto& [optimizer, unscaled] : unscaled_) {
    if (!unscaled.check.defined()) continue;
    has_checks = true;
    has_overflowed |= unscaled.has_overflowed();
  }
  if (!has_checks) fail<AutogradError>("GradScaler: update() needs a step() or unscale_() of some gradients first");
  unscaled_.clear();
  if (!has_overflowed && ++finite_iterations_ != growth_interval_) return;
  finite_iterations_ = 0;
  const double next = scale_ * (has_overflowed ? backoff_factor_ : growth_factor_);
  if (next <= kLargestScale) set_scale(next);
}

void GradScaler::set_growth_factor(double factor) {
  optim::require_not_negative(kScaler, "growth_factor", factor);
  growth_factor_ = factor;
}

void GradScaler::set_backoff_factor(double factor) {
  optim::require_not_negative(kScaler, "backoff_factor", factor);
  backoff_factor_ = factor;
}

void GradScaler::set_growth_interval(std::int64_t interval) {
  optim::require_not_negative(kScaler, "growth_interval", static_cast<double>(interval));
  growth_interval_ = interval;
}

Checkpoint GradScaler::state_dict() const {
  if (!enabled_) return {};
  return {{"scale", get_scale()},
          {"growth_factor", growth_factor_},
          {"backoff_factor", backoff_factor_},
          {"growth_interval", growth_interval_},
          {"_growth_tracker", finite_iterations_}};
}

void GradScaler::load_state_dict(const Checkpoint& saved) {
  if (!enabled_) return;
  if (saved.empty()) fail<ValueError>("GradScaler: the state is empty; was it saved by a scaler that was not enabled?");
  const auto entry = [&](const char* name) -> const Checkpoint& {
    if (!saved.contains(name)) fail<ValueError>("GradScaler: the state has no '{}'", name);
    return saved[name];
  };
  GradScaler loaded = *this;
  loaded.set_scale(entry("scale").item<double>());
  loaded.set_growth_factor(entry("growth_factor").item<double>());
  loaded.set_backoff_factor(entry("backoff_factor").item<double>());
  loaded.set_growth_interval(entry("growth_interval").item<std::int64_t>());
  loaded.finite_iterations_ = entry("_growth_tracker").item<std::int32_t>();
  *this = std::move(loaded);
}

void GradScaler::check_has_scaled(const char* operation) const {
  if (!has_scaled_)
    fail<AutogradError>("GradScaler: {}() needs gradients of scale(loss), which was never called", operation);
}

void GradScaler::set_scale(double scale) {
  optim::require(kScaler, "the scale", scale, scale >= 0 && scale <= kLargestScale, "a finite float32, at least 0");
  scale_ = static_cast<float>(scale);
}

}  // namespace plait::amp
