#include "nn/module_state.hpp"
#include "nn/sequences/shared.hpp"
#include "nn/text.hpp"
#include "primitives/common.hpp"

namespace plait::nn {
namespace {

LSTMState as_pair(In h) { return {h, {}}; }
LSTMState as_pair(const LSTMState& state) { return state; }

template <class State>
State from_pair(const LSTMState& state) {
  if constexpr (std::is_same_v<State, Tensor>) {
    return state.h;
  } else {
    return state;
  }
}

/// `mode`, for a cell that has no choice of nonlinearity.
std::string gated_mode(const char* mode, const std::string& nonlinearity) {
  if (nonlinearity != "tanh") fail<ValueError>("{}: only an RNN has a choice of nonlinearity", mode);
  return mode;
}

}  // namespace

RNNBase::RNNBase(std::string mode, int64_t input_size, int64_t hidden_size, const RecurrentOptions& options)
    : mode_(std::move(mode)), input_size_(input_size), hidden_size_(hidden_size), options_(options) {
  for (const auto& [name, weight] : draw_recurrent_weights(mode_, input_size, hidden_size, options))
    register_parameter(name, weight);
}

Tensor& RNNBase::parameter(const std::string& name) const {
  for (detail::Slot& slot : detail::ModuleState::of(*this).slots)
    if (slot.name == name && (slot.is_parameter() || slot.role == detail::Slot::Role::computed)) return slot.tensor;
  fail<ValueError>(R"(parameter: there is none named "{}")", name);
}

Recurred<RNNBase::Packed, LSTMState> RNNBase::run(const Packed& input, const LSTMState& state) const {
  check_parameters();
  // They are the first that were registered.
  std::vector<Tensor> weights(options_.num_layers * (options_.bidirectional ? 2 : 1) * RecurrentStack::kNames.size());
  auto slot = detail::ModuleState::of(*this).slots.begin();
  for (Tensor& weight : weights) weight = (slot++)->tensor;
  const auto [output, last] =
      run_stack({mode_, weights, options_.bidirectional, options_.batch_first, is_training() ? options_.dropout : 0},
                input, state);
  return {{output, input.batch_sizes, input.sorted_indices, input.unsorted_indices}, last};
}

std::string RNNBase::extra_repr() const {
  return text("{}, {}, num_layers={}, bidirectional={}", input_size_, hidden_size_, options_.num_layers,
              options_.bidirectional);
}

template <class State>
Recurred<RNNBase::Packed, State> Recurrent<State>::forward(const Packed& input, const State& state) const {
  const auto [output, last] = run(input, as_pair(state));
  return {output, from_pair<State>(last)};
}

template <class State>
Recurred<Tensor, State> Recurrent<State>::forward(In input, const State& state) const {
  const auto [output, last] = forward(Packed{input, {}}, state);
  return {output.data, last};
}

template class Recurrent<Tensor>;
template class Recurrent<LSTMState>;

RNN::RNN(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options)
    : Recurrent(rnn_mode(options.nonlinearity), input_size, hidden_size, options) {}
GRU::GRU(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options)
    : Recurrent(gated_mode("GRU", options.nonlinearity), input_size, hidden_size, options) {}
LSTM::LSTM(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options)
    : Recurrent(gated_mode("LSTM", options.nonlinearity), input_size, hidden_size, options) {}

template <class State>
RecurrentCell<State>::RecurrentCell(const std::string& mode, int64_t input_size, int64_t hidden_size,
                                    const CellOptions& options)
    : RecurrentCell(mode,
                    draw_recurrent_weights(mode, input_size, hidden_size,
                                           {.bias = options.bias, .dtype = options.dtype, .device = options.device})) {}

template <class State>
RecurrentCell<State>::RecurrentCell(std::string mode, const std::vector<std::pair<std::string, Tensor>>& drawn)
    : weight_ih(register_parameter("weight_ih", drawn[0].second)),
      weight_hh(register_parameter("weight_hh", drawn[1].second)),
      bias_ih(register_parameter("bias_ih", drawn[2].second)),
      bias_hh(register_parameter("bias_hh", drawn[3].second)),
      mode_(std::move(mode)) {}

template <class State>
State RecurrentCell<State>::forward(In input, const State& state) const {
  check_parameters();
  return from_pair<State>(
      run_cell(mode_, std::array{weight_ih, weight_hh, bias_ih, bias_hh, Tensor()}, input, as_pair(state)));
}

template <class State>
std::string RecurrentCell<State>::extra_repr() const {
  return text("{}, {}", weight_ih.size(1), weight_hh.size(1));
}

template class RecurrentCell<Tensor>;
template class RecurrentCell<LSTMState>;

RNNCell::RNNCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : RecurrentCell(rnn_mode(options.nonlinearity), input_size, hidden_size, options) {}
GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : RecurrentCell(gated_mode("GRU", options.nonlinearity), input_size, hidden_size, options) {}
LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options)
    : RecurrentCell(gated_mode("LSTM", options.nonlinearity), input_size, hidden_size, options) {}

}  // namespace plait::nn
