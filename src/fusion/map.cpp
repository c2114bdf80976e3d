// Elementwise operations: run at once when small, and otherwise added to the graph of pending work.

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "array/result_order.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "fusion/direct.hpp"
#include "fusion/emit.hpp"
#include "fusion/graph.hpp"
#include "fusion/observation.hpp"

namespace plait::fusion {
namespace {

// A result of this many elements asks for its memory at the call. A pass would spend hours on what should be refused.
constexpr int64_t kVastElements = int64_t{1} << 40;

std::atomic<bool> enabled = [] {
  const char* setting = std::getenv("PLAIT_FUSION");
  return setting == nullptr || std::string_view(setting) != "0";
}();

bool is_host_scalar(const Array& x) { return x.rank() == 0 && x.device().is_cpu(); }

/// Whether every element of `x` is the same one, as in a 0-d array or the gradient of a sum.
bool is_one_host_element(const Array& x) {
  const Shape& strides = x.layout.strides;
  return x.device().is_cpu() && std::all_of(strides.begin(), strides.end(), [](int64_t stride) { return stride == 0; });
}

/// `argument`, which has elements, with such an array replaced by its value.
Argument read_scalar(const Formula& formula, std::size_t i, const Argument& argument) {
  if (argument.array == nullptr || !is_one_host_element(*argument.array)) return argument;
  evaluate(*argument.array->buffer);
  const Scalar value = load_scalar(argument.array->address(), argument.array->dtype());
  return {.number = round_to(argument_dtype(formula, i), value)};
}

void store(Program& program, std::uint8_t step, const Array& result) {
  program.outputs.push_back({{result.buffer->memory(), result.dtype(), 0, result.layout.strides}, step});
  launch(result.device(), program);
}

bool run_small(const Formula& formula, std::span<const Argument> arguments, const Array& result) {
  bool is_mixed = false;
  for (const auto& [x, number] : arguments) {
    if (x == nullptr) continue;
    evaluate(*x->buffer);
    is_mixed |= x->dtype() != formula.operands;
  }
  if (!is_mixed || arguments.size() != 2) return run_directly(formula, arguments, result);
  const Argument read[] = {read_scalar(formula, 0, arguments[0]), read_scalar(formula, 1, arguments[1])};
  return run_directly(formula, read, result);
}

void run_program(const Formula& formula, std::span<const Argument> arguments, const Array& result) {
  Program program;
  program.shape = result.shape();
  std::array<std::uint8_t, 3> steps{};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto [x, number] = read_scalar(formula, i, arguments[i]);
    if (x != nullptr) evaluate(*x->buffer);
    steps[i] = x != nullptr ? emit_argument(program, formula, i, emit_load(program, x->access(program.shape)))
                            : emit_number(program, formula, i, number);
  }
  store(program, emit_formula(program, formula, steps), result);
}

Array run_now(const Formula& formula, std::span<const Argument> arguments, const Shape& shape, Device device,
              const Shape& strides = {}) {
  const int64_t count = numel(shape);
  Array result{Buffer::allocate(formula.result, count, device), shape};
  if (!strides.empty()) result.layout.strides = strides;
  const bool is_small = device.is_cpu() && count < kSmallElements;
  if (count > 0 && !(is_small && run_small(formula, arguments, result))) run_program(formula, arguments, result);
  return result;
}

/// `argument` as an operand of pending work over `shape`: a number, a filled array, or one that can be inlined.
/// It may lie in `view`.
Argument prepare(const Formula& formula, std::size_t i, const Argument& argument, const Shape& shape, Array& view) {
  const auto [x, number] = read_scalar(formula, i, argument);
  if (x == nullptr) return {.number = number};
  if (x->buffer->is_pending()) {
    std::unique_lock lock(graph().mutex);
    if (x->buffer->is_pending()) {
      const Pending& work = work_of(*x->buffer);
      if (work.formula.op == Op::constant && !x->reinterprets())
        return {.number = round_to(argument_dtype(formula, i), work.inputs[0].number)};
      const bool inlined = can_inline(*x, shape);
      lock.unlock();
      if (!inlined) return {&(view = filled(in_any_order(*x))), {}};
    }
  }
  return {x, {}};
}

Array map_later(const Formula& formula, std::span<const Argument> arguments, const Shape& shape, Device device,
                const Shape& strides) {
  std::unique_ptr<Pending> work = new_work(formula, shape);
  work->strides = strides;
  InlineVector<Argument, 3> numbers;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Array view;
    const Argument argument = prepare(formula, i, arguments[i], shape, view);
    if (argument.array != nullptr) {
      work->inputs.emplace_back(*argument.array);
    } else {
      work->inputs.emplace_back(argument.number);
      numbers.push_back(argument);
    }
  }
  if (numbers.size() < arguments.size()) return defer(std::move(work), device);
  const Array folded = run_now(formula, numbers, {}, Device());
  Array result = full(shape, load_scalar(folded.address(), formula.result), formula.result, device);
  if (!strides.empty()) result.layout.strides = strides;
  return result;
}

/// Empty `strides` stand for row-major ones.
Array map_into(const Formula& formula, std::span<const Argument> arguments, const Shape& shape, Device device,
               const Shape& strides) {
  if (!device.is_cpu()) check_supported(device, formula.operands);
  return may_defer(numel(shape), device) ? map_later(formula, arguments, shape, device, strides)
                                         : run_now(formula, arguments, shape, device, strides);
}

[[gnu::cold, gnu::noinline]] Array observed_map(const char* operation, const Formula& formula,
                                                std::span<const Argument> arguments) {
  const auto array = [&](std::size_t i) { return i < arguments.size() ? arguments[i].array : nullptr; };
  return observed(operation, {array(0), array(1), array(2)}, [&] { return map(operation, formula, arguments); });
}

}  // namespace

bool is_enabled() { return enabled.load(std::memory_order_relaxed); }
void set_enabled(bool on) { enabled = on; }

// On a GPU a launch costs more than deferring, whatever the size.
bool may_defer(int64_t count, Device device) {
  return count >= (device.is_cpu() ? kSmallElements : 1) && count < kVastElements && !device.is_meta() && is_enabled();
}

Array map(const char* operation, const Formula& formula, std::span<const Argument> arguments) {
  if (awaits_observation()) [[unlikely]]
    return observed_map(operation, formula, arguments);
  Shape broadcast;
  const Shape* shape = &broadcast;
  const Array* placed = nullptr;
  for (const Argument& argument : arguments) {
    const Array* x = argument.array;
    if (x == nullptr || is_host_scalar(*x)) continue;
    if (placed == nullptr) {
      placed = x;
      shape = &x->shape();
      continue;
    }
    if (x->device() != placed->device())
      fail<DeviceError>("{}: the operands are on {} and {}; move one with to()", operation, placed->device(),
                        x->device());
    if (x->shape() != *shape) shape = &(broadcast = broadcast_shapes(operation, *shape, x->shape()));
  }
  const Device device = placed != nullptr ? placed->device() : Device();
  // An argument that is row-major in the whole shape settles the order.
  const bool is_row_major = shape->size() < 2 || (shape == &placed->shape() && placed->layout.is_contiguous());
  return map_into(formula, arguments, *shape, device, is_row_major ? Shape() : permuted_strides(arguments, *shape));
}

Array cast(const Array& x, DType dtype) {
  if (awaits_observation()) [[unlikely]]
    return observed(dtype == x.dtype() ? "clone" : "to", {&x}, [&x, dtype] { return cast(x, dtype); });
  const Argument argument{&x, {}};
  return map_into({Op::cast, x.dtype(), dtype}, {&argument, 1}, x.shape(), x.device(), {});
}

Array copy(const Array& x, const Shape& strides) {
  if (awaits_observation()) [[unlikely]]
    return observed("clone", {&x}, [&] { return copy(x, strides); });
  const Argument argument{&x, {}};
  return map_into({Op::cast, x.dtype(), x.dtype()}, {&argument, 1}, x.shape(), x.device(), strides);
}

Array contiguous(const Array& x) { return x.layout.is_contiguous() ? x : cast(x, x.dtype()); }

Array full(const Shape& shape, Scalar value, DType dtype, Device device) {
  if (awaits_observation()) [[unlikely]]
    return observed("full", {}, [=] { return full(shape, value, dtype, device); });
  const Formula formula{Op::constant, dtype, dtype};
  const Argument argument{.number = round_to(dtype, value)};
  if (may_defer(numel(shape), device)) {
    std::unique_ptr<Pending> work = new_work(formula, shape);
    work->inputs.emplace_back(argument.number);
    return defer(std::move(work), device);
  }
  return run_now(formula, {&argument, 1}, shape, device);
}

Array positions(const Layout& layout, Device device) {
  if (awaits_observation()) [[unlikely]]
    return observed("arange", {}, [&] { return positions(layout, device); });
  if (may_defer(layout.numel(), device)) {
    std::unique_ptr<Pending> work = new_work({Op::position, int64, int64}, layout.shape);
    work->inputs.emplace_back(Array({}, int64, layout));
    work->flat = is_flat(layout, layout.numel());
    return defer(std::move(work), device);
  }
  Array result = empty_array(layout.shape, int64, device);
  if (result.numel() == 0) return result;
  Program program;
  program.shape = layout.shape;
  store(program, program.position({nullptr, int64, layout.offset, layout.strides}), result);
  return result;
}

}  // namespace plait::fusion
