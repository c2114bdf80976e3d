#include "primitives/selection/pick.hpp"

#include <algorithm>
#include <numeric>

#include "autograd/views.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/scatter.hpp"
#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// What a backend needs to gather or scatter. `table` and `values` are filled, and `picks` is not empty.
Selection selection_of(const Array& table, const Picks& picks, const Array& values) {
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

Array gather_picked(const Array& table, const Picks& picks);

/// For picks of no elements, whose indices no gather or scatter would look at.
void check_indices(const Array& table, const Picks& picks) {
  const Tensor* indices = picks.indices.begin();
  for (std::size_t d = 0; d < table.rank(); ++d) {
    if (picks.follows[d] != Picks::kIndexed) continue;
    const Array stand_in{Buffer::allocate(uint8, 1, table.device()), Layout({table.shape()[d]}, {0}, 0)};
    if (indices->numel() > 0) {
      const Array found =
          gather_picked(stand_in, {picks.operation, indices->shape(), {Picks::kIndexed}, {*indices}, picks.wraps});
      backend_of(table.device()).verify(found.access(found.shape()), found.shape());  // no result will carry it
    }
    ++indices;
  }
}

/// Calls `run(selection)` for a kernel that writes the picked elements of `table`, unless there are none. The table
/// must not overlap itself. `values` has its device and dtype, broadcasts, and may overlap it.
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
  Selection selection = selection_of(table, safe, source);
  run(selection);
  table.buffer->count_write();
}

Array gather_picked(const Array& table, const Picks& picks) {
  if (fusion::awaits_observation()) [[unlikely]]
    return fusion::observed(picks.operation, {&table}, [&] { return gather_picked(table, picks); });
  check_shape(picks.operation, picks.shape);
  Array result = empty_array(picks.shape, table.dtype(), table.device());
  if (result.numel() == 0) {
    check_indices(table, picks);
    return result;
  }
  fusion::evaluate(*table.buffer);
  fusion::submit(table.device(), result.numel(), &Backend::gather, selection_of(table, picks, result));
  return result;
}

void scatter_picked(const Array& table, const Picks& picks, const Array& values, Combine combine) {
  if (fusion::awaits_observation()) [[unlikely]]
    return fusion::observed(picks.operation, {&table, &values}, [&] { scatter_picked(table, picks, values, combine); });
  write_picked(table, picks, values, [&](Selection& selection) {
    fusion::submit(table.device(), numel(picks.shape), &Backend::scatter, selection, combine);
  });
}

using ScatterKind = ir::Scatter::Kind;

bool takes_scatter(ScatterKind kind, const Array& table) {
  return static_cast<bool>(kernels::ask(ir::Scatter{kind}, {&table}));
}

/// For a kind that the backend takes. `take_out` fills `values`, which is new and has the picks' shape.
void scatter_picked(ScatterKind kind, const Array& table, const Picks& picks, const Array& values, double factor = 1) {
  if (fusion::awaits_observation()) [[unlikely]]
    return fusion::observed(picks.operation, {&table, &values},
                            [&] { scatter_picked(kind, table, picks, values, factor); });
  auto call = kernels::ask(ir::Scatter{kind, factor}, {&table});
  if (!call) kernels::fail_declined(picks.operation);
  write_picked(table, picks, values, [&call](const Selection& selection) {
    call.descriptor.selection = &selection;
    call.run({}, nullptr, {static_cast<double>(numel(selection.shape))});
  });
}

/// The picks of all the examples, from a table that has them in front if it has its own for each.
Picks batched_picks(const Batcher& batch, In table, Picks picks) {
  for (Tensor& index : picks.indices) index = batch.aligned(index, picks.shape.size());
  for (int64_t& followed : picks.follows) followed += followed == Picks::kIndexed ? 0 : 1;
  if (batch.has(table)) picks.follows.insert_at(0, 0);
  picks.shape.insert_at(0, batch.size());
  return picks;
}

struct Gather {
  Tensor run(In table, const Picks& picks) const { return wrap(gather_picked(array_of(table), picks)); }

  Tensor batched(const Batcher& batch, In table, const Picks& picks) const {
    return compute(*this, batch.aligned(table, table.ndim()), batched_picks(batch, table, picks));
  }
};

/// With `may_share`, the examples that a backward pass sums over may add into one table.
void scatter_examples(In table, const Picks& picks, In values, Combine combine, bool may_share) {
  if (!is_batched(table, picks, values)) return scatter_picked(array_of(table), picks, array_of(values), combine);
  const Batcher batch(table, picks, values);
  if (!batch.has(table) && !(may_share && autograd::SummedLevels::has(batch.level()))) fail_to_share(picks.operation);
  scatter_examples(batch.aligned(table, table.ndim()), batched_picks(batch, table, picks),
                   batch.aligned(values, picks.shape.size()), combine, may_share);
}

bool try_scatter(ScatterKind kind, In table, const Picks& picks, In values, double factor) {
  if (is_batched(table, picks, values) || !takes_scatter(kind, array_of(table)) ||
      autograd::check_write(picks.operation, table, is_recorded(values)))
    return false;
  check_distinct_elements(picks.operation, table);
  scatter_picked(kind, array_of(table), picks, array_of(values), factor);
  return true;
}

struct MaskedElements {
  std::optional<Tensor> kernel(In x, In mask) const {
    return wrap_found(kernels::ask(ir::MaskElements{}, {&array_of(x), &array_of(mask)}).result({{}, x.dtype()}));
  }
  Tensor twin(In x, In mask) const { return x.flatten().index_select(0, nonzero_places(mask)); }
};

/// Its shape depends on the values, so a batched mask is refused when the twin reads the count.
struct MaskPlaces {
  std::optional<Tensor> kernel(In mask) const {
    return wrap_found(kernels::ask(ir::MaskPlaces{}, {&array_of(mask)}).result({{}, int64}));
  }

  Tensor twin(In chosen) const {
    const Tensor mask = chosen.flatten();
    Tensor running = mask.cumsum(0);
    if (running.numel() == 0) return running;
    return places_by_rank(mask, running, running[-1].item<int64_t>());
  }
};

/// Whether each element of a write to a table of `shape` is followed by another to its place.
Tensor is_overwritten(const Shape& shape, const Picks& picks, Device device) {
  const Tensor order =
      positions(Layout::dense(picks.shape), device).to(numel(picks.shape) <= INT32_MAX ? int32 : int64);
  return take(put(batched_like(order, picks).new_empty(shape), picks, order, Combine::replace), picks) != order;
}

/// For the table and for the values, of which only the last to go to each place has one.
std::vector<Tensor> replacement_gradients(In g, const Picks& picks, std::span<const bool> wanted) {
  std::vector<Tensor> gradients(2);
  if (wanted[1]) {
    Shape table = g.shape();
    const Picks distinct = without_runs(picks, table);
    // One pass over a copy gives both, unless that copy would be most of the work.
    constexpr int64_t kCostOfPlace = 8;
    if (!is_recorded(g) && !is_batched(g, picks) && (wanted[0] || numel(table) > g.numel() / kCostOfPlace) &&
        takes_scatter(ScatterKind::take_out, array_of(g))) {
      const Tensor rest = row_major_copy(g);
      const Tensor taken = g.new_empty(picks.shape);
      scatter_picked(ScatterKind::take_out, array_of(rest), picks, array_of(taken));
      return {rest, taken};
    }
    gradients[1] = take(g, picks).masked_fill_(is_overwritten(table, distinct, g.device()), 0);
  }
  if (wanted[0]) gradients[0] = put(row_major_copy(batched_like(g, picks)), picks, 0, Combine::replace);
  return gradients;
}

autograd::Rewrite history_of_put(In table, const Picks& picks, In values, Combine combine) {
  const auto rule = [bare = without_indices(picks), combine](autograd::Backward& given) {
    const Picks places = with_indices(bare, given.saved);
    const Tensor& g = given.gradients[0];
    if (combine == Combine::replace) return replacement_gradients(g, places, given.wanted);
    return std::vector{g, given.wanted[1] ? take(g, places) : Tensor()};
  };
  const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
    const Tensor old = given[0].defined() ? given[0] : constant(table.shape(), 0, table.dtype(), table.device());
    results[0] = put(row_major_copy(batched_like(old, given[1], picks)), picks,
                     given[1].defined() ? Operand(given[1]) : 0, combine);
  };
  const Tensor after = table.detach();
  record_many(picks.operation, {&after, 1}, std::array{table, values}, picks.indices, rule, TangentRule::of(tangent));
  return {table, after};
}

In write_picks(In table, const Picks& picks, const Operand& values, Combine combine, bool may_share) {
  const char* name = picks.operation;
  check_shape(name, picks.shape);
  const Tensor source = without_extra_ones(source_for(name, table, values), picks.shape.size()).to(table.dtype());
  if (!broadcasts_to(source.shape(), picks.shape))
    fail<ShapeError>("{}: cannot write shape {} to the selected shape {}", name, source.shape(), picks.shape);
  check_distinct_elements(name, table);
  std::optional<autograd::Rewrite> rewrite;
  if (autograd::check_write(name, table, is_recorded(source))) rewrite = history_of_put(table, picks, source, combine);
  scatter_examples(table, picks, source, combine, may_share);
  if (rewrite) rewrite->commit();
  return table;
}

}  // namespace

Picks along(const char* operation, const Shape& shape, std::size_t dim, In indices) {
  Shape follows = shape;
  std::iota(follows.begin(), follows.end(), 0);
  follows[dim] = Picks::kIndexed;
  return {operation, shape, follows, {indices}, false};
}

Picks without_indices(Picks picks) {
  picks.indices.clear();
  return picks;
}

Picks with_indices(Picks picks, const std::vector<Tensor>& indices) {
  picks.indices = {indices.begin(), indices.end()};
  return picks;
}

Picks without_runs(Picks picks, Shape& shape) {
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const int64_t followed = picks.follows[d];
    const auto changes = [&](In indices) { return layout_of(indices).broadcast_strides(picks.shape)[followed] != 0; };
    if (followed == Picks::kIndexed || picks.shape[followed] == 0 ||
        std::any_of(picks.indices.begin(), picks.indices.end(), changes))
      continue;
    for (Tensor& indices : picks.indices)
      if (const int64_t own = followed - static_cast<int64_t>(picks.shape.size() - indices.rank()); own >= 0)
        indices = indices.narrow(own, 0, 1);
    shape[d] = picks.shape[followed] = 1;
  }
  return picks;
}

Tensor take(In table, const Picks& picks) {
  Tensor values = compute(Gather{}, table, picks);
  if (!is_recorded(table)) return values;
  const auto add = [bare = without_indices(picks)](In total, In g, const std::vector<Tensor>& saved) {
    add_gradient_at(total, with_indices(bare, saved), g);
  };
  autograd::record_picked(picks.operation, values, table, picks.indices, add,
                          TangentRule::of(tangents([&](In t) { return take(t, picks); })));
  return values;
}

In put(In table, const Picks& picks, const Operand& values, Combine combine) {
  return write_picks(table, picks, values, combine, false);
}

void add_gradient_at(In total, const Picks& picks, In gradient) {
  write_picks(total, picks, gradient, Combine::add, true);
}

bool try_add_scaled(In table, const Picks& picks, In values, double factor) {
  return try_scatter(ScatterKind::add_scaled, table, picks, values, factor);
}

bool try_fold_picked(In table, const Picks& picks, In values, ScatterFold fold) {
  const ScatterKind kind = fold == ScatterFold::product   ? ScatterKind::multiply
                           : fold == ScatterFold::maximum ? ScatterKind::maximum
                                                          : ScatterKind::minimum;
  return try_scatter(kind, table, picks, values, 1);
}

Tensor masked_elements(In x, In mask) { return plait::apply(MaskedElements{}, x, mask); }

Tensor as_indices(const char* operation, In table, In index) {
  if (!is_integer(index.dtype()))
    fail<TypeError>("{}: an index must have an integer dtype, not {}", operation, index.dtype());
  check_same_device_or_cpu(operation, table, index);
  // One beyond int64 must stay out of range, not wrap round and count from the end.
  return (index.dtype() == uint64 ? minimum(index, INT64_MAX) : index).to(table.device(), int64);
}

Tensor nonzero_places(In x) { return compute(MaskPlaces{}, x.to(bool_)); }

Tensor places_by_rank(In mask, In running, int64_t count) {
  // Each place goes to its rank among the chosen; the others all go to a spare slot in front.
  const Picks slots{"nonzero", mask.shape(), {Picks::kIndexed}, {where(mask & (running <= count), running, 0)}, false};
  const Tensor places = running.new_full({count + 1}, -1);
  return put(places, slots, coordinates(mask.shape(), 0, mask.device()), Combine::replace).narrow(0, 1, count);
}

}  // namespace plait
