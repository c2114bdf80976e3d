#include "fusion/emit_nodes.hpp"

#include "fusion/emit.hpp"

namespace plait::fusion {
namespace {

/// The strides with which a pass over `shape` reads `layout`, an operand of a node of `node_shape`.
Shape strides_in_pass(const Layout& layout, const Shape& node_shape, const Shape& shape) {
  if (node_shape == shape) return layout.broadcast_strides(shape);
  if (layout.numel() > 1 && is_flat(layout, numel(shape))) return dense_strides(shape);
  Shape strides;
  strides.resize(shape.size(), 0);
  if (layout.numel() == 1) return strides;
  // The two shapes differ only in dimensions of size 1.
  const Shape own = layout.broadcast_strides(node_shape);
  for (std::size_t d = 0, from = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    while (node_shape[from] == 1) ++from;
    strides[d] = own[from++];
  }
  return strides;
}

}  // namespace

Access result_access(const Pending& work, const Shape& shape) {
  return {nullptr, work.formula.result, 0,
          work.strides.empty() ? dense_strides(shape) : strides_in_pass(work.layout(), work.shape, shape)};
}

bool lies_as(const Pending& work, const Array& x) {
  return work.formula.result == x.dtype() && !work.strides.empty() &&
         used_strides(work.shape, work.strides) == used_strides(x.shape(), x.layout.strides);
}

Steps emit_nodes(const Nodes& nodes, Program& program) {
  Steps steps;
  for (const Buffer* node : nodes) {
    const Pending& work = work_of(*node);
    const auto access = [&](const Layout& layout, void* memory, DType dtype) {
      return Access{memory, dtype, layout.offset, strides_in_pass(layout, work.shape, program.shape)};
    };
    if (work.producer) {
      steps.push_back(program.load(result_access(work, program.shape)));
      continue;
    }
    if (work.formula.op == Op::position) {
      steps.push_back(program.position(access(work.inputs[0].array.layout, nullptr, int64)));
      continue;
    }
    std::array<std::uint8_t, 3> arguments{};
    for (std::size_t i = 0; i < work.inputs.size(); ++i) {
      const Array& input = work.inputs[i].array;
      const Buffer* buffer = input.buffer.get();
      if (buffer == nullptr) {
        arguments[i] = emit_number(program, work.formula, i, work.inputs[i].number);
        continue;
      }
      const std::uint8_t step = buffer->is_pending()
                                    ? steps[work_of(*buffer).place]
                                    : emit_load(program, access(input.layout, buffer->memory(), input.dtype()));
      arguments[i] = emit_argument(program, work.formula, i, step);
    }
    steps.push_back(emit_formula(program, work.formula, arguments));
  }
  return steps;
}

}  // namespace plait::fusion
