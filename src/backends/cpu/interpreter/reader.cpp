#include "backends/cpu/interpreter/reader.hpp"

#include <algorithm>

#include "backends/cpu/interpreter/cursor.hpp"

namespace plait::cpu {
namespace {

const Access* input_in_rows(const Plan& plan) {
  const Access* input = plain_input(plan);
  return input != nullptr && input->strides.back() == 1 && !plan.narrowed ? input : nullptr;
}

}  // namespace

const Access* plain_input(const Plan& plan) {
  const Program& program = plan.program;
  if (program.steps.size() > 1 || program.steps[0].op != Op::load || program.shape.empty()) return nullptr;
  const Access& input = program.inputs[program.steps[0].args[0]];
  const bool only_folds = program.outputs.empty() && plan.folded.size() == 1;
  return only_folds && plan.values[plan.folded[0]].dtype == input.dtype ? &input : nullptr;
}

int64_t widest_read(const Plan& plan, int64_t length) {
  return input_in_rows(plan) != nullptr && plan.program.shape.back() % length == 0 ? kLongestRow : plan.tile;
}

Reader::Reader(const Plan& plan, std::byte* scratch)
    : plan_(plan), evaluator_(plan, scratch), input_(input_in_rows(plan)) {}

Reader::Rows Reader::read(int64_t start, int64_t width, int64_t rows, int64_t step) {
  if (input_ != nullptr) {
    const Shape& shape = plan_.program.shape;
    const auto point_at = [&](int64_t offset) {
      in_place_ = first_element(*input_) + offset * static_cast<int64_t>(element_size(input_->dtype));
    };
    if (shape.size() == 1) {
      point_at(start);
      return {rows, step};
    }
    const int64_t run = shape.back();
    if (const int64_t room = run - start % run - width; room >= 0) {
      const Cursor cursor(shape, start);
      point_at(cursor.offset(input_->strides));
      if (rows == 1) return {1, 0};
      if (step % run != 0) return {std::min(rows, room / step + 1), step};
      const int64_t runs = shape[shape.size() - 2];
      const int64_t skip = step / run;
      return {std::min(rows, (runs - 1 - start / run % runs) / skip + 1), skip * cursor.pitch(input_->strides).row};
    }
    in_place_ = nullptr;
  }
  const int64_t count = rows > 1 && step == width ? std::min(rows, plan_.tile / width) : 1;
  evaluator_.run(start, count * width);
  return {count, width};
}

}  // namespace plait::cpu
