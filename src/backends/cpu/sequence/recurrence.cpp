#include "backends/cpu/cpu.hpp"
#include "backends/cpu/matmul/matmul.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/sequence/cells.hpp"
#include "backends/cpu/sequence/repeated_factor.hpp"

namespace plait::cpu {
namespace {

using ir::Cell;

/// Some neighbouring sequences at one step.
struct Stride {
  int64_t first_sequence, first_row, count;
  /// The threads that may share its units.
  int workers;
};

/// Takes every sequence through the steps.
template <class F>
void for_each_step(const ir::Unrolling& p, std::size_t element_size, bool last_first, const F& step) {
  // Beside the gates, a thread's L2 holds about so much of a weight.
  constexpr double kMostBytesEach = 1 << 19;
  const auto weights = static_cast<double>(p.gates() * p.width);
  int64_t groups = 1;
  if (weights * static_cast<double>(element_size) <= kMostBytesEach)
    groups = std::clamp<int64_t>(p.batch() / 4, 1, workers_for(weights * static_cast<double>(p.rows()), 1 << 18));
  parallel_parts(static_cast<int>(groups), p.batch(), [&](int, int64_t begin, int64_t end) {
    for (int64_t i = 0; i < p.steps(); ++i) {
      const int64_t t = last_first ? p.steps() - 1 - i : i;
      const int64_t count = std::min(end, p.starts[t + 1] - p.starts[t]) - begin;
      // Fewer rows than these take as long, since they wait for the weight.
      const double work = weights * static_cast<double>(std::max<int64_t>(count, 4));
      if (count > 0) step(Stride{begin, p.starts[t] + begin, count, groups > 1 ? 1 : workers_for(work, 1 << 18)});
    }
  });
}

/// Makes result `i` a copy of `given`, or zeros.
template <class T>
PitchedRows<T> state_from(const ir::Operand& given, ir::Launch& launch, std::size_t i) {
  const Shape& shape = launch.results[i].shape;
  T* const state = launch.make<T>(i);
  given ? std::copy_n(given.data<T>(), numel(shape), state) : std::fill_n(state, numel(shape), T(0));
  return {state, shape[1]};
}

template <class T>
void multiply_inputs(const ir::Recurrence& p, T* gates) {
  Access weight = p.weight_ih.access();
  std::swap(weight.strides[0], weight.strides[1]);
  Product product{{}, p.x.size(0), p.unrolling.gates(), p.x.size(1), p.x.access(), weight, gates};
  if (product.n > 1) return matmul_and_add(product, p.bias_ih.data<const T>());
  matmul(product);
  for (int64_t row = 0; p.bias_ih && row < p.x.size(0); ++row) gates[row] += *p.bias_ih.data<T>();
}

template <class T>
void recur(const ir::Recurrence& work, ir::Launch& launch) {
  const ir::Unrolling& p = work.unrolling;
  const int64_t units = p.units, width = p.width;
  const PitchedRows<T> all_y{launch.make<T>(0), width}, all_h = state_from<T>(work.h, launch, 1);
  const PitchedRows<T> all_c = p.cell == Cell::lstm ? state_from<T>(work.c, launch, 2) : PitchedRows<T>{};
  const Scratch<T> scratch(work.keeps_trace ? 0 : p.rows() * p.gates() + p.batch() * p.memo());
  const PitchedRows<T> all_gates{work.keeps_trace ? launch.make<T>(3) : scratch.data(), p.gates()};
  const PitchedRows<T> all_memos{work.keeps_trace ? launch.make<T>(4) : all_gates[p.rows()], p.memo()};
  multiply_inputs(work, all_gates.data);
  const RepeatedFactor<T> weight({work.weight_hh.data<T>(), 1, width}, width, units, gate_count(p.cell), p.rows());
  const RepeatedFactor<T> projection({work.weight_hr.data<T>(), 1, units}, units, width, 1, p.rows());

  for_each_step(p, sizeof(T), p.is_reverse, [&](const Stride& s) {
    const auto y = all_y.from(s.first_row, 0), gates = all_gates.from(s.first_row, 0);
    const auto h = all_h.from(s.first_sequence, 0), c = all_c.from(s.first_sequence, 0);
    const auto before = all_memos.from(work.keeps_trace ? s.first_row : s.first_sequence, 0);
    const auto memos = before.from(0, width), unprojected = p.is_projected() ? memos.from(0, units) : y;
    for (int64_t r = 0; r < s.count; ++r) std::copy_n(h[r], width, before[r]);
    const auto update_state = [&](Interval columns) {
      for (int64_t r = 0; r < s.count; ++r) std::copy_n(y[r] + columns.begin, columns.size(), h[r] + columns.begin);
    };
    weight.share_columns(s.workers, [&](Interval columns) {
      for (int64_t gate = 0; gate < gate_count(p.cell); ++gate) {
        const bool is_apart = p.cell == Cell::gru && gate == 2;
        weight.multiply(gate, columns, s.count, before, is_apart ? memos : gates.from(0, gate * units), !is_apart,
                        work.bias_hh.data<T>());
      }
      const Cells<T> cells{units, columns.size()};
      for (int64_t r = 0, j = columns.begin; r < s.count; ++r) {
        if (p.cell == Cell::lstm) {
          cells.lstm(gates[r] + j, c[r] + j, memos[r] + j, unprojected[r] + j);
        } else if (p.cell == Cell::gru) {
          cells.gru(gates[r] + j, memos[r] + j, before[r] + j, y[r] + j);
        } else {
          cells.plain(p.cell == Cell::relu, gates[r] + j, y[r] + j);
        }
      }
      if (!p.is_projected()) update_state(columns);
    });
    if (!p.is_projected()) return;
    projection.share_columns(s.workers, [&](Interval columns) {
      projection.multiply(0, columns, s.count, unprojected, y, false);
      update_state(columns);
    });
  });
}

template <class T>
void recur_back(const ir::RecurrenceGradient& work, ir::Launch& launch) {
  const ir::Unrolling& p = work.unrolling;
  const int64_t units = p.units, width = p.width;
  const bool is_gru = p.cell == Cell::gru;
  const PitchedRows<T> all_gates{work.gates.data<T>(), p.gates()}, all_memos{work.memos.data<T>(), p.memo()};
  const PitchedRows<T> all_dy{work.y.data<T>(), width}, all_d_gates{launch.make<T>(0), p.gates()};
  const PitchedRows<T> all_dh = state_from<T>(work.h, launch, 1);
  const PitchedRows<T> all_dc = p.cell == Cell::lstm ? state_from<T>(work.c, launch, 2) : PitchedRows<T>{};
  const PitchedRows<T> all_extra =
      is_gru || p.is_projected() ? PitchedRows<T>{launch.make<T>(3), launch.results[3].shape[1]} : PitchedRows<T>{};
  const Scratch<T> scratch(p.is_projected() ? p.batch() * units : 0);
  const PitchedRows<T> all_d_unprojected = p.is_projected() ? PitchedRows<T>{scratch.data(), units} : all_dh;
  const RepeatedFactor<T> weight({work.weight_hh.data<T>(), width, 1}, p.gates(), width, 1, p.rows());
  const RepeatedFactor<T> projection({work.weight_hr.data<T>(), units, 1}, width, units, 1, p.rows());
  const DenseLoop add = dense_loop(Op::add, dtype_of<T>, Splat::none);

  for_each_step(p, sizeof(T), !p.is_reverse, [&](const Stride& s) {
    const auto gates = all_gates.from(s.first_row, 0), d_gates = all_d_gates.from(s.first_row, 0);
    const auto before = all_memos.from(s.first_row, 0), memos = before.from(0, width);
    const auto dy = all_dy.from(s.first_row, 0), extra = all_extra.from(s.first_row, 0);
    const auto dh = all_dh.from(s.first_sequence, 0), dc = all_dc.from(s.first_sequence, 0);
    const auto d_unprojected = all_d_unprojected.from(s.first_sequence, 0);
    for (int64_t r = 0; p.is_projected() && r < s.count; ++r) add(extra[r], dh[r], dy[r], width);
    projection.share_columns(s.workers, [&](Interval columns) {
      if (p.is_projected()) projection.multiply(0, columns, s.count, extra, d_unprojected, false);
      const Cells<T> cells{units, columns.size()};
      for (int64_t r = 0, j = columns.begin; r < s.count; ++r) {
        if (!p.is_projected()) add(dh[r] + j, dh[r] + j, dy[r] + j, columns.size());
        if (p.cell == Cell::lstm) {
          cells.lstm_gradient(gates[r] + j, memos[r] + j, d_unprojected[r] + j, dc[r] + j, d_gates[r] + j);
        } else if (is_gru) {
          cells.gru_gradient(gates[r] + j, memos[r] + j, before[r] + j, dh[r] + j, d_gates[r] + j, extra[r] + j);
        } else {
          cells.plain_gradient(p.cell == Cell::relu, gates[r] + j, dh[r] + j, d_gates[r] + j);
        }
      }
    });
    weight.share_columns(s.workers, [&](Interval columns) {
      weight.multiply(0, columns, s.count, is_gru ? extra : d_gates, dh, is_gru);
    });
  });
}

}  // namespace

ir::Kernel offer_recurrence(const ir::Recurrence& asked) {
  if (asked.x.dtype != float32 && asked.x.dtype != float64) return {};
  const ir::Needs needs{kAsItLies, kRowMajor, kRowMajor, kAsItLies, kRowMajor, kRowMajor, kRowMajor, kRowMajor};
  return make_kernel(asked, needs, [](const ir::Recurrence& p, ir::Launch& launch) {
    (p.x.dtype == float32 ? recur<float> : recur<double>)(p, launch);
  });
}

ir::Kernel offer_recurrence_gradient(const ir::RecurrenceGradient& asked) {
  if (asked.gates.dtype != float32 && asked.gates.dtype != float64) return {};
  ir::Needs needs;
  needs.fill(row_major_as(asked.gates.dtype));
  return make_kernel(asked, needs, [](const ir::RecurrenceGradient& p, ir::Launch& launch) {
    (p.gates.dtype == float32 ? recur_back<float> : recur_back<double>)(p, launch);
  });
}

}  // namespace plait::cpu
