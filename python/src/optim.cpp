// What the classes of plait.optim and the functions of plait.nn.utils call.

#include <algorithm>

#include "conversions.hpp"
#include "define.hpp"
#include "optim/parameters.hpp"
#include "optim/rules.hpp"
#include "optim/scheduler_kinds.hpp"
#include "optim/schedules.hpp"

namespace plait::python {
namespace {

/// One of an optimiser's `param_groups`.
class GroupReader {
 public:
  GroupReader(const char* optimizer, nb::handle group) : optimizer_(optimizer), group_(group) {}

  void fill(optim::SGDOptions& options) const {
    options = {number("lr"),           number("momentum"), number("dampening"),
               number("weight_decay"), flag("nesterov"),   flag("maximize")};
  }
  void fill(optim::AdamOptions& options) const {
    const nb::object betas = entry("betas");
    if (PySequence_Check(betas.ptr()) == 0 || nb::len(betas) != 2)
      fail<TypeError>("{}: betas must be two numbers, not {}", optimizer_, brief(betas));
    options = {number("lr"),
               {as_number("each of betas", betas[0]), as_number("each of betas", betas[1])},
               number("eps"),
               number("weight_decay"),
               flag("amsgrad"),
               flag("maximize"),
               flag("decoupled_weight_decay")};
  }
  void fill(optim::RMSpropOptions& options) const {
    options = {number("lr"),       number("alpha"),  number("eps"),   number("weight_decay"),
               number("momentum"), flag("centered"), flag("maximize")};
  }

 private:
  nb::object entry(const char* name) const {
    PyObject* const value = PyDict_GetItemString(group_.ptr(), name);
    if (value == nullptr)
      fail<ValueError>("{}: a parameter group has no '{}'; was it saved by another kind of optimiser?", optimizer_,
                       name);
    return nb::borrow(value);
  }
  double as_number(const char* name, const nb::object& value) const {
    const std::optional<Number> number = read<Number>(value, {true});
    if (!number) fail<TypeError>("{}: {} must be a number, not {}", optimizer_, name, brief(value));
    return *number;
  }
  double number(const char* name) const { return as_number(name, entry(name)); }
  bool flag(const char* name) const { return static_cast<bool>(nb::bool_(entry(name))); }

  const char* optimizer_;
  nb::handle group_;
};

template <class Options>
Options options_of(const std::string& optimizer, const nb::dict& group) {
  Options options;
  GroupReader(optimizer.c_str(), group).fill(options);
  return options;
}

/// A copy, since another thread may change the list during a step.
nb::tuple params_of(const nb::dict& group) {
  // Made straight from an accessor, a tuple would be the list itself, unchecked.
  const nb::object params = group["params"];
  return nb::tuple(params);
}

const Tensor& parameter_in(nb::handle object) {
  const Tensor* parameter = tensor_in(object);
  if (parameter == nullptr)
    fail<TypeError>("Optimizer: a parameter must be a tensor, not {}", nb::inst_name(object).c_str());
  return *parameter;
}

/// The tensors that the optimiser's `state` has for `parameter`.
TensorDict tensors_kept(const nb::dict& state, nb::handle parameter) {
  TensorDict tensors;
  const nb::object entries = state.get(parameter, nb::none());
  if (entries.is_none()) return tensors;
  if (!nb::isinstance<nb::dict>(entries))
    fail<TypeError>("Optimizer: the state of a parameter must be a dict, not {}", nb::inst_name(entries).c_str());
  for (const auto [key, value] : nb::borrow<nb::dict>(entries))
    if (std::string name; tensor_in(value) != nullptr && nb::try_cast(key, name))
      tensors.set(std::move(name), *tensor_in(value));
  return tensors;
}

template <class Options>
void step_group(const std::string& optimizer, const nb::dict& group, const nb::dict& state) {
  const auto options = options_of<Options>(optimizer, group);
  for (const nb::handle object : params_of(group)) {
    const Tensor& parameter = parameter_in(object);
    if (!parameter.grad().defined()) continue;
    TensorDict tensors = tensors_kept(state, object);
    detail::InlineVector<Tensor, 4> before;
    for (const auto& [name, tensor] : tensors) before.push_back(tensor);
    without_python([&] { optim::take_step(parameter, tensors, options); });
    std::size_t place = 0;
    for (const auto& [name, tensor] : tensors) {
      if (place >= before.size() || !before[place].is_same(tensor))
        state.attr("setdefault")(object, nb::dict())[name.c_str()] = to_python(tensor);
      ++place;
    }
  }
}

template <class Options>
void check_group(const std::string& optimizer, const nb::dict& group, const nb::dict& state) {
  const auto options = options_of<Options>(optimizer, group);
  optim::validate(options);
  for (const nb::handle object : params_of(group))
    optim::validate_state(parameter_in(object), tensors_kept(state, object), optim::state_names(options));
}

template <class Options>
void bind_rule(nb::module_& module, const char* step, const char* check) {
  module.def(step, &step_group<Options>);
  module.def(check, &check_group<Options>);
}

}  // namespace

void bind_optim(Operations operations) {
  nb::module_& module = operations.module();
  bind_rule<optim::SGDOptions>(module, "step_sgd", "check_sgd");
  bind_rule<optim::AdamOptions>(module, "step_adam", "check_adam");
  bind_rule<optim::RMSpropOptions>(module, "step_rmsprop", "check_rmsprop");

  const nb::call_guard<MayReleaseGil> long_work;
  module.def("check_new_parameters", [](const std::vector<Tensor>& added, const std::vector<Tensor>& held) {
    optim::check_new_parameters(added, [&](In parameter) {
      return std::ranges::any_of(held, [&](In other) { return other.is_same(parameter); });
    });
  });
  module.def("check_scheduler_kind", [](const std::string& kind, const std::vector<std::string>& attributes,
                                        Maybe<std::string> saved_kind, const std::vector<std::string>& saved) {
    optim::check_scheduler_kind(kind, {attributes.begin(), attributes.end()},
                                {saved_kind, {saved.begin(), saved.end()}});
  });
  module.def("clear_gradients", &optim::clear_gradients, long_work);
  module.def("adopt_state", &optim::adopt_state, long_work);

  module.def("lambda_lr", [](Number base_lr, Number factor) { return optim::lambda_lr({.base_lr = base_lr}, factor); });
  module.def("step_lr", [](Dim epoch, Number lr, Number step_size, Number gamma) {
    return optim::step_lr({epoch, lr}, step_size, gamma);
  });
  module.def("exponential_lr", [](Dim epoch, Number lr, bool is_initial, Number gamma) {
    return optim::exponential_lr({epoch, lr}, is_initial, gamma);
  });
  module.def("linear_lr", [](Dim epoch, Number lr, bool is_initial, Number start, Number end, Number total_iters) {
    return optim::linear_lr({epoch, lr}, is_initial, start, end, total_iters);
  });
  module.def("cosine_annealing_lr",
             [](Dim epoch, Number lr, Number base_lr, bool is_initial, Number t_max, Number eta_min) {
               return optim::cosine_annealing_lr({epoch, lr, base_lr}, is_initial, t_max, eta_min);
             });
  module.def("cosine_annealing_lr_afresh", [](Dim epoch, Number base_lr, Number t_max, Number eta_min) {
    return optim::cosine_annealing_lr_afresh({.epoch = epoch, .base_lr = base_lr}, t_max, eta_min);
  });

  module.def(
      "clip_grad_norm",
      [](const std::vector<Tensor>& parameters, Number max_norm, Number norm_type, bool raises) {
        return nn::utils::clip_grad_norm_(parameters, max_norm, {norm_type, raises});
      },
      long_work);
  module.def(
      "clip_grad_value",
      [](const std::vector<Tensor>& parameters, Number clip_value) {
        nn::utils::clip_grad_value_(parameters, clip_value);
      },
      long_work);
}

}  // namespace plait::python
