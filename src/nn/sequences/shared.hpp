#pragma once

// What the Python classes for sequences share with the C++ ones, beyond the public interface.

#include <span>
#include <string_view>

#include <plait/nn/recurrent.hpp>

namespace plait::nn {

/// Throws ValueError unless a stack may have `count` layers.
void check_layer_count(const char* operation, std::int64_t count);

/// The first row of each step of `packed`, and then the count of its rows. Throws unless its parts fit together.
std::vector<std::int64_t> starts_of_steps(const char* operation, const utils::rnn::PackedSequence& packed);

/// The settings and the tensors of an RNN, a GRU or an LSTM.
struct RecurrentStack {
  /// The tensors of one layer in one direction, of which the last three may be undefined.
  static constexpr std::array kNames{"weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"};

  /// `"RNN_TANH"`, `"RNN_RELU"`, `"GRU"` or `"LSTM"`.
  std::string_view mode;
  /// For each layer and then each direction.
  std::span<const Tensor> weights;
  bool bidirectional;
  bool batch_first;
  /// 0 outside training.
  double dropout;
};

/// The starting tensors of a stack by their names, in its order, with undefined ones for those that it lacks.
std::vector<std::pair<std::string, Tensor>> draw_recurrent_weights(std::string_view mode, std::int64_t input_size,
                                                                   std::int64_t hidden_size,
                                                                   const RecurrentOptions& options);

/// The mode of an RNN. Throws ValueError for an unknown `nonlinearity`.
std::string rnn_mode(std::string_view nonlinearity);

/// `input` has no batch sizes unless it is packed. Only an LSTM has a `c`.
Recurred<Tensor, LSTMState> run_stack(const RecurrentStack& stack, const utils::rnn::PackedSequence& input,
                                      const LSTMState& state);
/// One step of a single layer.
LSTMState run_cell(std::string_view mode, std::span<const Tensor> weights, const Tensor& input, const LSTMState& state);

/// Whether `mask` is `[length, length]` and hides just the later keys.
bool is_causal_mask(const Tensor& mask, std::int64_t length);

}  // namespace plait::nn
