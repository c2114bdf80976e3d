#pragma once

// Recurrent layers. Their parameters have PyTorch's names, shapes and order of gates, and start uniform within
// `1 / sqrt(hidden_size)` of 0. A state that is undefined stands for zeros.

#include <cstdint>
#include <optional>
#include <string>

#include <plait/nn/module.hpp>
#include <plait/nn/packed_sequence.hpp>

namespace plait::nn {

struct RecurrentOptions {
  /// Each layer reads the output of the one before.
  std::int64_t num_layers = 1;
  /// Of an RNN: `"tanh"` or `"relu"`.
  std::string nonlinearity = "tanh";
  bool bias = true;
  /// Takes and gives `[batch, steps, features]`. The states keep their shape.
  bool batch_first = false;
  /// Applied between the layers, in training.
  double dropout = 0;
  /// Each layer also reads the sequences backwards, and the output has both ways side by side.
  bool bidirectional = false;
  /// Of an LSTM: unless 0, the size that `h` is projected down to.
  std::int64_t proj_size = 0;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// The hidden state and the cell state of an LSTM.
struct PLAIT_API LSTMState {
  Tensor h;
  Tensor c;
};

/// What a recurrent layer returns, as in `auto [output, state] = lstm(x)`.
template <class Sequence, class State>
struct Recurred {
  /// The last layer's `h` at each step.
  Sequence output;
  /// After the last step of each sequence.
  State state;
};

/// What RNN, GRU and LSTM share. An input is `[steps, batch, features]`, `[steps, features]` or packed. A state is
/// `[layers * directions, batch, size]`, and lacks the batch if the input does.
class PLAIT_API RNNBase : public Module {
 public:
  /// The parameter of a name such as `"weight_hh_l0_reverse"`. Throws ValueError if there is none.
  [[nodiscard]] Tensor& parameter(const std::string& name) const;
  [[nodiscard]] std::string extra_repr() const override;

 protected:
  using Packed = utils::rnn::PackedSequence;

  RNNBase(std::string mode, std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options);
  /// `input` has no batch sizes unless it is packed.
  [[nodiscard]] Recurred<Packed, LSTMState> run(const Packed& input, const LSTMState& state) const;

 private:
  std::string mode_;
  std::int64_t input_size_, hidden_size_;
  RecurrentOptions options_;
};

/// A recurrent layer whose state is a Tensor or an LSTMState.
template <class State>
class PLAIT_API Recurrent : public RNNBase {
 public:
  /// Takes each sequence through the layers, starting from `state`.
  [[nodiscard]] Recurred<Tensor, State> forward(const Tensor& input, const State& state = {}) const;
  [[nodiscard]] Recurred<Packed, State> forward(const Packed& input, const State& state = {}) const;
  Recurred<Tensor, State> operator()(const Tensor& input, const State& state = {}) const {
    return forward(input, state);
  }
  Recurred<Packed, State> operator()(const Packed& input, const State& state = {}) const {
    return forward(input, state);
  }

 protected:
  using RNNBase::RNNBase;
};

/// Elman's network: `h = tanh(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, or the same with `relu`.
struct PLAIT_API RNN : Recurrent<Tensor> {
  PLAIT_HANDLE(RNN);
  RNN(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
};

/// Gated recurrent units, whose gates are the reset, the update and the new state.
struct PLAIT_API GRU : Recurrent<Tensor> {
  PLAIT_HANDLE(GRU);
  GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
};

/// Long short-term memory, whose gates are the input, the forgetting, the new cell state and the output.
struct PLAIT_API LSTM : Recurrent<LSTMState> {
  PLAIT_HANDLE(LSTM);
  LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {});
};

struct CellOptions {
  bool bias = true;
  /// Of an RNNCell: `"tanh"` or `"relu"`.
  std::string nonlinearity = "tanh";
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// One step of a recurrent layer, whose state is a Tensor or an LSTMState.
template <class State>
class PLAIT_API RecurrentCell : public Module {
 public:
  /// The next state, for an input of `[batch, features]` or `[features]`.
  [[nodiscard]] State forward(const Tensor& input, const State& state = {}) const;
  State operator()(const Tensor& input, const State& state = {}) const { return forward(input, state); }
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight_ih;
  Tensor& weight_hh;
  Tensor& bias_ih;
  Tensor& bias_hh;

 protected:
  RecurrentCell(const std::string& mode, std::int64_t input_size, std::int64_t hidden_size, const CellOptions& options);

 private:
  RecurrentCell(std::string mode, const std::vector<std::pair<std::string, Tensor>>& drawn);

  std::string mode_;
};

/// One step of an RNN.
struct PLAIT_API RNNCell : RecurrentCell<Tensor> {
  PLAIT_HANDLE(RNNCell);
  RNNCell(std::int64_t input_size, std::int64_t hidden_size, const CellOptions& options = {});
};

/// One step of a GRU.
struct PLAIT_API GRUCell : RecurrentCell<Tensor> {
  PLAIT_HANDLE(GRUCell);
  GRUCell(std::int64_t input_size, std::int64_t hidden_size, const CellOptions& options = {});
};

/// One step of an LSTM.
struct PLAIT_API LSTMCell : RecurrentCell<LSTMState> {
  PLAIT_HANDLE(LSTMCell);
  LSTMCell(std::int64_t input_size, std::int64_t hidden_size, const CellOptions& options = {});
};

}  // namespace plait::nn
