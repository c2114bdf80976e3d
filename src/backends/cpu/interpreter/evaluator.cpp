#include "backends/cpu/interpreter/evaluator.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/cpu/interpreter/cursor.hpp"

namespace plait::cpu {
namespace {

using Kind = Instruction::Kind;
using Role = Port::Role;

constexpr auto kNaturals = [] {
  std::array<int64_t, Plan::kShortestTile> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

void write_positions(const Kernels& loops, int64_t* out, int64_t first, Pitch pitch, int64_t rows, int64_t columns) {
  // Shorter rows do not repay a call of the widest loops.
  constexpr int64_t kLongRow = 32;
  for (int64_t r = 0; r < rows; ++r, out += columns) {
    const int64_t start = first + r * pitch.row;
    if (columns >= kLongRow && pitch.column == 0) {
      loops.copy[int64](out, {0, 1}, &start, {0, 0}, 1, columns);
    } else if (columns >= kLongRow && pitch.column == 1) {
      for (int64_t done = 0; done < columns; done += std::ssize(kNaturals)) {
        const int64_t next = start + done;
        loops.map[Op::add][int64][Splat::second](out + done, kNaturals.data(), &next,
                                                 std::min(std::ssize(kNaturals), columns - done));
      }
    } else {
      for (int64_t c = 0; c < columns; ++c) out[c] = start + c * pitch.column;
    }
  }
}

}  // namespace

Evaluator::Evaluator(const Plan& plan, std::byte* scratch)
    : plan_(plan), addresses_(reinterpret_cast<void**>(scratch + plan.buffer_space())) {
  for (std::size_t v = 0; v < plan.values.size(); ++v) {
    const Value& value = plan.values[v];
    // Nothing writes to a uniform value.
    addresses_[v] = value.buffer >= 0 ? static_cast<void*>(scratch + value.buffer * plan.buffer_bytes)
                                      : const_cast<Constant*>(&value.element);
  }
  std::byte* panel = scratch + plan.buffers * plan.buffer_bytes;
  for (const Port& port : plan.ports) {
    if (plan.values[port.value].buffer < 0) continue;
    strided_.push_back({&port, static_cast<std::byte*>(addresses_[port.value]), panel, 0, 0, 0, 0, 0, 0, false});
    if (port.role == Role::panel) panel += Plan::kPanelBytes;
  }
  std::copy(plan.program.shape.begin(), plan.program.shape.end(), shape_);
  if (!strided_.empty()) narrow(0, shape().back());
}

void Evaluator::narrow(int64_t first, int64_t width) {
  const std::size_t rank = shape().size();
  shape_[rank - 1] = width;
  first_column_ = first;
  for (Strided& state : strided_) {
    const Role role = state.port->role;
    const Shape& strides = state.port->access->strides;
    state.shift = first * strides.back();
    state.run = role == Role::load || role == Role::store ? dense_run(shape(), strides) : 0;
    state.period = 1;
    for (std::size_t d = 0; d < rank; ++d)
      if (strides[d] != 0 || state.period > 1) state.period *= shape_[d];
    state.held = 0;
    if (role != Role::panel) continue;
    const int64_t rows = std::min<int64_t>(kCacheLine, Plan::kPanelBytes / width) / state.port->element_size;
    // Any tile has to fit after the start of its first row.
    state.panel_size = rows >= 4 && (rows - 1) * width >= plan_.tile ? rows * width : 0;
  }
}

void Evaluator::run(int64_t start, int64_t count) {
  for (const Port& port : plan_.ports)
    if (port.dense) addresses_[port.value] = port.first + start * port.element_size;
  if (strided_.empty()) return execute(start, count);
  const auto [gathers, scatters] = locate(start, count);
  if (gathers) transfer(start, count, false);
  execute(start, count);
  if (scatters) transfer(start, count, true);
}

void Evaluator::run_on(std::byte* const* ports, int64_t count) {
  for (const Port& port : plan_.ports) addresses_[port.value] = *ports++;
  execute(0, count);
}

std::pair<bool, bool> Evaluator::locate(int64_t start, int64_t count) {
  const Cursor cursor(shape(), start);
  bool gathers = false;
  bool scatters = false;
  for (Strided& state : strided_) {
    const Port& port = *state.port;
    if (state.panel_size > 0) {
      addresses_[port.value] = find_in_panel(state, start, count);
      state.moves = false;
      continue;
    }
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

std::byte* Evaluator::find_in_panel(Strided& state, int64_t start, int64_t count) {
  const Port& port = *state.port;
  if (start < state.held_from || start + count > state.held_from + state.held) {
    const Access& access = *port.access;
    const int64_t elements = plan_.elements / plan_.program.shape.back() * shape().back();
    state.held_from = start - start % shape().back();
    state.held = std::min(state.panel_size, elements - state.held_from);
    Cursor cursor(shape(), state.held_from);
    cursor.walk(state.held, [&](int64_t done, int64_t rows, int64_t columns) {
      const std::byte* from = port.first + (state.shift + cursor.offset(access.strides)) * port.element_size;
      plan_.loops.copy[access.dtype](state.panel + done * port.element_size, {columns, 1}, from,
                                     cursor.pitch(access.strides), rows, columns);
    });
  }
  return state.panel + (start - state.held_from) * port.element_size;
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
        write_positions(plan_.loops, reinterpret_cast<int64_t*>(tile), access.offset + offset, pitch, rows, columns);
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

void Evaluator::prefetch(int64_t start, int64_t count) const {
  for (const Port& port : plan_.ports) {
    if (!port.dense || port.streamed) continue;
    const int64_t end = std::min(start + count, plan_.elements) * port.element_size;
    for (int64_t at = start * port.element_size; at < end; at += kCacheLine) __builtin_prefetch(port.first + at);
  }
}

void Evaluator::execute(int64_t start, int64_t count) {
  // Memory would stand idle while the loops work in cache, so each first asks for its share of the next tile.
  const bool looks_ahead = std::exchange(next_start_, start + count) == start && plan_.prefetches;
  const int64_t share = looks_ahead ? count / plan_.calls + 1 : 0;
  int64_t ahead = start + count;
  for (const Instruction& step : plan_.code) {
    if (step.kind == Kind::skip) continue;
    if (looks_ahead) prefetch(std::exchange(ahead, ahead + share), share);
    void* out = addresses_[step.out];
    const void* a = addresses_[step.operands[0]];
    const void* b = addresses_[step.operands[1]];
    switch (step.kind) {
      case Kind::map: step.map(out, a, b, count); break;
      case Kind::ternary: step.ternary(out, a, b, addresses_[step.operands[2]], count); break;
      case Kind::copy: std::memmove(out, a, count * element_size(plan_.values[step.out].dtype)); break;
      case Kind::fill: step.fill(out, {0, 1}, a, {0, 0}, 1, count); break;
      case Kind::generated: call(plan_.generated[step.generated], start, count); break;
      case Kind::skip: break;
    }
  }
}

void Evaluator::call(const Generated& generated, int64_t start, int64_t count) const {
  jit::Rows operands[jit::kMostRows];
  const auto tile_of = [&](const Generated::Operand& operand) {
    return static_cast<std::byte*>(addresses_[operand.value]);
  };
  if (!generated.by_rows) {
    for (std::size_t i = 0; i < generated.operands.size(); ++i) operands[i] = {tile_of(generated.operands[i]), 0};
    return generated.loop(operands, 1, count, generated.constants.data());
  }
  Cursor cursor(shape(), start);
  cursor.walk(count, [&](int64_t done, int64_t rows, int64_t columns) {
    for (std::size_t i = 0; i < generated.operands.size(); ++i) {
      const Generated::Operand& operand = generated.operands[i];
      const int64_t size = element_size(plan_.values[operand.value].dtype);
      if (operand.walked == nullptr) {
        operands[i] = {tile_of(operand) + done * size, columns * size};
        continue;
      }
      const Shape& strides = operand.walked->access->strides;
      const Pitch pitch = cursor.pitch(strides);
      operands[i] = {operand.walked->first + (first_column_ * pitch.column + cursor.offset(strides)) * size,
                     pitch.row * size};
    }
    generated.loop(operands, rows, columns, generated.constants.data());
  });
}

}  // namespace plait::cpu
