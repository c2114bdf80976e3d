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

std::vector<Setting> settings_in(SGDOptions& o) {
  return {{"lr", &o.lr},
          {"momentum", &o.momentum},
          {"dampening", &o.dampening},
          {"weight_decay", &o.weight_decay},
          {"nesterov", &o.nesterov},
          {"maximize", &o.maximize}};
}

std::vector<Setting> settings_in(RMSpropOptions& o) {
  return {{"lr", &o.lr},
          {"alpha", &o.alpha},
          {"eps", &o.eps},
          {"weight_decay", &o.weight_decay},
          {"momentum", &o.momentum},
          {"centered", &o.centered},
          {"maximize", &o.maximize}};
}

template <class AdamOrAdamW>
std::vector<Setting> settings_in(AdamOrAdamW& o) {
  std::vector<Setting> settings{{"lr", &o.lr},
                                {"beta1", &o.betas.first},
                                {"beta2", &o.betas.second},
                                {"eps", &o.eps},
                                {"weight_decay", &o.weight_decay},
                                {"amsgrad", &o.amsgrad},
                                {"maximize", &o.maximize}};
  if constexpr (std::is_same_v<AdamOrAdamW, AdamOptions>)
    settings.push_back({"decoupled_weight_decay", &o.decoupled_weight_decay});
  return settings;
}

}  // namespace

SGDOptions GroupOptions<SGDOptions>::applied_to(const SGDOptions& options) const {
  return {lr.value_or(options.lr),
          momentum.value_or(options.momentum),
          dampening.value_or(options.dampening),
          weight_decay.value_or(options.weight_decay),
          nesterov.value_or(options.nesterov),
          maximize.value_or(options.maximize)};
}

AdamOptions GroupOptions<AdamOptions>::applied_to(const AdamOptions& options) const {
  return {lr.value_or(options.lr),
          betas.value_or(options.betas),
          eps.value_or(options.eps),
          weight_decay.value_or(options.weight_decay),
          amsgrad.value_or(options.amsgrad),
          maximize.value_or(options.maximize),
          decoupled_weight_decay.value_or(options.decoupled_weight_decay)};
}

AdamWOptions GroupOptions<AdamWOptions>::applied_to(const AdamWOptions& options) const {
  return {lr.value_or(options.lr),           betas.value_or(options.betas),
          eps.value_or(options.eps),         weight_decay.value_or(options.weight_decay),
          amsgrad.value_or(options.amsgrad), maximize.value_or(options.maximize)};
}

RMSpropOptions GroupOptions<RMSpropOptions>::applied_to(const RMSpropOptions& options) const {
  return {lr.value_or(options.lr),
          alpha.value_or(options.alpha),
          eps.value_or(options.eps),
          weight_decay.value_or(options.weight_decay),
          momentum.value_or(options.momentum),
          centered.value_or(options.centered),
          maximize.value_or(options.maximize)};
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
  return settings_in(options);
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
