#include <algorithm>

#include <plait/factories.hpp>

#include "core/fail.hpp"
#include "core/names.hpp"
#include "io/flat_states.hpp"
#include "optim/checks.hpp"
#include "optim/scheduler_kinds.hpp"
#include "optim/schedules.hpp"

namespace plait::optim {
namespace {

constexpr const char* kKindEntry = "_kind";

void check_kind(const std::string& kind, const TensorDict& saved) {
  SavedScheduler found;
  if (saved.contains(kKindEntry)) found.kind = io::text_in(saved[kKindEntry]).value_or("");
  for (const auto& [name, value] : saved) found.names.insert(name);
  const std::span<const char* const> arguments = arguments_of(kind);
  check_scheduler_kind(kind, {arguments.begin(), arguments.end()}, found);
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer, Schedule schedule)
    : LRScheduler(optimizer, "", {}, [schedule = std::move(schedule)](const Progress& at, bool, Numbers) {
        if (!schedule) fail<ValueError>("LRScheduler: the schedule is an empty function");
        return schedule(at);
      }) {}

LRScheduler::LRScheduler(Optimizer& optimizer, std::string_view standard_kind, Arguments arguments, Rule rule)
    : optimizer_(optimizer), standard_kind_(standard_kind), arguments_(std::move(arguments)), rule_(std::move(rule)) {
  if (!rule_) rule_ = standard_kinds().at(standard_kind).next_rate;
  advance(true);
}

LRScheduler::~LRScheduler() = default;

void LRScheduler::step() { advance(false); }

void LRScheduler::note_rates() {
  last_lr_.resize(optimizer_.group_count());
  for (std::size_t g = 0; g < last_lr_.size(); ++g) last_lr_[g] = optimizer_.lr(g);
}

void LRScheduler::advance(bool is_initial) {
  const std::size_t groups = optimizer_.group_count();
  while (base_lrs_.size() < groups) {
    const std::size_t g = base_lrs_.size();
    base_lrs_.push_back(optimizer_.groups_[g].initial_lr.value_or(optimizer_.lr(g)));
  }
  std::vector<double> rates(groups);
  for (std::size_t g = 0; g < groups; ++g) {
    const Progress at{last_epoch_ + 1, optimizer_.lr(g), base_lrs_[g], g};
    rates[g] = rule_(at, is_initial, arguments_);
  }
  for (std::size_t g = 0; g < groups; ++g) {
    optimizer_.groups_[g].initial_lr = base_lrs_[g];
    optimizer_.lr(g) = rates[g];
  }
  last_lr_ = std::move(rates);
  ++last_epoch_;
}

std::string LRScheduler::kind() const {
  return standard_kind_.empty() ? detail::class_name(typeid(*this)) : std::string(standard_kind_);
}

TensorDict LRScheduler::state_dict() const {
  TensorDict saved{{kKindEntry, io::text_as_tensor(kind())},
                   {"last_epoch", full({}, last_epoch_, {int64, Device()})},
                   {"base_lrs", tensor(base_lrs_, {float64, Device()})},
                   {"last_lr", tensor(last_lr_, {float64, Device()})}};
  for (std::size_t i = 0; i < arguments_.size(); ++i)
    saved.set(arguments_of(standard_kind_)[i], full({}, arguments_[i], {arguments_[i].dtype(), Device()}));
  return saved;
}

void LRScheduler::load_state_dict(const TensorDict& saved) {
  for (const char* name : {"last_epoch", "base_lrs", "last_lr"})
    if (!saved.contains(name)) fail<ValueError>("load_state_dict: '{}' is missing from the scheduler's state", name);
  check_kind(kind(), saved);
  const Tensor epoch = saved.at("last_epoch");
  if (epoch.dtype() != int64 || epoch.numel() != 1 || epoch.item<std::int64_t>() < 0)
    fail<ValueError>("load_state_dict: 'last_epoch' must be one int64 of at least 0, not {}", to_string(epoch));
  const auto rates = [&](const char* name) {
    std::vector<double> values = saved.at(name).to_vector<double>();
    // There are fewer if a group was added after the last step.
    if (values.size() > optimizer_.group_count())
      fail<ValueError>("load_state_dict: '{}' has {} rates, and the optimiser {} groups", name, values.size(),
                       optimizer_.group_count());
    return values;
  };
  Arguments arguments = arguments_;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    if (const char* name = arguments_of(standard_kind_)[i]; saved.contains(name)) arguments[i] = saved[name].item();
  if (!arguments.empty()) standard_kinds().at(standard_kind_).next_rate({}, true, arguments);  // which checks them
  std::vector<double> base_lrs = rates("base_lrs");
  last_lr_ = rates("last_lr");
  arguments_ = std::move(arguments);
  base_lrs_ = std::move(base_lrs);
  last_epoch_ = epoch.item<std::int64_t>();
}

LambdaLR::LambdaLR(Optimizer& optimizer, Factor lr_lambda)
    : LRScheduler(optimizer, "LambdaLR", {}, [factor = std::move(lr_lambda)](const Progress& at, bool, Numbers) {
        return lambda_lr(at, factor(at.epoch));
      }) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::vector<Factor> lr_lambdas)
    : LRScheduler(optimizer, "LambdaLR", {},
                  [&optimizer, factors = std::move(lr_lambdas)](const Progress& at, bool, Numbers) {
                    if (factors.size() != optimizer.group_count())
                      fail<ValueError>("LambdaLR: there are {} functions for {} groups", factors.size(),
                                       optimizer.group_count());
                    return lambda_lr(at, factors[at.group](at.epoch));
                  }) {}

StepLR::StepLR(Optimizer& optimizer, std::int64_t step_size, StepLROptions options)
    : LRScheduler(optimizer, "StepLR", {step_size, options.gamma}) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma) : LRScheduler(optimizer, "ExponentialLR", {gamma}) {}

LinearLR::LinearLR(Optimizer& optimizer, LinearLROptions options)
    : LRScheduler(optimizer, "LinearLR", {options.start_factor, options.end_factor, options.total_iters}) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, CosineAnnealingLROptions options)
    : LRScheduler(optimizer, "CosineAnnealingLR", {t_max, options.eta_min}) {}

MultiplicativeLR::MultiplicativeLR(Optimizer& optimizer, LambdaLR::Factor lr_lambda)
    : LRScheduler(optimizer, "MultiplicativeLR", {},
                  [factor = std::move(lr_lambda)](const Progress& at, bool is_initial, Numbers) {
                    if (!factor) fail<ValueError>("MultiplicativeLR: lr_lambda is an empty function");
                    return is_initial ? at.lr : at.lr * factor(at.epoch);
                  }) {}

MultiStepLR::MultiStepLR(Optimizer& optimizer, std::vector<std::int64_t> milestones, StepLROptions options)
    : LRScheduler(optimizer, "MultiStepLR", {options.gamma},
                  [milestones = std::move(milestones)](const Progress& at, bool, Numbers gamma) {
                    return multi_step_lr(at.lr, gamma[0].to<double>(), std::ranges::count(milestones, at.epoch));
                  }) {}

ConstantLR::ConstantLR(Optimizer& optimizer, ConstantLROptions options)
    : LRScheduler(optimizer, "ConstantLR", {options.factor, options.total_iters}) {}

PolynomialLR::PolynomialLR(Optimizer& optimizer, PolynomialLROptions options)
    : LRScheduler(optimizer, "PolynomialLR", {options.total_iters, options.power}) {}

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer& optimizer, ReduceLROnPlateauOptions options)
    : LRScheduler(optimizer, "ReduceLROnPlateau",
                  {options.factor, options.patience, options.threshold, options.cooldown, options.eps,
                   (options.mode == "max" ? -1 : 1) * std::numeric_limits<double>::infinity(), 0, 0}),
      options_(std::move(options)) {
  require_either("ReduceLROnPlateau", "mode", options_.mode, "min", "max");
  require_either("ReduceLROnPlateau", "threshold_mode", options_.threshold_mode, "rel", "abs");
}

void ReduceLROnPlateau::step(double metric) {
  if (watch_plateau(arguments_, metric, options_.mode == "max", options_.threshold_mode == "rel"))
    for (std::size_t g = 0; g < optimizer_.group_count(); ++g)
      optimizer_.lr(g) = reduced_lr(optimizer_.lr(g), arguments_[kFactor].to<double>(), options_.min_lr,
                                    arguments_[kLeastChange].to<double>());
  advance(false);
}

void ReduceLROnPlateau::step() { fail<ValueError>("ReduceLROnPlateau: step needs the metric"); }

}  // namespace plait::optim
