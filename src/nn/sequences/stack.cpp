// From the weights, the sequences and the states of a recurrent module to one `recurrence` for each layer and
// direction.

#include <cmath>

#include <plait/nn/activation.hpp>

#include "nn/sequences/shared.hpp"
#include "nn/text.hpp"
#include "primitives/sequences/recurrence.hpp"

namespace plait::nn {
namespace {

using namespace recurrent;

constexpr std::size_t kWeightsEach = RecurrentStack::kNames.size();

Cell cell_of(std::string_view mode) {
  if (mode == "LSTM") return Cell::lstm;
  if (mode == "GRU") return Cell::gru;
  if (mode == "RNN_TANH") return Cell::tanh;
  if (mode == "RNN_RELU") return Cell::relu;
  fail<ValueError>(R"(RNNBase: the mode must be "RNN_TANH", "RNN_RELU", "GRU" or "LSTM", not "{}")", mode);
}

const char* name_of(Cell cell) { return cell == Cell::lstm ? "LSTM" : cell == Cell::gru ? "GRU" : "RNN"; }

/// In the order of `kNames`.
std::array<Shape, kWeightsEach> weight_shapes(const Unrolling& p, int64_t features) {
  return {{{p.gates(), features}, {p.gates(), p.width}, {p.gates()}, {p.gates()}, {p.width, p.units}}};
}

/// The sizes that the first of `weights` imply.
Unrolling sizes_of(std::string_view mode, std::span<const Tensor> weights) {
  const Cell cell = cell_of(mode);
  if (weights.empty() || weights.size() % kWeightsEach != 0) fail<ValueError>("{}: weights are missing", name_of(cell));
  check_rank(name_of(cell), "weight_ih", weights[0], 2);
  check_rank(name_of(cell), "weight_hh", weights[1], 2);
  const int64_t units = weights[1].size(0) / gate_count(cell);
  const bool is_projected = cell == Cell::lstm && weights[4].defined();
  if (is_projected != weights[4].defined() || (is_projected && weights[1].size(1) >= units))
    fail<ShapeError>("{}: only an LSTM has a projection, and that must be to fewer than its units", name_of(cell));
  return {cell, {}, false, units, is_projected ? weights[1].size(1) : units};
}

void check_input(const char* name, In x, In weight_ih) {
  if (x.size(-1) != weight_ih.size(1))
    fail<ShapeError>("{}: an input of shape {} does not have {} features", name, x.shape(), weight_ih.size(1));
}

void check_state(const char* name, const char* what, In state, const Shape& wanted) {
  if (state.defined() && state.shape() != wanted)
    fail<ShapeError>("{}: the state {} must have shape {}, not {}", name, what, wanted, state.shape());
}

/// Half precision is computed in float32, so a state is not rounded from step to step.
class Arithmetic {
 public:
  Arithmetic(const char* name, In x, PrecisionPolicy policy)
      : name_(name), x_(x), convert_(kLower), result_(Autocaster(policy).dtype_for(x)) {
    check_floating(name, x.dtype());
  }

  Tensor operand(In given) const {
    if (!given.defined()) return given;
    check_same_device(name_, x_, given);
    if (convert_.dtype_for(given) != convert_.dtype_for(x_)) check_same_dtype(name_, x_, given);
    return widened(given);
  }
  Tensor result(In y) const { return y.defined() ? y.to(result_) : y; }

  /// `x` and the state are operands already.
  std::array<Tensor, 3> run(const Unrolling& p, In x, In h, In c, std::span<const Tensor> weights) const {
    Inputs inputs{x, h, c};
    const auto shapes = weight_shapes(p, x.size(1));
    for (std::size_t i = 0; i < kWeightsEach; ++i) {
      const bool is_needed = i < 2 || (i == 4 && p.is_projected());
      if (weights[i].defined() ? weights[i].shape() != shapes[i] : is_needed)
        fail<ShapeError>("{}: {} must have shape {}", name_, RecurrentStack::kNames[i], shapes[i]);
      inputs[kWeightIh + i] = operand(weights[i]);
    }
    const NoAutocast no_autocast;
    return recurrence(p, inputs);
  }

 private:
  const char* name_;
  const Tensor& x_;
  Autocaster convert_;
  DType result_;
};

Tensor joined_states(const std::vector<Tensor>& parts, In order, bool has_batch) {
  if (!parts[0].defined()) return {};
  if (!has_batch) return cat(parts);
  return order.defined() ? stack(parts).index_select(1, order) : stack(parts);
}

}  // namespace

void check_layer_count(const char* operation, int64_t count) {
  constexpr int64_t kMostLayers = 1 << 16;
  if (count < 0 || count > kMostLayers)
    fail<ValueError>("{}: the number of layers must be within [0, {}], not {}", operation, kMostLayers, count);
}

std::string rnn_mode(std::string_view nonlinearity) {
  if (nonlinearity != "tanh" && nonlinearity != "relu")
    fail<ValueError>(R"(RNN: the nonlinearity must be "tanh" or "relu", not "{}")", nonlinearity);
  return nonlinearity == "tanh" ? "RNN_TANH" : "RNN_RELU";
}

std::vector<std::pair<std::string, Tensor>> draw_recurrent_weights(std::string_view mode, int64_t input_size,
                                                                   int64_t hidden_size,
                                                                   const RecurrentOptions& options) {
  const Cell cell = cell_of(mode);
  const char* const name = name_of(cell);
  if (input_size < 1 || hidden_size < 1 || options.num_layers < 1)
    fail<ValueError>("{}: input_size, hidden_size and num_layers must be positive, not {}, {} and {}", name, input_size,
                     hidden_size, options.num_layers);
  check_layer_count(name, options.num_layers);
  check_shape(name, {gate_count(cell), hidden_size});
  check_probability(name, "dropout", options.dropout);
  if (options.proj_size != 0 && cell != Cell::lstm) fail<ValueError>("{}: only an LSTM has a proj_size", name);
  if (options.proj_size < 0 || options.proj_size >= hidden_size)
    fail<ValueError>("{}: proj_size must be within [0, {}), not {}", name, hidden_size, options.proj_size);
  const Unrolling p{cell, {}, false, hidden_size, options.proj_size > 0 ? options.proj_size : hidden_size};
  const int64_t directions = options.bidirectional ? 2 : 1;
  const std::array is_wanted{true, true, options.bias, options.bias, p.is_projected()};
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  std::vector<std::pair<std::string, Tensor>> weights;
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    const auto shapes = weight_shapes(p, layer == 0 ? input_size : directions * p.width);
    for (int64_t direction = 0; direction < directions; ++direction) {
      for (std::size_t i = 0; i < kWeightsEach; ++i) {
        weights.emplace_back(
            text("{}_l{}{}", RecurrentStack::kNames[i], layer, direction == 1 ? "_reverse" : ""),
            is_wanted[i] ? empty(shapes[i], {options.dtype, options.device}).uniform_(-bound, bound) : Tensor());
      }
    }
  }
  return weights;
}

Recurred<Tensor, LSTMState> run_stack(const RecurrentStack& stack, const utils::rnn::PackedSequence& input,
                                      const LSTMState& state) {
  Unrolling p = sizes_of(stack.mode, stack.weights);
  const char* const name = name_of(p.cell);
  const bool is_packed = input.batch_sizes.defined();
  const bool is_padded = !is_packed && input.data.ndim() == 3, has_batch = is_packed || is_padded;
  if (!is_padded && input.data.ndim() != 2)
    fail<DimensionError>("{}: the input must have {} dimensions, not shape {}", name, is_packed ? "2" : "2 or 3",
                         input.data.shape());
  check_input(name, input.data, stack.weights[0]);
  const Tensor by_step = is_padded && stack.batch_first ? input.data.transpose(0, 1) : input.data;
  constexpr int64_t kMostSteps = 1 << 26;
  if (!is_packed && by_step.size(0) > kMostSteps)
    fail<ValueError>("{}: {} steps are more than the limit of {}", name, by_step.size(0), kMostSteps);
  std::vector<int64_t> starts = is_packed ? starts_of_steps(name, input) : std::vector<int64_t>(by_step.size(0) + 1);
  if (starts.size() == 1) fail<ShapeError>("{}: an input of shape {} has no steps", name, input.data.shape());
  for (int64_t t = 0, batch = is_padded ? by_step.size(1) : 1; !is_packed && t < std::ssize(starts); ++t)
    starts[t] = t * batch;
  p.starts = starts;

  // PyTorch's CPU mixes a GRU's result with the state before it, whose dtype it so keeps.
  const Arithmetic arithmetic(name, input.data, p.cell == Cell::gru ? kLowerOnGpu : kLower);
  const int64_t directions = stack.bidirectional ? 2 : 1, count = std::ssize(stack.weights) / int64_t{kWeightsEach};
  const auto first_states = [&](const char* what, In given, int64_t size) {
    check_state(name, what, given, has_batch ? Shape{count, p.batch(), size} : Shape{count, size});
    if (!given.defined()) return std::vector<Tensor>(count);
    const Tensor all = arithmetic.operand(has_batch ? given : given.unsqueeze(1));
    return (input.sorted_indices.defined() ? all.index_select(1, input.sorted_indices) : all).unbind();
  };
  std::vector<Tensor> h = first_states("h", state.h, p.width), c = first_states("c", state.c, p.units);
  Tensor x = arithmetic.operand(is_padded ? by_step.flatten(0, 1) : by_step);
  for (int64_t first = 0; first + directions <= count; first += directions) {
    if (first > 0 && stack.dropout != 0) x = functional::dropout(x, stack.dropout);
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      p.is_reverse = i > first;
      const auto [y, last_h, last_c] = arithmetic.run(p, x, h[i], c[i], stack.weights.subspan(i * kWeightsEach));
      outputs.push_back(y);
      h[i] = last_h;
      c[i] = last_c;
    }
    x = directions == 1 ? outputs[0] : cat(outputs, 1);
  }
  x = arithmetic.result(x);
  if (is_padded) x = x.unflatten(0, {p.steps(), p.batch()});
  if (is_padded) x = standalone(stack.batch_first ? x.transpose(0, 1) : x);
  return {x,
          {arithmetic.result(joined_states(h, input.unsorted_indices, has_batch)),
           arithmetic.result(joined_states(c, input.unsorted_indices, has_batch))}};
}

LSTMState run_cell(std::string_view mode, std::span<const Tensor> weights, In input, const LSTMState& state) {
  Unrolling p = sizes_of(mode, weights);
  const char* const name = p.cell == Cell::lstm ? "LSTMCell" : p.cell == Cell::gru ? "GRUCell" : "RNNCell";
  const bool has_batch = input.ndim() == 2;
  if (!has_batch && input.ndim() != 1)
    fail<DimensionError>("{}: the input must have 1 or 2 dimensions, not shape {}", name, input.shape());
  check_input(name, input, weights[0]);
  check_state(name, "h", state.h, ending_in(input.shape(), {p.width}));
  check_state(name, "c", state.c, ending_in(input.shape(), {p.units}));
  const std::array<int64_t, 2> starts{0, has_batch ? input.size(0) : 1};
  p.starts = starts;

  const Arithmetic arithmetic(name, input, gate_count(p.cell) > 1 ? kLowerOnGpu : kLower);
  const auto in = [&](In x) { return arithmetic.operand(has_batch || !x.defined() ? x : x.unsqueeze(0)); };
  const auto out = [&](In y) { return arithmetic.result(has_batch || !y.defined() ? y : standalone(y.squeeze(0))); };
  const auto results = arithmetic.run(p, in(input), in(state.h), in(state.c), weights);
  return {out(results[0]), out(results[2])};
}

}  // namespace plait::nn
