#include "backends/gpu/traffic.hpp"

namespace plait::gpu {
namespace {

Region dense(DType dtype, int64_t count, int64_t offset = 0) {
  const auto size = static_cast<int64_t>(element_size(dtype));
  return {offset * size, (offset + count) * size};
}

Doubt doubt_of(const Access& access, const Shape& shape, const Spoilage& spoilage) {
  return spoilage.of(access.memory, Region(access, shape));
}

/// All of the table that any indices could reach.
Region table_region(const Selection& selection) {
  Access table = selection.table;
  Shape shape = selection.shape;
  for (const Lookup& lookup : selection.lookups) {
    shape.push_back(lookup.extent);
    table.strides.push_back(lookup.stride);
  }
  return {table, shape};
}

Doubt doubt_of_table_and_indices(const Selection& selection, std::size_t check, const Spoilage& spoilage) {
  Doubt doubt = spoilage.of(selection.table.memory, table_region(selection));
  for (const Lookup& lookup : selection.lookups) doubt |= doubt_of(lookup.indices, selection.shape, spoilage);
  doubt.checks.set(check);
  return doubt;
}

}  // namespace

Writes writes_of(const Program& program, const Spoilage& spoilage) {
  using Inputs = std::bitset<Program::kMostInputs>;
  InlineVector<Inputs, 32> reads;
  for (const Step& step : program.steps) {
    Inputs inputs;
    if (step.op == Op::load) inputs.set(step.args[0]);
    for (int i = 0; i < info(step.op).arity; ++i) inputs |= reads[step.args[i]];
    reads.push_back(inputs);
  }
  const auto doubt_of_step = [&](std::uint8_t step) {
    Doubt doubt;
    for (std::size_t i = 0; i < program.inputs.size(); ++i)
      if (reads[step][i]) doubt |= doubt_of(program.inputs[i], program.shape, spoilage);
    return doubt;
  };
  Writes writes;
  for (const auto& [target, step] : program.outputs)
    writes.push_back({target.memory, Region(target, program.shape), doubt_of_step(step)});
  int64_t results = 1;
  for (std::size_t d = 0; d < program.shape.size(); ++d) results *= contains(program.reduced, d) ? 1 : program.shape[d];
  for (const Reduction& reduction : program.reductions)
    writes.push_back({reduction.memory, dense(reduction.dtype, results), doubt_of_step(reduction.step)});
  return writes;
}

Writes writes_of(const Product& product, const Spoilage& spoilage) {
  const auto matrices = [&](int64_t rows, int64_t columns) {
    Shape shape = product.batch;
    shape.push_back(rows);
    shape.push_back(columns);
    return shape;
  };
  Doubt doubt = doubt_of(product.a, matrices(product.m, product.k), spoilage);
  doubt |= doubt_of(product.b, matrices(product.k, product.n), spoilage);
  return {{product.out, dense(product.a.dtype, numel(product.batch) * product.m * product.n), doubt}};
}

Writes writes_of(const EncodedProduct& product, const Spoilage& spoilage) {
  const EncodedMatrix& weight = product.weight;
  Doubt doubt = doubt_of(weight.access, weight.stored_shape(), spoilage);
  doubt |= spoilage.of(product.x.memory, dense(float32, product.rows * weight.columns, product.x.offset));
  if (product.bias.memory != nullptr)
    doubt |= spoilage.of(product.bias.memory, dense(float32, weight.rows, product.bias.offset));
  return {{product.out, dense(float32, product.rows * weight.rows), doubt}};
}

Writes writes_of(const Decoding& decoding, const Spoilage& spoilage) {
  const EncodedMatrix& weight = decoding.weight;
  return {{decoding.out, dense(float32, weight.rows * weight.columns),
           doubt_of(weight.access, weight.stored_shape(), spoilage)}};
}

Writes writes_of(const Scan& scan, const Spoilage& spoilage) {
  const Access& in = scan.in;
  const int64_t count = scan.outer * scan.length * scan.inner;
  return {{scan.out, dense(in.dtype, count), spoilage.of(in.memory, dense(in.dtype, count, in.offset))}};
}

Writes writes_of(const Sort& sort, const Spoilage& spoilage) {
  const Access& in = sort.in;
  const int64_t count = sort.rows * sort.length;
  const Doubt doubt = spoilage.of(in.memory, dense(in.dtype, count, in.offset));
  return {{sort.values, dense(in.dtype, count), doubt}, {sort.indices, dense(int64, count), doubt}};
}

Writes writes_of_gather(const Selection& selection, std::size_t check, const Spoilage& spoilage) {
  return {{selection.values.memory, Region(selection.values, selection.shape),
           doubt_of_table_and_indices(selection, check, spoilage)}};
}

Writes writes_of_scatter(const Selection& selection, std::size_t check, const Spoilage& spoilage) {
  Doubt doubt = doubt_of_table_and_indices(selection, check, spoilage);
  doubt |= doubt_of(selection.values, selection.shape, spoilage);
  return {{selection.table.memory, table_region(selection), doubt}};
}

}  // namespace plait::gpu
