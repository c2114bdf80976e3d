// What the classes of plait.optim and the functions of plait.nn.utils call.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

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

template <class Field>
void read_option(const std::string& optimizer, const char* name, const nb::object& value, Field& field) {
  if constexpr (std::is_same_v<Field, bool>) {
    field = static_cast<bool>(nb::bool_(value));
  } else if constexpr (std::is_arithmetic_v<Field>) {
    field = Scalar(number_in(optimizer, name, value)).template to<Field>();
  } else if constexpr (std::is_same_v<Field, std::string>) {
    field = value.is_none() ? "" : nb::str(value).c_str();
  } else if constexpr (requires { field.has_value(); }) {
    if (!value.is_none()) read_option(optimizer, name, value, field.emplace());
  } else {
    constexpr std::size_t size = std::tuple_size_v<Field>;
    if (PySequence_Check(value.ptr()) == 0 || nb::len(value) != size)
      fail<TypeError>("{}: {} must be {} numbers, not {}", optimizer, name, size == 2 ? "two" : "three", brief(value));
    const std::string each = std::string("each of ") + name;
    std::size_t place = 0;
    std::apply([&](auto&... parts) { (read_option(optimizer, each.c_str(), value[place++], parts), ...); }, field);
  }
}

/// Those of one of an optimiser's `param_groups`.
template <class Options>
Options options_of(const std::string& optimizer, const nb::dict& group) {
  const auto fill = [&]<class Field>(const char* name, Field& field) {
    const nb::object value = nb::borrow(PyDict_GetItemString(group.ptr(), name));
    if (!value.is_valid())
      fail<ValueError>("{}: a parameter group has no '{}'; was it saved by another kind of optimiser?", optimizer,
                       name);
    read_option(optimizer, name, value, field);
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
  for (const nb::handle object : params_of(group)) {
    const Tensor& parameter = parameter_in(object);
    optim::validate_state(parameter, tensors_kept(state, object), optim::state_names(options, parameter));
  }
}

/// Gives the state after the step. `kept` is the state before it, with tensors for all its entries.
nb::dict step_lbfgs(const nb::dict& group, const nb::dict& kept, const nb::callable& evaluate) {
  std::vector<Tensor> parameters;
  for (const nb::handle object : params_of(group)) parameters.push_back(parameter_in(object));
  TensorDict state;
  for (const auto [name, value] : kept) state.set(nb::cast<std::string>(name), nb::cast<Tensor>(value));
  optim::take_lbfgs_step(parameters, state, options_of<optim::LBFGSOptions>("LBFGS", group),
                         [&] { return nb::cast<double>(call_python(evaluate, nb::tuple())); });
  nb::dict after;
  for (const auto& [name, tensor] : state) after[name.c_str()] = to_python(tensor);
  return after;
}

std::vector<Scalar> arguments_in(std::string_view kind, nb::handle scheduler) {
  std::vector<Scalar> arguments;
  for (const char* name : optim::arguments_of(kind))
    arguments.emplace_back(number_in(kind, name, scheduler.attr(name)));
  return arguments;
}

/// Where a function takes a scheduler, its attributes are the arguments.
void bind_schedules(nb::module_& module) {
  module.def("lambda_lr", [](Number base_lr, Number factor) { return optim::lambda_lr({.base_lr = base_lr}, factor); });
  module.def("standard_lr", [](std::string_view kind, nb::handle scheduler, Dim epoch, Number lr, Number base_lr,
                               bool is_initial) {
    return optim::standard_kinds().at(kind).next_rate({epoch, lr, base_lr}, is_initial, arguments_in(kind, scheduler));
  });
  module.def("closed_form_lr", [](std::string_view kind, nb::handle scheduler, Number epoch, Number base_lr) {
    return optim::standard_kinds().at(kind).closed_form(epoch, base_lr, arguments_in(kind, scheduler));
  });
  module.def("multi_step_lr",
             [](Number lr, Number gamma, Dim count) { return optim::multi_step_lr(lr, gamma, count); });
  module.def("annealed", [](std::string_view strategy, Number from, Number to, Number fraction) {
    return optim::annealed(strategy, from, to, fraction);
  });
  module.def("place_in_restarts", [](Number epoch, Number first, Number growth) {
    const optim::Period period = optim::place_in_restarts(epoch, first, growth);
    return std::pair(period.elapsed, period.length);
  });
  module.def("place_in_cycles", [](Number epoch, Number size, Number rising) {
    const optim::Cycle cycle = optim::place_in_cycles(epoch, size, rising);
    return std::pair(cycle.number, cycle.height);
  });
  module.def("cycle_scale",
             [](std::string_view mode, Number gamma, Number x) { return optim::cycle_scale(mode, gamma, x); });
  module.def("one_cycle_ends", [](Number steps, Number pct_start, bool three_phase) {
    return optim::one_cycle_ends(steps, pct_start, three_phase);
  });
  module.def("one_cycle_value",
             [](Number step, const std::vector<double>& ends, std::string_view strategy, Number start, Number peak,
                Number last) { return optim::one_cycle_value(step, ends, strategy, start, peak, last); });
  module.def("swa_lr", [](Dim step, Number lr, Number target, Number epochs, std::string_view strategy) {
    return optim::swa_lr(step, lr, target, epochs, strategy);
  });
  module.def("watch_plateau", [](nb::handle scheduler, Number metric, bool maximizes, bool is_relative) {
    std::vector<Scalar> plateau = arguments_in("ReduceLROnPlateau", scheduler);
    const bool reduces = optim::watch_plateau(plateau, metric, maximizes, is_relative);
    return std::tuple(reduces, plateau[optim::kBest].to<double>(), plateau[optim::kBadEpochs].to<std::int64_t>(),
                      plateau[optim::kCooldownLeft].to<std::int64_t>());
  });
  module.def("reduced_lr", [](Number lr, Number factor, Number least, Number eps) {
    return optim::reduced_lr(lr, factor, least, eps);
  });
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
  bind_rule<optim::AdagradOptions>(module, "step_adagrad", "check_adagrad");
  bind_rule<optim::AdadeltaOptions>(module, "step_adadelta", "check_adadelta");
  bind_rule<optim::AdamaxOptions>(module, "step_adamax", "check_adamax");
  bind_rule<optim::NAdamOptions>(module, "step_nadam", "check_nadam");
  bind_rule<optim::RAdamOptions>(module, "step_radam", "check_radam");
  bind_rule<optim::ASGDOptions>(module, "step_asgd", "check_asgd");
  bind_rule<optim::RpropOptions>(module, "step_rprop", "check_rprop");
  bind_rule<optim::AdafactorOptions>(module, "step_adafactor", "check_adafactor");
  bind_rule<optim::MuonOptions>(module, "step_muon", "check_muon");
  module.def("step_lbfgs", &step_lbfgs);
  module.def("check_lbfgs", &check_group<optim::LBFGSOptions>);
  bind_schedules(module);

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
  module.def("update_mean", &optim::swa_utils::update_mean, long_work);
  module.def("update_ema", &optim::swa_utils::update_ema, long_work);
  module.def("adopt_state", &optim::adopt_state, long_work);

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
