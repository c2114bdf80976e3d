// What the classes of plait.optim and the functions of plait.nn.utils call.

#include <algorithm>

#include <plait/nn/utils.hpp>
#include <plait/optim.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "optim/parameters.hpp"
#include "optim/rules.hpp"
#include "optim/scheduler_kinds.hpp"
#include "optim/schedules.hpp"

namespace plait::python {
namespace {

/// Those of one of an optimiser's `param_groups`.
template <class Options>
Options options_of(const std::string& optimizer, const nb::dict& group) {
  const auto fill = [&]<class Field>(const char* name, Field& field) {
    const nb::object value = nb::borrow(PyDict_GetItemString(group.ptr(), name));
    if (!value.is_valid())
      fail<ValueError>("{}: a parameter group has no '{}'; was it saved by another kind of optimiser?", optimizer,
                       name);
    if constexpr (std::is_same_v<Field, bool>) {
      field = static_cast<bool>(nb::bool_(value));
    } else if constexpr (std::is_same_v<Field, double>) {
      field = number_in(optimizer, name, value);
    } else {
      if (PySequence_Check(value.ptr()) == 0 || nb::len(value) != 2)
        fail<TypeError>("{}: betas must be two numbers, not {}", optimizer, brief(value));
      field = {number_in(optimizer, "each of betas", value[0]), number_in(optimizer, "each of betas", value[1])};
    }
  };
  Options options;
  optim::for_each_option(fill, options);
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
  // The scheduler's attributes are the arguments.
  module.def("standard_lr",
             [](std::string_view kind, nb::handle scheduler, Dim epoch, Number lr, Number base_lr, bool is_initial) {
               std::vector<Scalar> arguments;
               for (const char* name : optim::arguments_of(kind))
                 arguments.emplace_back(number_in(kind, name, scheduler.attr(name)));
               return optim::standard_kinds().at(kind).next_rate({epoch, lr, base_lr}, is_initial, arguments);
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
