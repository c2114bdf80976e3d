#include "optim/schedules.hpp"

#include <numbers>

#include "optim/checks.hpp"

namespace plait::optim {
namespace {

double step_lr(const Progress& at, bool /*is_initial*/, double step_size, double gamma) {
  require("StepLR", "step_size", step_size, step_size > 0, "above 0");
  require_not_negative("StepLR", "gamma", gamma);
  return at.epoch != 0 && std::fmod(static_cast<double>(at.epoch), step_size) == 0 ? at.lr * gamma : at.lr;
}

double exponential_lr(const Progress& at, bool is_initial, double gamma) {
  require_not_negative("ExponentialLR", "gamma", gamma);
  return is_initial ? at.lr : at.lr * gamma;
}

double linear_lr(const Progress& at, bool is_initial, double start_factor, double end_factor, double total_iters) {
  require("LinearLR", "start_factor", start_factor, start_factor > 0 && start_factor <= 1, "above 0 and at most 1");
  require("LinearLR", "end_factor", end_factor, end_factor >= 0 && end_factor <= 1, "from 0 to 1");
  require_not_negative("LinearLR", "total_iters", total_iters);
  const auto epoch = static_cast<double>(at.epoch);
  if (epoch == 0) return at.lr * start_factor;
  if (is_initial || epoch > total_iters) return at.lr;
  // The ratio of this epoch's factor to the last one's.
  const double rise = end_factor - start_factor;
  return at.lr * (1 + rise / (total_iters * start_factor + (epoch - 1) * rise));
}

double cosine_annealing_lr(const Progress& at, bool is_initial, double t_max, double eta_min) {
  require("CosineAnnealingLR", "T_max", t_max, t_max > 0, "finite and above 0");
  require_not_negative("CosineAnnealingLR", "eta_min", eta_min);
  if (is_initial) return at.lr;
  const auto epoch = static_cast<double>(at.epoch);
  const auto cosine = [&](double when) { return std::cos(std::numbers::pi * when / t_max); };
  // From the bottom of the curve no ratio leads up again.
  if (std::fmod(epoch - 1 - t_max, 2 * t_max) == 0) return at.lr + (at.base_lr - eta_min) * (1 - cosine(1)) / 2;
  return (1 + cosine(epoch)) / (1 + cosine(epoch - 1)) * (at.lr - eta_min) + eta_min;
}

template <class... Numbers, class... Names>
StandardKind kind_of(double (*schedule)(const Progress&, bool, Numbers...), Names... names) {
  static_assert(sizeof...(Numbers) == sizeof...(Names));
  const auto next_rate = [schedule](const Progress& at, bool is_initial, std::span<const Scalar> arguments) {
    return [&]<std::size_t... kPlaces>(std::index_sequence<kPlaces...>) {
      return schedule(at, is_initial, arguments[kPlaces].to<double>()...);
    }
    (std::index_sequence_for<Numbers...>());
  };
  return {{names...}, next_rate};
}

}  // namespace

const std::map<std::string_view, StandardKind>& standard_kinds() {
  static const std::map<std::string_view, StandardKind> kinds{
      {"LambdaLR", {}},
      {"StepLR", kind_of(step_lr, "step_size", "gamma")},
      {"ExponentialLR", kind_of(exponential_lr, "gamma")},
      {"LinearLR", kind_of(linear_lr, "start_factor", "end_factor", "total_iters")},
      {"CosineAnnealingLR", kind_of(cosine_annealing_lr, "T_max", "eta_min")}};
  return kinds;
}

double lambda_lr(const Progress& at, double factor) { return at.base_lr * factor; }

double cosine_annealing_lr_afresh(const Progress& at, double t_max, double eta_min) {
  return eta_min +
         (at.base_lr - eta_min) * (1 + std::cos(static_cast<double>(at.epoch) * std::numbers::pi / t_max)) / 2;
}

}  // namespace plait::optim
