#include <cstdint>
#include <cstring>

#include "backends/cpu/cpu.hpp"
#include "backends/registry.hpp"
#include "core/fail.hpp"
#include "fusion/emit.hpp"
#include "fusion/pass.hpp"
#include "fusion/selection.hpp"

namespace plait::fusion {
namespace {

/// Whether the two may touch the same bytes. Where there are addresses it is judged by them, since two storages can
/// wrap the same foreign memory.
bool may_overlap(Device device, const Access& a, const Shape& a_shape, const Access& b, const Shape& b_shape) {
  if (a.memory == nullptr || b.memory == nullptr) return false;
  if (device.type() == DeviceType::opencl && a.memory != b.memory) return false;
  const auto bytes = [](const Access& access, const Shape& shape) {
    const auto [first, last] = Layout{shape, access.strides, access.offset}.reach();
    const auto start = reinterpret_cast<std::uintptr_t>(access.memory);
    return std::pair(start + first * element_size(access.dtype), start + (last + 1) * element_size(access.dtype));
  };
  const auto [a_begin, a_end] = bytes(a, a_shape);
  const auto [b_begin, b_end] = bytes(b, b_shape);
  return a_begin < b_end && b_begin < a_end;
}

Array filled_copy(const Array& x) {
  Array copy = cast(x, x.dtype());
  evaluate(*copy.buffer);
  return copy;
}

bool is_small_dense_copy(const Array& target, const Array& source) {
  const int64_t count = target.numel();
  return target.device().is_cpu() && count < cpu::kSmallElements && source.numel() == count &&
         source.dtype() == target.dtype() && target.layout.is_contiguous() && source.layout.is_contiguous() &&
         !source.buffer->is_pending() && target.buffer->readers == nullptr;
}

/// Writes in one pass, unless that would read an element after overwriting it.
bool try_write(const Array& target, const Array& source) {
  const Shape& shape = target.shape();
  const Access output = target.access(shape);
  Pass pass(source, shape, Pass::Purpose::consume, target.buffer.get());
  for (const Access& input : pass.program.inputs)
    if (!same_elements(input, output, shape) && may_overlap(target.device(), input, shape, output, shape)) return false;
  pass.program.outputs.push_back({output, emit_cast(pass.program, pass.value, target.dtype())});
  pass.run();
  return true;
}

}  // namespace

void check_writable(const Buffer& buffer) {
  if (buffer.read_only) fail<ValueError>("cannot write to a tensor on read-only memory; write to a clone() of it");
}

void write(const Array& target, Array source) {
  check_writable(*target.buffer);
  if (target.numel() == 0) return;
  evaluate(*target.buffer);
  if (is_small_dense_copy(target, source)) {
    std::memmove(target.address(), source.address(), target.numel() * element_size(target.dtype()));
  } else if (!try_write(target, source)) {
    if (source.buffer->is_pending()) {
      evaluate(*source.buffer);
    } else {
      source = filled_copy(source);
    }
    try_write(target, source);
  }
  ++target.buffer->version;
}

void scatter(const Array& table, const Picks& picks, const Array& values, Combine combine) {
  check_writable(*table.buffer);
  if (numel(picks.shape) == 0) return check_indices(table, picks);
  evaluate(*table.buffer);
  const auto apart_from_table = [&](const Array& x) {
    evaluate(*x.buffer);
    const bool overlaps = table.numel() > 0 && may_overlap(table.device(), x.access(x.shape()), x.shape(),
                                                           table.access(table.shape()), table.shape());
    return overlaps ? filled_copy(x) : x;
  };
  const Array source = apart_from_table(values);
  Picks safe = picks;
  for (Array& indices : safe.indices) indices = apart_from_table(indices);
  if (table.buffer->readers != nullptr) settle_readers(*table.buffer);
  Selection selection = describe(table, safe, source);
  backend_for(table.device(), numel(picks.shape)).scatter(selection, combine);
  ++table.buffer->version;
}

}  // namespace plait::fusion
