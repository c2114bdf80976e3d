#include "optim/schedules.hpp"

#include <algorithm>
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

double constant_lr(const Progress& at, bool /*is_initial*/, double factor, double total_iters) {
  require("ConstantLR", "factor", factor, factor >= 0 && factor <= 1, "from 0 to 1");
  if (at.epoch == 0) return at.lr * factor;
  if (static_cast<double>(at.epoch) != total_iters) return at.lr;
  return factor != 0 ? at.lr * (1 / factor) : at.base_lr;
}

double polynomial_lr(const Progress& at, bool is_initial, double total_iters, double power) {
  require_not_negative("PolynomialLR", "total_iters", total_iters);
  require("PolynomialLR", "power", power, true, "finite");
  const auto epoch = static_cast<double>(at.epoch);
  if (is_initial || epoch > total_iters) return at.lr;
  return at.lr * std::pow((1 - epoch / total_iters) / (1 - (epoch - 1) / total_iters), power);
}

double warm_restarts_lr(const Progress& at, bool /*is_initial*/, double t_0, double t_mult, double eta_min) {
  const Period period = place_in_restarts(static_cast<double>(at.epoch), t_0, t_mult);
  return annealed("cos", at.base_lr, eta_min, period.elapsed / period.length);
}

double same_lr(const Progress& at, bool /*is_initial*/, Numbers /*arguments*/) { return at.lr; }

double plateau_lr(const Progress& at, bool /*is_initial*/, Numbers plateau) {
  const auto factor = plateau[kFactor].to<double>();
  require("ReduceLROnPlateau", "factor", factor, factor < 1, "below 1");
  return at.lr;
}

// The closed forms.

double step_lr_at(double epoch, double base, double step_size, double gamma) {
  return base * std::pow(gamma, std::floor(epoch / step_size));
}

double exponential_lr_at(double epoch, double base, double gamma) { return base * std::pow(gamma, epoch); }

double fraction_of(double epoch, double total_iters) {
  return total_iters > 0 ? std::min(epoch / total_iters, 1.0) : 1;
}

double linear_lr_at(double epoch, double base, double start_factor, double end_factor, double total_iters) {
  return base * annealed("linear", start_factor, end_factor, fraction_of(epoch, total_iters));
}

double cosine_annealing_lr_at(double epoch, double base, double t_max, double eta_min) {
  return eta_min + (base - eta_min) * (1 + std::cos(epoch * std::numbers::pi / t_max)) / 2;
}

double constant_lr_at(double epoch, double base, double factor, double total_iters) {
  return epoch < total_iters ? base * factor : base;
}

double polynomial_lr_at(double epoch, double base, double total_iters, double power) {
  return base * std::pow(1 - fraction_of(epoch, total_iters), power);
}

/// `function`, with all but its first two arguments in a span.
template <class First, class Second, class... Rest>
auto with_numbers(double (*function)(First, Second, Rest...)) {
  return [function](First first, Second second, Numbers arguments) {
    return [&]<std::size_t... kPlaces>(std::index_sequence<kPlaces...>) {
      return function(first, second, arguments[kPlaces].to<double>()...);
    }
    (std::index_sequence_for<Rest...>());
  };
}

}  // namespace

const std::map<std::string_view, StandardKind>& standard_kinds() {
  static const std::map<std::string_view, StandardKind> kinds{
      {"StepLR", {{"step_size", "gamma"}, with_numbers(step_lr), with_numbers(step_lr_at)}},
      {"ExponentialLR", {{"gamma"}, with_numbers(exponential_lr), with_numbers(exponential_lr_at)}},
      {"LinearLR",
       {{"start_factor", "end_factor", "total_iters"}, with_numbers(linear_lr), with_numbers(linear_lr_at)}},
      {"CosineAnnealingLR",
       {{"T_max", "eta_min"}, with_numbers(cosine_annealing_lr), with_numbers(cosine_annealing_lr_at)}},
      {"ConstantLR", {{"factor", "total_iters"}, with_numbers(constant_lr), with_numbers(constant_lr_at)}},
      {"PolynomialLR", {{"total_iters", "power"}, with_numbers(polynomial_lr), with_numbers(polynomial_lr_at)}},
      {"CosineAnnealingWarmRestarts", {{"T_0", "T_mult", "eta_min"}, with_numbers(warm_restarts_lr)}},
      {"ReduceLROnPlateau",
       {{"factor", "patience", "threshold", "cooldown", "eps", "best", "num_bad_epochs", "cooldown_counter"},
        plateau_lr}},
      {"LambdaLR", {{}, same_lr}},
      {"MultiplicativeLR", {{}, same_lr}},
      {"MultiStepLR", {{"gamma"}, same_lr}},
      {"CyclicLR", {{"total_size", "step_ratio", "gamma"}, same_lr}},
      {"OneCycleLR", {{}, same_lr}},
      {"SWALR", {{"anneal_epochs"}, same_lr}},
      {"SequentialLR", {{}, same_lr}},
      {"ChainedScheduler", {{}, same_lr}}};
  return kinds;
}

double lambda_lr(const Progress& at, double factor) { return at.base_lr * factor; }

double multi_step_lr(double lr, double gamma, std::int64_t milestones) {
  require_not_negative("MultiStepLR", "gamma", gamma);
  return lr * std::pow(gamma, milestones);
}

bool watch_plateau(std::span<Scalar> plateau, double metric, bool maximizes, bool is_relative) {
  const auto best = plateau[kBest].to<double>();
  const double margin = plateau[kThreshold].to<double>() * (maximizes ? 1 : -1);
  const double bar = is_relative ? best * (1 + margin) : best + margin;
  const bool improves = maximizes ? metric > bar : metric < bar;
  if (improves) plateau[kBest] = metric;
  const auto cooldown_left = plateau[kCooldownLeft].to<std::int64_t>();
  const double bad_epochs = improves || cooldown_left > 0 ? 0 : plateau[kBadEpochs].to<double>() + 1;
  const bool reduces = bad_epochs > plateau[kPatience].to<double>();
  plateau[kBadEpochs] = Scalar(reduces ? 0 : bad_epochs).to<std::int64_t>();
  plateau[kCooldownLeft] =
      reduces ? plateau[kCooldown].to<std::int64_t>() : std::max<std::int64_t>(cooldown_left, 1) - 1;
  return reduces;
}

double reduced_lr(double lr, double factor, double least, double least_change) {
  const double reduced = std::max(lr * factor, least);
  return lr - reduced > least_change ? reduced : lr;
}

double annealed(std::string_view strategy, double from, double to, double fraction) {
  require_either("LRScheduler", "anneal_strategy", strategy, "cos", "linear");
  if (strategy == "linear") return (to - from) * fraction + from;
  return to + (from - to) / 2 * (std::cos(std::numbers::pi * fraction) + 1);
}

Period place_in_restarts(double epoch, double first, double growth) {
  const char* const name = "CosineAnnealingWarmRestarts";
  require(name, "T_0", first, first >= 1 && first == std::floor(first), "a whole number above 0");
  require(name, "T_mult", growth, growth >= 1 && growth == std::floor(growth), "a whole number above 0");
  require_not_negative(name, "the epoch", epoch);
  if (growth == 1) return {std::fmod(epoch, first), first};
  Period period{epoch, first};
  while (period.elapsed >= period.length) period = {period.elapsed - period.length, period.length * growth};
  return period;
}

Cycle place_in_cycles(double epoch, double size, double rising) {
  require("CyclicLR", "the length of a cycle", size, size > 0, "above 0");
  require("CyclicLR", "the part of a cycle that rises", rising, rising > 0 && rising <= 1, "above 0 and at most 1");
  const double number = std::floor(1 + epoch / size);
  const double x = 1 + epoch / size - number;
  return {Scalar(number).to<std::int64_t>(), x <= rising ? x / rising : (x - 1) / (rising - 1)};
}

double cycle_scale(std::string_view mode, double gamma, double x) {
  if (mode == "triangular") return 1;
  if (mode == "triangular2") return std::pow(0.5, x - 1);
  if (mode == "exp_range") return std::pow(gamma, x);
  fail<ValueError>("CyclicLR: without a scale_fn, mode must be 'triangular', 'triangular2' or 'exp_range', not '{}'",
                   mode);
}

std::vector<double> one_cycle_ends(double total_steps, double pct_start, bool three_phase) {
  require("OneCycleLR", "total_steps", total_steps, total_steps >= 1 && total_steps == std::floor(total_steps),
          "a whole number above 0");
  require("OneCycleLR", "pct_start", pct_start, pct_start >= 0 && pct_start <= 1, "from 0 to 1");
  if (three_phase) return {pct_start * total_steps - 1, 2 * pct_start * total_steps - 2, total_steps - 1};
  return {pct_start * total_steps - 1, total_steps - 1};
}

double one_cycle_value(double step, std::span<const double> ends, std::string_view strategy, double start, double peak,
                       double last) {
  if (ends.size() != 2 && ends.size() != 3) fail<ValueError>("OneCycleLR: there cannot be {} phases", ends.size());
  if (step > ends.back() + 1)
    fail<ValueError>("OneCycleLR: this is step {}, but total_steps is {}", step, ends.back() + 1);
  const double levels[] = {start, peak, ends.size() == 3 ? start : last, last};
  std::size_t phase = 0;
  while (phase + 1 < ends.size() && step > ends[phase]) ++phase;
  const double begin = phase == 0 ? 0 : ends[phase - 1];
  const double fraction = ends[phase] != begin ? (step - begin) / (ends[phase] - begin) : 1;
  return annealed(strategy, levels[phase], levels[phase + 1], fraction);
}

double swa_lr(std::int64_t step, double lr, double target, double epochs, std::string_view strategy) {
  require_not_negative("SWALR", "anneal_epochs", epochs);
  const auto left_after = [&](double steps) {
    return annealed(strategy, 1, 0, fraction_of(std::max(steps, 0.0), epochs));
  };
  const double before = left_after(static_cast<double>(step) - 1);
  return before != 0 ? target + (lr - target) * (left_after(static_cast<double>(step)) / before) : target;
}

}  // namespace plait::optim
