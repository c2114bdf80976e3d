#include "backends/cpu/inference/epilogue.hpp"

#include <algorithm>
#include <cmath>
#include <new>

#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu::inference {
namespace {

template <class F>
void for_each_access(Program& program, const F& f) {
  for (Access& input : program.inputs) f(input);
  for (Output& output : program.outputs) f(output.target);
}

std::span<const std::uint8_t> operands_of(const Step& step) { return std::span(step.args).first(info(step.op).arity); }

/// The steps that read `value`, once for each time that they do. None if it is stored.
InlineVector<std::uint8_t, 4> readers_of(const Program& program, std::uint8_t value) {
  InlineVector<std::uint8_t, 4> readers;
  if (std::ranges::find(program.outputs, value, &Output::step) != program.outputs.end()) return readers;
  for (std::size_t s = value + 1; s < program.steps.size(); ++s)
    for (const std::uint8_t operand : operands_of(program.steps[s]))
      if (operand == value) readers.push_back(s);
  return readers;
}

/// The loop of a step that is a function such as `exp`, or null.
DenseLoop function_of(const Step& step) {
  const bool is_function = step.op >= Op::exp && step.op <= Op::lgamma && step.dtype == float32;
  return is_function ? dense_loop(step.op, float32, Splat::none) : nullptr;
}

}  // namespace

Epilogue::Epilogue(ir::Epilogue* given, int64_t rows, int64_t columns)
    : program_(given != nullptr ? &given->program : nullptr), result_(given != nullptr ? given->result : 0) {
  if (program_ != nullptr) arrange(rows, columns);
}

// Puts the dimensions in the order of the result, and cuts them where its rows end.
void Epilogue::arrange(int64_t rows, int64_t columns) {
  Program& program = *program_;
  Shape& shape = program.shape;
  const Shape& strides = program.inputs[result_].strides;
  InlineVector<std::uint8_t, 8> order;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (shape[d] > 1) order.push_back(d);
  std::sort(order.begin(), order.end(), [&](std::uint8_t a, std::uint8_t b) { return strides[a] > strides[b]; });
  permute_dimensions(program, order);
  program.merge_dimensions();
  if (shape.empty() || shape.back() % columns != 0 || shape.size() + (shape.back() > columns ? 1 : 0) > 3) return;
  if (shape.back() > columns) {
    shape.back() /= columns;
    shape.push_back(columns);
    for_each_access(program, [&](Access& access) {
      const int64_t stride = access.strides.back();
      access.strides.back() *= columns;
      access.strides.push_back(stride);
    });
  }
  while (shape.size() < 3) {
    shape.insert_at(0, 1);
    for_each_access(program, [](Access& access) { access.strides.insert_at(0, 0); });
  }
  is_in_rows_ = shape[0] * shape[1] == rows;
}

std::optional<Link> Epilogue::link_for(const Step& step, std::uint8_t value) const {
  using Kind = Link::Kind;
  if (const DenseLoop function = function_of(step)) return Link{.kind = Kind::map, .function = function};
  const bool commutes = step.op == Op::add || step.op == Op::mul;
  const bool is_bound = step.op == Op::minimum || step.op == Op::maximum;
  if (step.dtype != float32 || !(commutes || is_bound || step.op == Op::sub)) return {};
  if (step.args[0] != value && !commutes) return {};
  const Step& other = program_->steps[step.args[step.args[0] == value ? 1 : 0]];
  if (other.dtype != float32) return {};
  const Kind kind = is_bound   ? (step.op == Op::minimum ? Kind::minimum : Kind::maximum)
                    : commutes ? (step.op == Op::add ? Kind::add : Kind::mul)
                               : Kind::sub;
  if (other.op == Op::constant) {
    const float number = program_->constants[other.args[0]].f32;
    return std::isnan(number) ? std::nullopt : std::optional(Link{kind, nullptr, number});
  }
  if (other.op != Op::load || is_bound) return {};
  const Access& operand = program_->inputs[other.args[0]];
  const float* const first = static_cast<const float*>(operand.memory) + operand.offset;
  if (operand.strides == Shape{0, 0, 1}) return Link{kind, first};
  if (!commutes || operand.strides != program_->inputs[result_].strides) return {};
  return Link{kind == Kind::add ? Kind::add_matrix : Kind::mul_matrix, first};
}

std::optional<Link> Epilogue::gate_for(std::span<const std::uint8_t> readers) const {
  const DenseLoop function = function_of(program_->steps[readers[0]]);
  const Step& product = program_->steps[readers[1]];
  if (readers.size() != 2 || function == nullptr || product.op != Op::mul || product.dtype != float32 ||
      !std::ranges::equal(readers_of(*program_, readers[0]), readers.subspan(1)))
    return {};
  return Link{.kind = Link::Kind::gate, .function = function};
}

void Epilogue::take_links(const float* bias) {
  if (bias != nullptr) links_.push_back({Link::Kind::add, bias});
  if (program_ == nullptr || !is_in_rows_) return;
  Program& program = *program_;
  const void* const sums = program.inputs[result_].memory;
  const auto replaces_sums = [&](const Output& output) { return output.target.memory == sums; };
  const bool is_in_place = std::ranges::any_of(program.outputs, replaces_sums);
  if (sums != nullptr && !is_in_place) return;  // they are wanted as they are
  const auto loads_sums = [&](const Step& step) { return step.op == Op::load && step.args[0] == result_; };
  std::uint8_t value = std::ranges::find_if(program.steps, loads_sums) - program.steps.begin();
  for (auto readers = readers_of(program, value); !readers.empty(); readers = readers_of(program, value)) {
    const std::optional<Link> link =
        readers.size() == 1 ? link_for(program.steps[readers[0]], value) : gate_for(readers);
    if (!link) break;
    links_.push_back(*link);
    value = readers.back();
  }
  if (is_in_place && program.outputs.size() == 1 && program.outputs[0].step == value) {
    program_ = nullptr;
  } else {
    start_from(value);
  }
}

Links Epilogue::links(int64_t first) const {
  Links links = links_;
  for (Link& link : links)
    if (link.kind >= Link::Kind::add_matrix) link.operand += first;
  return links;
}

// Makes step `value` the load of the result, and drops what is then unused.
void Epilogue::start_from(std::uint8_t value) {
  Program& program = *program_;
  program.steps[value] = {Op::load, float32, {result_}};
  std::array<bool, Program::kMostSteps> is_live{};
  for (const Output& output : program.outputs) is_live[output.step] = true;
  for (std::size_t s = program.steps.size(); s-- > 0;)
    for (const std::uint8_t operand : operands_of(program.steps[s])) is_live[operand] |= is_live[s];

  const auto steps = std::exchange(program.steps, {});
  const auto inputs = std::exchange(program.inputs, {});
  std::array<std::uint8_t, Program::kMostSteps> moved{};
  for (std::size_t s = 0; s < steps.size(); ++s) {
    if (!is_live[s]) continue;
    Step step = steps[s];
    for (int i = 0; i < info(step.op).arity; ++i) step.args[i] = moved[step.args[i]];
    if (step.op == Op::load || step.op == Op::position) {
      program.inputs.push_back(inputs[step.args[0]]);
      step.args[0] = program.inputs.size() - 1;
    }
    moved[s] = program.steps.size();
    program.steps.push_back(step);
  }
  for (Output& output : program.outputs) output.step = moved[output.step];
}

// An Access with no memory lies as the result does, on `sums`, which is the block's first element.
void Epilogue::run_on(const Shape& first, const Shape& sizes, float* sums) const {
  Program block = *program_;
  block.shape = sizes;
  for_each_access(block, [&](Access& access) {
    if (access.memory == nullptr && access.dtype == float32) {
      access.memory = sums;
    } else {
      for (std::size_t d = 0; d < first.size(); ++d) access.offset += first[d] * access.strides[d];
    }
  });
  run_elementwise(block);
}

void Epilogue::finish(Part rows, Part columns, float* sums) noexcept {
  if (program_ == nullptr || !is_in_rows_) return;
  const int64_t height = program_->shape[1], width = program_->shape[2];
  try {
    for (int64_t done = 0; done < rows.size;) {
      const int64_t row = rows.first + done, left = rows.size - done, top = row % height;
      const int64_t images = top == 0 && left >= height ? left / height : 1, taken = std::min(left, height - top);
      run_on({row / height, top, columns.first}, {images, taken, columns.size}, sums + done * width + columns.first);
      done += images * taken;
    }
  } catch (const std::bad_alloc&) {
    has_failed_ = true;
  }
}

void Epilogue::end(float* sums) {
  if (has_failed_) throw std::bad_alloc();
  if (!takes_blocks()) run_on({}, program_->shape, sums);
}

}  // namespace plait::cpu::inference
