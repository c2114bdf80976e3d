#pragma once

#include <algorithm>

#include <plait/factories.hpp>
#include <plait/optim/optimizer.hpp>

#include "core/fail.hpp"

namespace plait::optim {

/// A parameter group, as the scheduler `owner` sees it. As in PyTorch, some schedulers keep their bounds in the group.
class ScheduledGroup {
 public:
  ScheduledGroup(const char* owner, Optimizer& optimizer, std::size_t number)
      : owner_(owner), optimizer_(optimizer), number_(number) {}

  static bool is_entry(std::string_view name) {
    constexpr std::string_view kNames[] = {"max_lr", "min_lr", "base_momentum", "max_momentum", "swa_lr"};
    return std::ranges::count(kNames, name) != 0;
  }

  double get(const char* name) const {
    if (!group().other_entries.contains(name))
      fail<ValueError>("{}: group {} has no '{}'; was it added or loaded after the scheduler was made?", owner_,
                       number_, name);
    return group().other_entries[name].item<double>();
  }
  void set(const char* name, double value) const {
    group().other_entries.set(name, full({}, value, {float64, Device()}));
  }
  std::optional<double>& initial_lr() const { return group().initial_lr; }

  /// The momentum, or the first of the betas.
  double& momentum() const {
    for (const Setting& setting : optimizer_.settings_of(number_))
      if (auto* place = std::get_if<double*>(&setting.place);
          place && (setting.name == "beta1" || setting.name == "momentum"))
        return **place;
    fail<ValueError>("{}: the optimiser has neither momentum nor betas; turn cycle_momentum off", owner_);
  }

 private:
  Optimizer::Group& group() const { return optimizer_.groups_[number_]; }

  const char* owner_;
  Optimizer& optimizer_;
  std::size_t number_;
};

}  // namespace plait::optim
