#pragma once

// One recurrent layer in one direction, with PyTorch's cells and order of gates. The sequences are packed: each step
// has a row for every sequence that is long enough, and the longest come first. All operands have one floating dtype.

#include "ir/kernel.hpp"

namespace plait::ir {

enum class Cell : std::uint8_t { tanh, relu, gru, lstm };

constexpr int64_t gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

struct Unrolling {
  Cell cell;
  /// The first row of each step, and then the count of rows.
  std::span<const int64_t> starts;
  bool is_reverse;
  /// The cell's units, and the width of the state `h`, which is less if it is projected.
  int64_t units, width;

  int64_t steps() const { return std::ssize(starts) - 1; }
  int64_t rows() const { return starts.back(); }
  int64_t batch() const { return starts[1]; }
  int64_t gates() const { return gate_count(cell) * units; }
  bool is_projected() const { return width != units; }
  /// What a row leaves for the gradient besides its gates: the `h` before it; then for an LSTM the `c` before it, or
  /// for a GRU the state's part of the last gate; and then, if `h` is projected, what it is projected from.
  int64_t memo() const { return width + (gate_count(cell) > 1 ? units : 0) + (is_projected() ? units : 0); }
};

/// States that are left out are zero. The results are `h` after each row, the last `h`, an LSTM's last `c`, and if it
/// `keeps_trace` the activated gates and the memos.
struct Recurrence {
  Unrolling unrolling;
  bool keeps_trace;
  Operand x = {}, h = {}, c = {}, weight_ih = {}, weight_hh = {}, bias_ih = {}, bias_hh = {}, weight_hr = {};

  static constexpr const char* kName = "recurrence";
  static constexpr std::array kInputs{&Recurrence::x,         &Recurrence::h,         &Recurrence::c,
                                      &Recurrence::weight_ih, &Recurrence::weight_hh, &Recurrence::bias_ih,
                                      &Recurrence::bias_hh,   &Recurrence::weight_hr};
};

/// Takes the gradients `y`, `h` and `c` of those results back through the steps. It gives the gradients of the gates
/// before their activations, of the first `h`, and of an LSTM's first `c`. The fourth result is, for each row, the
/// gradient of a GRU's product with `weight_hh`, or of a projected `h`.
struct RecurrenceGradient {
  Unrolling unrolling;
  Operand gates = {}, memos = {}, weight_hh = {}, weight_hr = {}, y = {}, h = {}, c = {};

  static constexpr const char* kName = "recurrence_gradient";
  static constexpr std::array kInputs{&RecurrenceGradient::gates,     &RecurrenceGradient::memos,
                                      &RecurrenceGradient::weight_hh, &RecurrenceGradient::weight_hr,
                                      &RecurrenceGradient::y,         &RecurrenceGradient::h,
                                      &RecurrenceGradient::c};
};

}  // namespace plait::ir
