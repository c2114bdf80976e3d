#include "backends/cpu/interpreter/evaluator.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/interpreter/cursor.hpp"

namespace plait::cpu {
namespace {

using Kind = Instruction::Kind;
using Role = Port::Role;

void write_positions(int64_t* out, int64_t first, Pitch pitch, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t c = 0; c < columns; ++c) *out++ = first + r * pitch.row + c * pitch.column;
}

}  // namespace

Evaluator::Evaluator(const Plan& plan, std::byte* scratch) : plan_(plan) {
  for (std::size_t v = 0; v < plan.values.size(); ++v) {
    const Value& value = plan.values[v];
    // Nothing writes to a uniform value.
    addresses_[v] = value.buffer >= 0 ? static_cast<void*>(scratch + value.buffer * plan.buffer_bytes)
                                      : const_cast<Constant*>(&value.element);
  }
  for (const Port& port : plan.ports)
    if (!port.dense) strided_.push_back({&port, static_cast<std::byte*>(addresses_[port.value]), 0, 0, 0, 0, 0, false});
  if (strided_.empty()) return;
  std::copy(plan.program.shape.begin(), plan.program.shape.end(), shape_);
  narrow(0, shape().back());
}

void Evaluator::narrow(int64_t first, int64_t width) {
  const std::size_t rank = shape().size();
  shape_[rank - 1] = width;
  for (Strided& state : strided_) {
    const Role role = state.port->role;
    const Shape& strides = state.port->access->strides;
    state.shift = first * strides.back();
    state.run = role == Role::load || role == Role::store ? dense_run(shape(), strides) : 0;
    state.period = 1;
    for (std::size_t d = 0; d < rank; ++d)
      if (strides[d] != 0 || state.period > 1) state.period *= shape_[d];
    state.held = 0;
  }
}

void Evaluator::run(int64_t start, int64_t count) {
  for (const Port& port : plan_.ports)
    if (port.dense) addresses_[port.value] = port.first + start * port.element_size;
  if (strided_.empty()) return execute(count);
  const auto [gathers, scatters] = locate(start, count);
  if (gathers) transfer(start, count, false);
  execute(count);
  if (scatters) transfer(start, count, true);
}

std::pair<bool, bool> Evaluator::locate(int64_t start, int64_t count) {
  const Cursor cursor(shape(), start);
  bool gathers = false;
  bool scatters = false;
  for (Strided& state : strided_) {
    const Port& port = *state.port;
    const bool in_place = count <= state.run && start % state.run + count <= state.run;
    addresses_[port.value] =
        in_place ? port.first + (state.shift + cursor.offset(port.access->strides)) * port.element_size : state.buffer;
    state.moves = !in_place;
    if (in_place) continue;
    if (port.role == Role::store) {
      scatters = true;
      continue;
    }
    const int64_t from = start < state.period ? start : start % state.period;
    state.moves = from != state.held_from || count > state.held;
    if (!state.moves) continue;
    state.held_from = from;
    state.held = count;
    gathers = true;
  }
  return {gathers, scatters};
}

void Evaluator::transfer(int64_t start, int64_t count, bool stores) {
  Cursor cursor(shape(), start);
  cursor.walk(count, [&](int64_t done, int64_t rows, int64_t columns) {
    for (const Strided& state : strided_) {
      const Port& port = *state.port;
      if (!state.moves || (port.role == Role::store) != stores) continue;
      const Access& access = *port.access;
      const int64_t offset = state.shift + cursor.offset(access.strides);
      const Pitch pitch = cursor.pitch(access.strides);
      std::byte* tile = state.buffer + done * port.element_size;
      if (port.role == Role::position) {
        write_positions(reinterpret_cast<int64_t*>(tile), access.offset + offset, pitch, rows, columns);
      } else if (stores) {
        plan_.loops.copy[access.dtype](port.first + offset * port.element_size, pitch, tile, {columns, 1}, rows,
                                       columns);
      } else {
        plan_.loops.copy[access.dtype](tile, {columns, 1}, port.first + offset * port.element_size, pitch, rows,
                                       columns);
      }
    }
  });
}

void Evaluator::execute(int64_t count) {
  for (const Instruction& step : plan_.code) {
    void* out = addresses_[step.out];
    const void* a = addresses_[step.operands[0]];
    const void* b = addresses_[step.operands[1]];
    switch (step.kind) {
      case Kind::map: step.map(out, a, b, count); break;
      case Kind::select: step.select(out, a, b, addresses_[step.operands[2]], count); break;
      case Kind::copy: std::memmove(out, a, count * element_size(plan_.values[step.out].dtype)); break;
      case Kind::fill: step.copy(out, {0, 1}, a, {0, 0}, 1, count); break;
      case Kind::chain:
        if (count < kShortestChain) {
          execute_short_chain(step, count);
        } else {
          step.chain(out, a, {&plan_.links[step.first_link], step.link_count}, addresses_, count);
        }
        break;
      case Kind::skip: break;
    }
  }
}

void Evaluator::execute_short_chain(const Instruction& chain, int64_t count) {
  constexpr Table<LinkOp, 6, Op> kOpOf{{Op::add, Op::sub, Op::sub, Op::mul, Op::div, Op::div}};
  const DType dtype = plan_.values[chain.out].dtype;
  // The chain's output may lie on an operand of a later link.
  Constant between[kShortestChain];
  const void* running = addresses_[chain.operands[0]];
  for (int i = 0; i < chain.link_count; ++i) {
    const Link link = plan_.links[chain.first_link + i];
    const auto& loops = plan_.loops.map[kOpOf[link.op]][dtype];
    void* out = i + 1 < chain.link_count ? between : addresses_[chain.out];
    if (link.op == LinkOp::sub_from || link.op == LinkOp::div_into) {
      loops[link.splat ? Splat::first : Splat::none](out, addresses_[link.operand], running, count);
    } else {
      loops[link.splat ? Splat::second : Splat::none](out, running, addresses_[link.operand], count);
    }
    running = out;
  }
}

}  // namespace plait::cpu
