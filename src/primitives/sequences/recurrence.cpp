#include "primitives/sequences/recurrence.hpp"

#include <plait/nn/linear.hpp>

#include "primitives/kernels/call.hpp"
#include "primitives/sequences/twins.hpp"

namespace plait::recurrent {
namespace {

using nn::functional::linear;
using Outputs = std::array<Tensor, 3>;

struct State {
  Tensor h, c;
};

/// One step, given the input's part of the gates.
State advance(const Unrolling& p, const Inputs& x, In entering, const State& before) {
  const Tensor recalled = linear(before.h, x[kWeightHh], x[kBiasHh]);
  if (p.cell == Cell::tanh) return {tanh(entering + recalled), {}};
  if (p.cell == Cell::relu) return {relu(entering + recalled), {}};
  const std::vector<Tensor> own = entering.split(p.units, 1), old = recalled.split(p.units, 1);
  const auto opened = [&](int gate) { return sigmoid(own[gate] + old[gate]); };
  if (p.cell == Cell::gru) {
    const Tensor fresh = tanh(own[2] + opened(0) * old[2]);
    return {fresh + opened(1) * (before.h - fresh), {}};
  }
  const Tensor c = opened(1) * before.c + opened(0) * tanh(own[2] + old[2]);
  const Tensor h = opened(3) * tanh(c);
  return {p.is_projected() ? linear(h, x[kWeightHr]) : h, c};
}

/// The twin, with the derivatives of its parts.
Outputs unrolled(const Unrolling& p, const Inputs& x) {
  const bool has_c = p.cell == Cell::lstm;
  const auto or_zeros = [&](In given, int64_t size) {
    return given.defined() ? given : x[kX].new_zeros({p.batch(), size});
  };
  State state{or_zeros(x[kH], p.width), has_c ? or_zeros(x[kC], p.units) : Tensor()};
  const Tensor entering = linear(x[kX], x[kWeightIh], x[kBiasIh]);
  std::vector<Tensor> outputs(p.steps());
  for (int64_t i = 0; i < p.steps(); ++i) {
    const int64_t t = p.is_reverse ? p.steps() - 1 - i : i;
    const int64_t active = p.starts[t + 1] - p.starts[t], idle = p.batch() - active;
    const auto of_active = [&](In all) { return idle == 0 || !all.defined() ? all : all.narrow(0, 0, active); };
    const auto joined = [&](In part, In all) {
      return idle == 0 || !all.defined() ? part : cat({part, all.narrow(0, active, idle)});
    };
    const State after =
        advance(p, x, entering.narrow(0, p.starts[t], active), {of_active(state.h), of_active(state.c)});
    outputs[t] = after.h;
    state = {joined(after.h, state.h), joined(after.c, state.c)};
  }
  return {cat(outputs), state.h, state.c};
}

kernels::Work work_of(const Unrolling& p) {
  const double multiplications = static_cast<double>(p.rows()) * static_cast<double>(p.gates() * p.width);
  return {multiplications / kernels::kMultiplicationsPerElement, "recurrence"};
}

/// Those that are `wanted` of the gradients of the inputs.
struct RecurrenceGradient {
  /// The gates and the memos.
  using Trace = std::array<Tensor, 2>;

  const Unrolling& p;
  std::span<const bool> wanted;

  std::optional<Inputs> kernel(const Inputs& x, const Trace& trace, const Outputs& given) const {
    if (!trace[0].defined()) return {};
    const DType dtype = x[kX].dtype();
    const bool is_gru = p.cell == Cell::gru;
    const auto found = wrap_found(
        kernels::ask(ir::RecurrenceGradient{p},
                     {&array_of(trace[0]), &array_of(trace[1]), &array_of(x[kWeightHh]), array_or_null(x[kWeightHr]),
                      &array_of(given[0]), &array_of(given[1]), array_or_null(given[2])})
            .results<4>({{{{p.rows(), p.gates()}, dtype},
                          {{p.batch(), p.width}, dtype},
                          {{p.batch(), p.units}, dtype},
                          {{p.rows(), is_gru ? p.gates() : p.width}, dtype}}},
                        work_of(p)));
    if (!found) return {};
    const auto& [entering, h, c, extra] = *found;
    In recalled = is_gru ? extra : entering;
    Inputs results{Tensor(), h, c};
    if (wanted[kX]) results[kX] = mm(entering, x[kWeightIh]);
    if (wanted[kWeightIh]) results[kWeightIh] = mm(entering.t(), x[kX]);
    if (wanted[kWeightHh]) results[kWeightHh] = mm(recalled.t(), trace[1].narrow(1, 0, p.width));
    if (wanted[kBiasIh]) results[kBiasIh] = entering.sum(0);
    if (wanted[kBiasHh]) results[kBiasHh] = !is_gru && wanted[kBiasIh] ? results[kBiasIh].clone() : recalled.sum(0);
    if (wanted[kWeightHr]) results[kWeightHr] = mm(extra.t(), trace[1].narrow(1, p.width + p.units, p.units));
    return results;
  }

  Inputs twin(const Inputs& x, const Trace& /*trace*/, const Outputs& given) const {
    const auto in_a_row = [](const Outputs& parts) {
      std::vector<Tensor> flat;
      for_each_tensor(parts, [&](In part) { flat.push_back(part.flatten()); });
      return cat(flat);
    };
    const auto formula = [&](std::span<const Tensor> parts) {
      Inputs inputs;
      std::ranges::copy(parts, inputs.begin());
      return in_a_row(unrolled(p, inputs));
    };
    Inputs results;
    std::ranges::move(gradients_of_whole(x, wanted, in_a_row(given), formula), results.begin());
    return results;
  }
};

/// It gives the Outputs and then, if a kernel ran and `keeps_trace`, the Trace.
struct Recurrence {
  using Results = std::array<Tensor, 5>;

  const Unrolling& p;
  bool keeps_trace;

  auto ask(const Inputs& x) const {
    std::array<const Array*, kInputCount> arrays{};
    std::ranges::transform(x, arrays.begin(), array_or_null);
    return kernels::ask(ir::Recurrence{p, keeps_trace}, arrays);
  }

  std::optional<Results> kernel(const Inputs& x) const {
    const DType dtype = x[kX].dtype();
    return wrap_found(ask(x).results<5>({{{{p.rows(), p.width}, dtype},
                                          {{p.batch(), p.width}, dtype},
                                          {{p.batch(), p.units}, dtype},
                                          {{p.rows(), p.gates()}, dtype},
                                          {{p.rows(), p.memo()}, dtype}}},
                                        work_of(p)));
  }

  Results twin(const Inputs& x) const {
    auto [y, h, c] = unrolled(p, x);
    return {std::move(y), std::move(h), std::move(c)};
  }

  void derive(const Results& y, const Inputs& x) const {
    std::vector<Tensor> saved(x.begin(), x.end());
    saved.insert(saved.end(), y.begin() + 3, y.end());
    const auto gradients = [settings = p,
                            starts = std::vector(p.starts.begin(), p.starts.end())](autograd::Backward& given) {
      Unrolling unrolling = settings;
      unrolling.starts = starts;
      Inputs inputs;
      std::copy_n(given.saved.begin(), kInputCount, inputs.begin());
      Outputs of_outputs;
      std::ranges::copy(given.gradients, of_outputs.begin());
      Inputs found = plait::apply(RecurrenceGradient{unrolling, given.wanted}, inputs,
                                  std::array{given.saved[kInputCount], given.saved[kInputCount + 1]}, of_outputs);
      return std::vector(std::move_iterator(found.begin()), std::move_iterator(found.end()));
    };
    record_many("recurrence", {y.data(), y[2].defined() ? 3U : 2U}, x, saved, gradients);
  }
};

}  // namespace
}  // namespace plait::recurrent

namespace plait {

std::array<Tensor, 3> recurrence(const Unrolling& unrolling, const recurrent::Inputs& inputs) {
  const recurrent::Recurrence primitive{unrolling, is_recorded(inputs)};
  // Where the twin must run, its own history saves running it again for the derivatives.
  if (is_transformed(inputs) || !primitive.ask(inputs)) return recurrent::unrolled(unrolling, inputs);
  auto results = plait::apply(primitive, inputs);
  return {std::move(results[0]), std::move(results[1]), std::move(results[2])};
}

}  // namespace plait
