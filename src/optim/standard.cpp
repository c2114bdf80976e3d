// The C++ classes of the optimisers whose rules are declared in rules.hpp.

#include <plait/autograd.hpp>

#include "core/fail.hpp"
#include "io/flat_states.hpp"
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

AdagradOptions GroupOptions<AdagradOptions>::applied_to(const AdagradOptions& options) const {
  return with_changes(options, *this);
}
AdadeltaOptions GroupOptions<AdadeltaOptions>::applied_to(const AdadeltaOptions& options) const {
  return with_changes(options, *this);
}
AdamaxOptions GroupOptions<AdamaxOptions>::applied_to(const AdamaxOptions& options) const {
  return with_changes(options, *this);
}
NAdamOptions GroupOptions<NAdamOptions>::applied_to(const NAdamOptions& options) const {
  return with_changes(options, *this);
}
RAdamOptions GroupOptions<RAdamOptions>::applied_to(const RAdamOptions& options) const {
  return with_changes(options, *this);
}
ASGDOptions GroupOptions<ASGDOptions>::applied_to(const ASGDOptions& options) const {
  return with_changes(options, *this);
}
RpropOptions GroupOptions<RpropOptions>::applied_to(const RpropOptions& options) const {
  return with_changes(options, *this);
}
AdafactorOptions GroupOptions<AdafactorOptions>::applied_to(const AdafactorOptions& options) const {
  return with_changes(options, *this);
}
MuonOptions GroupOptions<MuonOptions>::applied_to(const MuonOptions& options) const {
  return with_changes(options, *this);
}

template <class Options>
StandardOptimizer<Options>::StandardOptimizer(const std::vector<Tensor>& params, const Options& options)
    : BasicOptimizer<Options>(params, options) {
  validate(for_rule(options));
  for (const Tensor& parameter : params) state_names(for_rule(options), parameter);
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
      all.push_back({io::name_of_part(name, 0), &field.first});
      all.push_back({io::name_of_part(name, 1), &field.second});
    } else if constexpr (requires { field.fill(0); }) {
      for (std::size_t i = 0; i < field.size(); ++i) all.push_back({io::name_of_part(name, i), &field[i]});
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
  validate_state(parameter, state, state_names(for_rule(options), parameter));
}

template <class Options>
bool StandardOptimizer<Options>::allows_entry(std::string_view name, const Tensor& value) const {
  // Adam has all of AdamW's options.
  return !std::is_same_v<Options, AdamWOptions> || name != "decoupled_weight_decay" || value.item<bool>();
}

template class StandardOptimizer<SGDOptions>;
template class StandardOptimizer<AdamOptions>;
template class StandardOptimizer<AdamWOptions>;
template class StandardOptimizer<RMSpropOptions>;
template class StandardOptimizer<AdagradOptions>;
template class StandardOptimizer<AdadeltaOptions>;
template class StandardOptimizer<AdamaxOptions>;
template class StandardOptimizer<NAdamOptions>;
template class StandardOptimizer<RAdamOptions>;
template class StandardOptimizer<ASGDOptions>;
template class StandardOptimizer<RpropOptions>;
template class StandardOptimizer<AdafactorOptions>;
template class StandardOptimizer<MuonOptions>;
template class StandardOptimizer<LBFGSOptions>;

LBFGS::LBFGS(const std::vector<Tensor>& params, const LBFGSOptions& options) : StandardOptimizer(params, options) {
  LBFGSOptions& own = param_groups()[0].options;
  own.max_eval = most_evaluations(own);
}

Tensor LBFGS::step_with(const std::function<Tensor()>& closure) {
  if (!closure) fail<ValueError>("LBFGS: the closure is an empty function");
  if (group_count() != 1) fail<ValueError>("LBFGS: there must be one parameter group, not {}", group_count());
  const ParamGroup<LBFGSOptions> group = param_groups()[0];
  Tensor first;
  take_lbfgs_step(group.params, state(group.params[0]), group.options, [&] {
    const Tensor loss = closure();
    if (!first.defined()) first = loss;
    return loss.item<double>();
  });
  return first;
}

}  // namespace plait::optim
