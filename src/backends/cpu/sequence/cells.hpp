#pragma once

// The elementwise part of a step, for `count` units of one row. Each pointer is to the first of those units, and the
// gates lie `units` apart.

#include <algorithm>

#include <hwy/highway.h>

#include "backends/cpu/simd/kernels.hpp"
#include "backends/cpu/simd/loops-inl.hpp"

namespace plait::cpu {

template <class T>
struct Cells {
  int64_t units, count;
  DenseLoop sigmoid = dense_loop(Op::sigmoid, dtype_of<T>, Splat::none);
  DenseLoop tanh = dense_loop(Op::tanh, dtype_of<T>, Splat::none);

  /// Applies `loop` in place to `gates` neighbouring gates.
  void activate(DenseLoop loop, T* first, int64_t gates) const {
    if (count == units) return loop(first, first, nullptr, gates * count);
    for (int64_t gate = 0; gate < gates; ++gate, first += units) loop(first, first, nullptr, count);
  }

  void plain(bool is_relu, T* gate, T* h) const {
    if (is_relu) {
      for (int64_t j = 0; j < count; ++j) gate[j] = gate[j] < 0 ? 0 : gate[j];
    } else {
      activate(tanh, gate, 1);
    }
    std::copy_n(gate, count, h);
  }

  void plain_gradient(bool is_relu, const T* gate, const T* dh, T* d_gate) const {
    if (is_relu) {
      std::transform(gate, gate + count, dh, d_gate, [](T y, T dy) { return y <= 0 ? 0 : dy; });
    } else {
      std::transform(gate, gate + count, dh, d_gate, [](T y, T dy) { return dy * (1 - y * y); });
    }
  }

  /// `recalled` is the state's part of the last gate.
  void gru(T* gates, const T* recalled, const T* before, T* h) const {
    T *const reset = gates, *const update = gates + units, *const fresh = gates + 2 * units;
    activate(sigmoid, reset, 2);
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) fresh[j] += reset[j] * recalled[j];
    activate(tanh, fresh, 1);
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) h[j] = fresh[j] + update[j] * (before[j] - fresh[j]);
  }

  /// Leaves in `dh` the part that goes straight to the state before.
  void gru_gradient(const T* gates, const T* recalled, const T* before, T* dh, T* d_gates, T* d_product) const {
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) {
      const T reset = gates[j], update = gates[units + j], fresh = gates[2 * units + j], given = dh[j];
      const T d_fresh = given * (1 - update) * (1 - fresh * fresh);
      d_gates[j] = d_product[j] = d_fresh * recalled[j] * reset * (1 - reset);
      d_gates[units + j] = d_product[units + j] = given * (before[j] - fresh) * update * (1 - update);
      d_gates[2 * units + j] = d_fresh;
      d_product[2 * units + j] = d_fresh * reset;
      dh[j] = given * update;
    }
  }

  void lstm(T* gates, T* c, T* c_before, T* h) const {
    T *const input = gates, *const forget = gates + units, *const fresh = gates + 2 * units;
    T* const output = gates + 3 * units;
    activate(sigmoid, input, 2);
    activate(tanh, fresh, 1);
    activate(sigmoid, output, 1);
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) {
      c_before[j] = c[j];
      c[j] = forget[j] * c[j] + input[j] * fresh[j];
    }
    tanh(h, c, nullptr, count);
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) h[j] *= output[j];
  }

  /// Takes `dc` back by a step.
  void lstm_gradient(const T* gates, const T* c_before, const T* dh, T* dc, T* d_gates) const {
    T* const squashed = d_gates;
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) squashed[j] = gates[units + j] * c_before[j] + gates[j] * gates[2 * units + j];
    activate(tanh, squashed, 1);
    PLAIT_INDEPENDENT
    for (int64_t j = 0; j < count; ++j) {
      const T input = gates[j], forget = gates[units + j], fresh = gates[2 * units + j], output = gates[3 * units + j];
      const T shown = squashed[j], given = dh[j], total = dc[j] + given * output * (1 - shown * shown);
      d_gates[j] = total * fresh * input * (1 - input);
      d_gates[units + j] = total * c_before[j] * forget * (1 - forget);
      d_gates[2 * units + j] = total * input * (1 - fresh * fresh);
      d_gates[3 * units + j] = given * shown * output * (1 - output);
      dc[j] = total * forget;
    }
  }
};

}  // namespace plait::cpu
