#include <plait/factories.hpp>

#include "core/fail.hpp"
#include "optim/schedules.hpp"

namespace plait::optim {

LRScheduler::LRScheduler(Optimizer& optimizer, Schedule schedule)
    : optimizer_(optimizer), schedule_(std::move(schedule)) {
  if (!schedule_) fail<ValueError>("LRScheduler: the schedule is an empty function");
  step();
}

LRScheduler::~LRScheduler() = default;

void LRScheduler::step() {
  const std::size_t groups = optimizer_.group_count();
  while (base_lrs_.size() < groups) {
    const std::size_t g = base_lrs_.size();
    base_lrs_.push_back(optimizer_.groups_[g].initial_lr.value_or(optimizer_.lr(g)));
  }
  std::vector<double> rates(groups);
  for (std::size_t g = 0; g < groups; ++g) rates[g] = schedule_({last_epoch_ + 1, optimizer_.lr(g), base_lrs_[g], g});
  for (std::size_t g = 0; g < groups; ++g) {
    optimizer_.groups_[g].initial_lr = base_lrs_[g];
    optimizer_.lr(g) = rates[g];
  }
  last_lr_ = std::move(rates);
  ++last_epoch_;
}

TensorDict LRScheduler::state_dict() const {
  return {{"last_epoch", full({}, last_epoch_, {int64, Device()})},
          {"base_lrs", tensor(base_lrs_, {float64, Device()})},
          {"last_lr", tensor(last_lr_, {float64, Device()})}};
}

void LRScheduler::load_state_dict(const TensorDict& saved) {
  for (const char* name : {"last_epoch", "base_lrs", "last_lr"})
    if (!saved.contains(name)) fail<ValueError>("load_state_dict: '{}' is missing from the scheduler's state", name);
  const Tensor epoch = saved.at("last_epoch");
  if (epoch.dtype() != int64 || epoch.numel() != 1 || epoch.item<std::int64_t>() < 0)
    fail<ValueError>("load_state_dict: 'last_epoch' must be one int64 of at least 0, not {}", to_string(epoch));
  const auto rates = [&](const char* name) {
    std::vector<double> values = saved.at(name).to_vector<double>();
    if (values.size() != optimizer_.group_count())
      fail<ValueError>("load_state_dict: '{}' has {} rates, and the optimiser {} groups", name, values.size(),
                       optimizer_.group_count());
    return values;
  };
  std::vector<double> base_lrs = rates("base_lrs");
  last_lr_ = rates("last_lr");
  base_lrs_ = std::move(base_lrs);
  last_epoch_ = epoch.item<std::int64_t>();
}

LambdaLR::LambdaLR(Optimizer& optimizer, Factor lr_lambda)
    : LRScheduler(optimizer,
                  [factor = std::move(lr_lambda)](const Progress& at) { return lambda_lr(at, factor(at.epoch)); }) {}

LambdaLR::LambdaLR(Optimizer& optimizer, std::vector<Factor> lr_lambdas)
    : LRScheduler(optimizer, [&optimizer, factors = std::move(lr_lambdas)](const Progress& at) {
        if (factors.size() != optimizer.group_count())
          fail<ValueError>("LambdaLR: there are {} functions for {} groups", factors.size(), optimizer.group_count());
        return lambda_lr(at, factors[at.group](at.epoch));
      }) {}

StepLR::StepLR(Optimizer& optimizer, std::int64_t step_size, StepLROptions options)
    : LRScheduler(optimizer, [=](const Progress& at) { return step_lr(at, step_size, options.gamma); }) {}

ExponentialLR::ExponentialLR(Optimizer& optimizer, double gamma)
    : LRScheduler(optimizer, [=](const Progress& at) { return exponential_lr(at, false, gamma); }) {}

LinearLR::LinearLR(Optimizer& optimizer, LinearLROptions options)
    : LRScheduler(optimizer, [=](const Progress& at) {
        return linear_lr(at, false, options.start_factor, options.end_factor, static_cast<double>(options.total_iters));
      }) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, std::int64_t t_max, CosineAnnealingLROptions options)
    : LRScheduler(optimizer, [=](const Progress& at) {
        return cosine_annealing_lr(at, false, static_cast<double>(t_max), options.eta_min);
      }) {}

}  // namespace plait::optim
