// The C++ classes of the optimisers whose rules are in rules.cpp.

#include "optim/rules.hpp"

namespace plait::optim {
namespace {

template <class Options>
const Options& for_rule(const Options& options) {
  return options;
}
AdamOptions for_rule(const AdamWOptions& o) {
  return {o.lr, o.betas, o.eps, o.weight_decay, o.amsgrad, o.maximize, true};
}

template <class Options>
Options with_changes(Options options, const GroupOptions<Options>& changes) {
  const auto apply = [](const char*, auto& field, const auto& change) { field = change.value_or(field); };
  for_each_option(apply, options, changes);
  return options;
}

}  // namespace

SGDOptions GroupOptions<SGDOptions>::applied_to(const SGDOptions& options) const {
  return with_changes(options, *this);
}
AdamOptions GroupOptions<AdamOptions>::applied_to(const AdamOptions& options) const {
  return with_changes(options, *this);
}
AdamWOptions GroupOptions<AdamWOptions>::applied_to(const AdamWOptions& options) const {
  return with_changes(options, *this);
}
RMSpropOptions GroupOptions<RMSpropOptions>::applied_to(const RMSpropOptions& options) const {
  return with_changes(options, *this);
}

template <class Options>
StandardOptimizer<Options>::StandardOptimizer(const std::vector<Tensor>& params, const Options& options)
    : BasicOptimizer<Options>(params, options) {
  validate(for_rule(options));
}

template <class Options>
void StandardOptimizer<Options>::update(const Tensor& parameter, TensorDict& state, const Options& options) {
  take_step(parameter, state, for_rule(options));
}

template <class Options>
std::vector<Setting> StandardOptimizer<Options>::settings(Options& options) const {
  std::vector<Setting> all;
  const auto add = [&](const char* name, auto& field) {
    if constexpr (requires { field.first; }) {
      all.insert(all.end(), {{"beta1", &field.first}, {"beta2", &field.second}});
    } else {
      all.push_back({name, &field});
    }
  };
  for_each_option(add, options);
  return all;
}

template <class Options>
void StandardOptimizer<Options>::check_options(const Options& options) const {
  validate(for_rule(options));
}

template <class Options>
void StandardOptimizer<Options>::check_state(const Tensor& parameter, const TensorDict& state,
                                             const Options& options) const {
  validate_state(parameter, state, state_names(for_rule(options)));
}

template <class Options>
bool StandardOptimizer<Options>::allows_entry(std::string_view name, const Tensor& value) const {
  // Any other kind lacks one of these options, but Adam has all of AdamW's.
  return !std::is_same_v<Options, AdamWOptions> || name != "decoupled_weight_decay" || value.item<bool>();
}

template class StandardOptimizer<SGDOptions>;
template class StandardOptimizer<AdamOptions>;
template class StandardOptimizer<AdamWOptions>;
template class StandardOptimizer<RMSpropOptions>;

}  // namespace plait::optim
