#include "primitives/kernels/selection.hpp"

#include "autograd/tensor_impl.hpp"
#include "core/fail.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/kernels/granted.hpp"

namespace plait::kernels {
namespace {

/// What a backend needs to gather or scatter. `table` and `values` are filled, and `picks` is not empty.
Selection describe(const Array& table, const Picks& picks, const Array& values) {
  Selection selection{picks.operation, picks.shape, {}, values.access(picks.shape), {}, picks.wraps};
  selection.table = {table.buffer->memory(), table.dtype(), table.layout.offset, {}};
  selection.table.strides.resize(picks.shape.size(), 0);
  for (std::size_t d = 0; d < table.rank(); ++d) {
    if (picks.follows[d] != Picks::kIndexed) {
      selection.table.strides[picks.follows[d]] = table.layout.strides[d];
      continue;
    }
    if (table.shape()[d] == 0)
      fail<IndexError>("{}: every index is out of range for dimension {}, which has size 0", picks.operation, d);
    const Array& indices = array_of(picks.indices[selection.lookups.size()]);
    fusion::evaluate(*indices.buffer);
    selection.lookups.push_back({indices.access(picks.shape), table.shape()[d], table.layout.strides[d]});
  }
  return selection;
}

/// For picks of no elements, whose indices no gather or scatter would look at.
void check_indices(const Array& table, const Picks& picks) {
  const Tensor* indices = picks.indices.begin();
  for (std::size_t d = 0; d < table.rank(); ++d) {
    if (picks.follows[d] != Picks::kIndexed) continue;
    const Array stand_in{Buffer::allocate(uint8, 1, table.device()), Layout({table.shape()[d]}, {0}, 0)};
    if (indices->numel() > 0) {
      const Array found =
          gather(stand_in, {picks.operation, indices->shape(), {Picks::kIndexed}, {*indices}, picks.wraps});
      backend_of(table.device()).verify(found.access(found.shape()), found.shape());  // no result will carry it
    }
    ++indices;
  }
}

/// Calls `run(selection)` for a kernel that writes the picked elements of `table`, unless there are none.
template <class F>
void write_picked(const Array& table, const Picks& picks, const Array& values, const F& run) {
  fusion::check_writable(*table.buffer);
  if (numel(picks.shape) == 0) return check_indices(table, picks);
  fusion::evaluate(*table.buffer);
  const auto apart_from_table = [&](const Array& x) {
    fusion::evaluate(*x.buffer);
    return table.numel() > 0 && fusion::may_overlap(x, table) ? fusion::filled_copy(x) : x;
  };
  const Array source = apart_from_table(values);
  Picks safe = picks;
  for (Tensor& indices : safe.indices) indices = wrap(apart_from_table(array_of(indices)));
  fusion::begin_write(*table.buffer);
  Selection selection = describe(table, safe, source);
  run(selection);
  ++table.buffer->version;
}

}  // namespace

Array gather(const Array& table, const Picks& picks) {
  check_shape(picks.operation, picks.shape);
  Array result = empty_array(picks.shape, table.dtype(), table.device());
  if (result.numel() == 0) {
    check_indices(table, picks);
    return result;
  }
  fusion::evaluate(*table.buffer);
  fusion::submit(table.device(), result.numel(), &Backend::gather, describe(table, picks, result));
  return result;
}

void scatter(const Array& table, const Picks& picks, const Array& values, Combine combine) {
  write_picked(table, picks, values, [&](Selection& selection) {
    fusion::submit(table.device(), numel(picks.shape), &Backend::scatter, selection, combine);
  });
}

bool takes_scatter(ScatterKind kind, const Array& table) { return static_cast<bool>(ask(ir::Scatter{kind}, {&table})); }

void scatter(ScatterKind kind, const Array& table, const Picks& picks, const Array& values, double factor) {
  KernelCall call = ask(ir::Scatter{kind, factor}, {&table});
  if (!call) fail_declined(picks.operation);
  write_picked(table, picks, values, [&call](const Selection& selection) {
    call.descriptor.selection = &selection;
    call.run({}, nullptr, {static_cast<double>(numel(selection.shape))});
  });
}

}  // namespace plait::kernels
