#include "optim/step.hpp"

#include <algorithm>

#include "primitives/storage/write.hpp"
#include "primitives/support/handles.hpp"

namespace plait::optim {
namespace {

constexpr const char* kStep = "step";

Shape shape_of_moment(In parameter, const Entry& moment) {
  Shape shape = parameter.shape();
  if (moment.shared_dim != 0) shape[shape.size() + moment.shared_dim] = 1;
  return shape;
}

Kept read_state(In parameter, const TensorDict& state, const StateNames& names) {
  const auto has = [&](const Entry& entry) { return state.contains(entry.name); };
  if (!(names.counts_steps && has({kStep})) && std::none_of(names.moments.begin(), names.moments.end(), has)) return {};
  const auto entry = [&](const char* name) {
    if (!has({name}))
      fail<ValueError>("{}: the state of a parameter of shape {} has no tensor '{}', which these options need",
                       names.optimizer, parameter.shape(), name);
    return state.at(name);
  };

  Kept kept{.steps = 1};
  for (const Entry& wanted : names.moments) {
    const Tensor& moment = kept.moments.emplace_back(entry(wanted.name));
    if (moment.shape() != shape_of_moment(parameter, wanted))
      fail<ShapeError>("{}: a parameter has shape {} and its '{}' {}", names.optimizer, parameter.shape(), wanted.name,
                       moment.shape());
    if (!moment.is_floating_point())
      fail<TypeError>("{}: '{}' must be floating, not {}", names.optimizer, wanted.name, moment.dtype());
  }
  for (const Entry& wanted : names.numbers) {
    const Tensor number = entry(wanted.name);
    if (number.numel() != 1)
      fail<ShapeError>("{}: '{}' must be one number, not {}", names.optimizer, wanted.name, number.summary());
    kept.numbers.push_back(number.item<double>());
  }
  if (!names.counts_steps) return kept;
  kept.counter = entry(kStep);
  const double steps = kept.counter.numel() == 1 ? kept.counter.item<double>() : kNaN;
  if (!(steps >= 0 && steps < 0x1p62) || steps != std::floor(steps))
    fail<ValueError>("{}: 'step' must be one whole number of at least 0, not {}", names.optimizer,
                     to_string(kept.counter));
  kept.steps = static_cast<int64_t>(steps);
  return kept;
}

bool is_on_host_as(In number, DType dtype) {
  return number.defined() && number.dtype() == dtype && number.device().is_cpu();
}

}  // namespace

void validate_state(In parameter, const TensorDict& state, const StateNames& names) {
  read_state(parameter, state, names);
}

ParameterStep::ParameterStep(In parameter, TensorDict& state, StateNames names)
    : parameter_(parameter),
      state_(state),
      names_(std::move(names)),
      working_(working_type(parameter.dtype())),
      gradient_(parameter.grad()) {
  const char* const name = names_.optimizer;
  const Device device = parameter.device();
  check_floating(name, working_);
  check_distinct_elements(name, parameter);
  if (gradient_.shape() != parameter.shape())
    fail<ShapeError>("{}: a parameter has shape {} and its gradient {}; call zero_grad() after changing its data", name,
                     parameter.shape(), gradient_.shape());
  check_no_tangent(name, parameter);
  check_no_tangent(name, gradient_);
  if (gradient_.device() != device) gradient_ = gradient_.detach().to(device, working_);

  kept_ = read_state(parameter, state, names_);
  if (kept_.moments.size() < names_.moments.size()) {
    has_new_moments_ = true;
    for (const Entry& moment : names_.moments)
      kept_.moments.push_back(full(shape_of_moment(parameter, moment), moment.start, {working_, device}));
    for (const Entry& number : names_.numbers) kept_.numbers.push_back(number.start);
  }
  for (Tensor& moment : kept_.moments) {
    if (moment.device() != device || moment.dtype() != working_) {
      moment = moment.detach().to(device, working_);
      has_new_moments_ = true;
    }
    check_distinct_elements(name, moment);
  }
}

void ParameterStep::apply(double shrink, In change, std::initializer_list<Tensor> moments) {
  std::ranges::copy(moments, kept_.moments.begin());
  for (In moment : moments) eval(moment);
  has_new_moments_ = true;
  write(change, false, [&](std::span<Value> p, Value amount) { p[0] = p[0] * shrink - amount; });
}

void ParameterStep::write(In source, bool writes_moments, const fusion::Rule& rule) {
  detail::InlineVector<const Array*, fusion::kMostTargets> targets{&array_of(parameter_)};
  if (writes_moments)
    for (In moment : kept_.moments) targets.push_back(&array_of(moment));

  const auto holds_number = [&](const Entry& entry) { return is_on_host_as(state_.at(entry.name), float64); };
  const bool counts_in_place = is_on_host_as(kept_.counter, int64);
  const bool needs_counter = names_.counts_steps && !counts_in_place;
  // Made first and put in place last, so that running out of memory changes neither the parameter nor its state.
  std::optional<TensorDict> next;
  if (has_new_moments_ || needs_counter || !std::all_of(names_.numbers.begin(), names_.numbers.end(), holds_number)) {
    next = state_;
    if (needs_counter) next->set(kStep, full({}, count(), {int64, Device()}));
    for (const Entry& number : names_.numbers) next->set(number.name, zeros({}, {float64, Device()}));
    for (std::size_t i = 0; i < kept_.moments.size(); ++i) next->set(names_.moments[i].name, kept_.moments[i]);
  }
  fusion::update(names_.optimizer, targets, array_of(source), working_, rule);

  if (counts_in_place) kept_.counter.fill_(count());
  if (next) state_ = std::move(*next);
  for (std::size_t i = 0; i < kept_.numbers.size(); ++i) state_.at(names_.numbers[i].name).fill_(kept_.numbers[i]);
}

}  // namespace plait::optim
