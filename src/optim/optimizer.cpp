#include <set>

#include <plait/optim/optimizer.hpp>

#include "core/excerpt.hpp"
#include "io/flat_states.hpp"
#include "optim/parameters.hpp"
#include "optim/scheduled_group.hpp"
#include "primitives/common.hpp"

namespace plait::optim {
namespace {

std::string option_key(std::size_t group, std::string_view name) {
  return fmt::format("param_groups.{}.{}", group, name);
}

Tensor saved_number(Scalar value) { return full({}, value, {value.dtype(), Device()}); }

/// Undefined for an option that is not set.
Tensor value_of(const Setting& setting) {
  const auto saved = []<class T>(const T* place) {
    if constexpr (std::is_same_v<T, std::string>) {
      return io::text_as_tensor(*place);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return saved_number(*place);
    } else {
      return *place ? saved_number(**place) : Tensor();
    }
  };
  return std::visit(saved, setting.place);
}

double number_in(const std::string& name, In value) {
  if (!value.defined())
    fail<ValueError>(
        "load_state_dict: '{}' is missing; the state must come from this kind of optimiser, with as many groups", name);
  if (value.numel() != 1) fail<ShapeError>("load_state_dict: '{}' must be one number, not {}", name, value.summary());
  return value.item<double>();
}

/// Takes what `value_of` gave, which was saved as `name`.
void assign(const Setting& setting, const std::string& name, In value) {
  const auto read = [&]<class T>(T* place) {
    if constexpr (std::is_same_v<T, std::string>) {
      const std::optional<std::string> text = value.defined() ? io::text_in(value) : "";
      if (!text) fail<TypeError>("load_state_dict: '{}' must be a string, not {}", name, value.summary());
      *place = *text;
    } else if constexpr (std::is_arithmetic_v<T>) {
      *place = Scalar(number_in(name, value)).to<T>();
    } else {
      *place = value.defined() ? T(Scalar(number_in(name, value)).to<typename T::value_type>()) : T();
    }
  };
  std::visit(read, setting.place);
}

[[noreturn]] void fail_no_place(std::string_view name) {
  fail<ValueError>(
      "load_state_dict: this optimiser has no place for '{}'; the state must come from its kind, with as many groups",
      excerpt(name));
}

/// Hands out the entries of a saved state, and notices any that nobody asks for.
class SavedState {
 public:
  explicit SavedState(const TensorDict& saved) : saved_(saved) {
    for (const auto& [name, tensor] : saved) unread_.insert(name);
  }

  /// Undefined if there is no such entry.
  Tensor take(const std::string& name) { return unread_.erase(name) != 0 ? saved_.at(name) : Tensor(); }
  double take_number(const std::string& name) { return number_in(name, take(name)); }

  /// Under what follows `prefix` in their names.
  TensorDict take_all(const std::string& prefix) {
    TensorDict taken;
    for (auto at = unread_.lower_bound(prefix); at != unread_.end() && at->starts_with(prefix); at = unread_.erase(at))
      taken.set(at->substr(prefix.size()), saved_.at(*at));
    return taken;
  }

  void check_all_taken() const {
    if (!unread_.empty()) fail_no_place(*unread_.begin());
  }

 private:
  const TensorDict& saved_;
  std::set<std::string> unread_;
};

}  // namespace

Optimizer::~Optimizer() = default;

void Optimizer::add_group(const std::vector<Tensor>& params) {
  check_new_parameters(params, [&](In parameter) { return places_.contains(&impl_of(parameter)); });
  decltype(places_) added;
  for (std::size_t i = 0; i < params.size(); ++i) added[&impl_of(params[i])] = {groups_.size(), i};
  groups_.push_back({params, std::vector<TensorDict>(params.size()), {}, {}});
  places_.merge(added);
}

void Optimizer::step() {
  const NoGrad guard;
  for (std::size_t g = 0; g < groups_.size(); ++g)
    for (std::size_t i = 0; i < groups_[g].params.size(); ++i)
      if (groups_[g].params[i].grad().defined()) update_in(g, groups_[g].params[i], groups_[g].states[i]);
}

Tensor Optimizer::step_with(const std::function<Tensor()>& closure) {
  Tensor loss;
  if (closure) {
    const EnableGrad guard;
    loss = closure();
  }
  step();
  return loss;
}

void Optimizer::zero_grad(Flag set_to_none) const {
  for (const Group& group : groups_) clear_gradients(group.params, set_to_none);
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  for (const Group& group : groups_) all.insert(all.end(), group.params.begin(), group.params.end());
  return all;
}

double& Optimizer::lr(std::size_t group) {
  if (group >= groups_.size()) fail<IndexError>("lr: there is no group {} among {}", group, groups_.size());
  return lr_of(group);
}

TensorDict& Optimizer::state(In parameter) {
  if (const auto found = places_.find(&impl_of(parameter)); found != places_.end())
    return groups_[found->second.first].states[found->second.second];
  fail<ValueError>("state: this tensor, of shape {}, is not one of the optimiser's parameters", parameter.shape());
}

TensorDict Optimizer::state_dict() const {
  TensorDict saved;
  std::size_t index = 0;
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    const Group& group = groups_[g];
    saved.set(option_key(g, "param_count"), saved_number(group.params.size()));
    for (const Setting& setting : const_cast<Optimizer&>(*this).settings_of(g))
      if (const Tensor value = value_of(setting); value.defined()) saved.set(option_key(g, setting.name), value);
    if (group.initial_lr) saved.set(option_key(g, "initial_lr"), saved_number(*group.initial_lr));
    for (const auto& [name, value] : group.other_entries) saved.set(option_key(g, name), value);
    for (const TensorDict& state : group.states) {
      for (const auto& [name, tensor] : state) saved.set(fmt::format("state.{}.{}", index, name), tensor.detach());
      ++index;
    }
  }
  return saved;
}

// This sets the options as it goes, since they decide what state a parameter must have.
std::vector<Optimizer::Group> Optimizer::read_groups(const TensorDict& saved) {
  SavedState entries(saved);
  std::vector<Group> groups;
  std::size_t index = 0;
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    Group& group = groups.emplace_back(Group{groups_[g].params, {}, {}, {}});
    if (const double count = entries.take_number(option_key(g, "param_count")); count != group.params.size())
      fail<ValueError>("load_state_dict: group {} has {} parameters, but was saved with {}", g, group.params.size(),
                       count);
    for (const Setting& setting : settings_of(g)) {
      const std::string key = option_key(g, setting.name);
      assign(setting, key, entries.take(key));
    }
    if (const std::string key = option_key(g, "initial_lr"); saved.contains(key))
      group.initial_lr = entries.take_number(key);
    group.other_entries = entries.take_all(option_key(g, ""));
    for (const auto& [name, value] : group.other_entries)
      if (!ScheduledGroup::is_entry(name) && !allows_entry(name, value)) fail_no_place(option_key(g, name));
    for (const Tensor& parameter : group.params) {
      TensorDict& state = group.states.emplace_back();
      for (const auto& [name, kept] : entries.take_all(fmt::format("state.{}.", index++)))
        state.set(name, adopt_state(parameter, name, kept, false));
    }
    check_loaded(g, group.states);
  }
  entries.check_all_taken();
  return groups;
}

void Optimizer::load_state_dict(const TensorDict& saved) {
  std::vector<std::pair<Setting, Tensor>> before;
  for (std::size_t g = 0; g < groups_.size(); ++g)
    for (const Setting& setting : settings_of(g)) before.emplace_back(setting, value_of(setting));
  try {
    groups_ = read_groups(saved);
  } catch (...) {
    for (const auto& [setting, value] : before) assign(setting, setting.name, value);
    throw;
  }
}

}  // namespace plait::optim
