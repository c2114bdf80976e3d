#include <plait/optim/cycles.hpp>

#include "optim/checks.hpp"
#include "optim/scheduled_group.hpp"
#include "optim/schedules.hpp"

namespace plait::optim {
namespace {

void set_momentum_bounds(const ScheduledGroup& group, const auto& options) {
  if (!options.cycle_momentum) return;
  group.momentum() = options.max_momentum;
  group.set("max_momentum", options.max_momentum);
  group.set("base_momentum", options.base_momentum);
}

std::vector<Scalar> cycle_arguments(const CyclicLROptions& options) {
  const auto up = static_cast<double>(options.step_size_up);
  const double size = up + static_cast<double>(options.step_size_down.value_or(options.step_size_up));
  return {size, up / size, options.gamma};
}

Optimizer& prepared_for_cycles(Optimizer& optimizer, double base_lr, const CyclicLROptions& options) {
  require_either("CyclicLR", "scale_mode", options.scale_mode, "cycle", "iterations");
  for (std::size_t g = 0; g < optimizer.group_count(); ++g) {
    const ScheduledGroup group("CyclicLR", optimizer, g);
    set_momentum_bounds(group, options);
    group.initial_lr() = base_lr;
  }
  return optimizer;
}

Optimizer& prepared_for_one_cycle(Optimizer& optimizer, const std::vector<double>& max_lrs,
                                  const OneCycleLROptions& options) {
  if (max_lrs.size() != optimizer.group_count())
    fail<ValueError>("OneCycleLR: there are {} of max_lr for {} groups", max_lrs.size(), optimizer.group_count());
  require("OneCycleLR", "div_factor", options.div_factor, options.div_factor > 0, "above 0");
  require("OneCycleLR", "final_div_factor", options.final_div_factor, options.final_div_factor > 0, "above 0");
  for (std::size_t g = 0; g < max_lrs.size(); ++g) {
    const ScheduledGroup group("OneCycleLR", optimizer, g);
    set_momentum_bounds(group, options);
    group.initial_lr() = max_lrs[g] / options.div_factor;
    group.set("max_lr", max_lrs[g]);
    group.set("min_lr", max_lrs[g] / options.div_factor / options.final_div_factor);
  }
  return optimizer;
}

auto cyclic_rule(Optimizer& optimizer, double max_lr, const CyclicLROptions& options) {
  return [&optimizer, max_lr, options](const Progress& at, bool /*is_initial*/, Numbers arguments) {
    const auto epoch = static_cast<double>(at.epoch);
    const Cycle cycle = place_in_cycles(epoch, arguments[0].to<double>(), arguments[1].to<double>());
    const bool by_cycle = options.scale_fn ? options.scale_mode == "cycle" : options.mode != "exp_range";
    const double x = by_cycle ? static_cast<double>(cycle.number) : epoch;
    const double height = cycle.height * (options.scale_fn ? options.scale_fn(x)
                                                           : cycle_scale(options.mode, arguments[2].to<double>(), x));
    if (options.cycle_momentum)
      ScheduledGroup("CyclicLR", optimizer, at.group).momentum() =
          annealed("linear", options.max_momentum, options.base_momentum, height);
    return annealed("linear", at.base_lr, max_lr, height);
  };
}

auto one_cycle_rule(Optimizer& optimizer, std::int64_t total_steps, const OneCycleLROptions& options) {
  const std::vector<double> ends =
      one_cycle_ends(static_cast<double>(total_steps), options.pct_start, options.three_phase);
  return [&optimizer, ends, options](const Progress& at, bool /*is_initial*/, Numbers /*arguments*/) {
    const ScheduledGroup group("OneCycleLR", optimizer, at.group);
    const auto between = [&](double start, const char* peak, const char* last) {
      return one_cycle_value(static_cast<double>(at.epoch), ends, options.anneal_strategy, start, group.get(peak),
                             group.get(last));
    };
    if (options.cycle_momentum) group.momentum() = between(group.get("max_momentum"), "base_momentum", "max_momentum");
    return between(at.base_lr, "max_lr", "min_lr");
  };
}

}  // namespace

CosineAnnealingWarmRestarts::CosineAnnealingWarmRestarts(Optimizer& optimizer, std::int64_t t_0,
                                                         CosineAnnealingWarmRestartsOptions options)
    : LRScheduler(optimizer, "CosineAnnealingWarmRestarts", {t_0, options.t_mult, options.eta_min}) {}

TensorDict CosineAnnealingWarmRestarts::state_dict() const {
  // Python goes on from these.
  const Period period =
      place_in_restarts(static_cast<double>(last_epoch()), arguments_[0].to<double>(), arguments_[1].to<double>());
  TensorDict saved = LRScheduler::state_dict();
  saved.set("T_cur", full({}, period.elapsed, {int64, Device()}));
  saved.set("T_i", full({}, period.length, {int64, Device()}));
  return saved;
}

CyclicLR::CyclicLR(Optimizer& optimizer, double base_lr, double max_lr, const CyclicLROptions& options)
    : LRScheduler(prepared_for_cycles(optimizer, base_lr, options), "CyclicLR", cycle_arguments(options),
                  cyclic_rule(optimizer, max_lr, options)) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, std::int64_t total_steps, const OneCycleLROptions& options)
    : OneCycleLR(optimizer, std::vector(optimizer.group_count(), max_lr), total_steps, options) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, const std::vector<double>& max_lrs, std::int64_t total_steps,
                       const OneCycleLROptions& options)
    : LRScheduler(prepared_for_one_cycle(optimizer, max_lrs, options), "OneCycleLR", {},
                  one_cycle_rule(optimizer, total_steps, options)) {}

}  // namespace plait::optim
