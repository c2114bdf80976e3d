#include "ops/pick.hpp"

#include <algorithm>
#include <numeric>

#include "autograd/picked.hpp"
#include "autograd/views.hpp"
#include "fusion/selection.hpp"
#include "ops/write.hpp"
#include "primitives/kernels/scatter.hpp"
#include "primitives/kernels/search.hpp"

namespace plait {
namespace {

/// Splits off the indices, so that autograd can save them, watch them for writes and free them.
std::vector<Tensor> take_indices(Picks& picks) {
  std::vector<Tensor> indices;
  for (Array& array : picks.indices) indices.push_back(wrap(std::move(array)));
  picks.indices.clear();
  return indices;
}

Picks with_indices(Picks picks, const std::vector<Tensor>& indices) {
  for (const Tensor& index : indices) picks.indices.push_back(array_of(index));
  return picks;
}

/// `picks`, and the `shape` of their table, with a size of 1 wherever they follow the table and no index changes.
Picks without_runs(Picks picks, Shape& shape) {
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const int64_t followed = picks.follows[d];
    const auto changes = [&](const Array& indices) {
      return indices.layout.broadcast_strides(picks.shape)[followed] != 0;
    };
    if (followed == Picks::kIndexed || picks.shape[followed] == 0 ||
        std::any_of(picks.indices.begin(), picks.indices.end(), changes))
      continue;
    for (Array& indices : picks.indices)
      if (const int64_t own = followed - static_cast<int64_t>(picks.shape.size() - indices.rank()); own >= 0)
        indices.layout.shape[own] = 1;
    shape[d] = picks.shape[followed] = 1;
  }
  return picks;
}

/// Whether each element of a write to a table of `shape` is followed by another to its place.
Tensor is_overwritten(const Shape& shape, const Picks& picks, Device device) {
  const Tensor order =
      wrap(fusion::positions(Layout::dense(picks.shape), device)).to(numel(picks.shape) <= INT32_MAX ? int32 : int64);
  return take(put(order.new_empty(shape), picks, order, Combine::replace), picks) != order;
}

/// For the table and for the values, of which only the last to go to each place has one.
std::vector<Tensor> replacement_gradients(In g, const Picks& picks, std::span<const bool> wanted) {
  std::vector<Tensor> gradients(2);
  if (wanted[1]) {
    Shape table = g.shape();
    const Picks distinct = without_runs(picks, table);
    // One pass over a copy gives both, unless that copy would be most of the work.
    constexpr int64_t kCostOfPlace = 8;
    if (!is_recorded(g) && (wanted[0] || numel(table) > g.numel() / kCostOfPlace) &&
        kernels::takes_scatter(kernels::ScatterKind::take_out, array_of(g))) {
      const Tensor rest = row_major_copy(g);
      const Tensor taken = g.new_empty(picks.shape);
      kernels::scatter(kernels::ScatterKind::take_out, array_of(rest), picks, array_of(taken));
      return {rest, taken};
    }
    gradients[1] = take(g, picks).masked_fill_(is_overwritten(table, distinct, g.device()), 0);
  }
  if (wanted[0]) gradients[0] = put(row_major_copy(g), picks, 0, Combine::replace);
  return gradients;
}

autograd::Rewrite history_of_put(In table, Picks picks, In values, Combine combine) {
  const std::vector<Tensor> indices = take_indices(picks);
  const Tensor after = table.detach();
  record_many(picks.operation, {&after, 1}, std::array{table, values}, indices, [=](autograd::Backward& given) {
    const Picks places = with_indices(picks, given.saved);
    const Tensor& g = given.gradients[0];
    if (combine == Combine::replace) return replacement_gradients(g, places, given.wanted);
    return std::vector{g, given.wanted[1] ? take(g, places) : Tensor()};
  });
  return {table, after};
}

}  // namespace

Picks along(const char* operation, const Shape& shape, std::size_t dim, In indices) {
  Shape follows = shape;
  std::iota(follows.begin(), follows.end(), 0);
  follows[dim] = Picks::kIndexed;
  return {operation, shape, follows, {array_of(indices)}, false};
}

Tensor take(In table, const Picks& picks) {
  Tensor values = wrap(fusion::gather(array_of(table), picks));
  if (!is_recorded(table)) return values;
  Picks bare = picks;
  const std::vector<Tensor> indices = take_indices(bare);
  autograd::record_picked(picks.operation, values, table, indices,
                          [bare](In total, In g, const std::vector<Tensor>& saved) {
                            put(total, with_indices(bare, saved), g, Combine::add);
                          });
  return values;
}

In put(In table, const Picks& picks, const Operand& values, Combine combine) {
  const char* name = picks.operation;
  check_shape(name, picks.shape);
  const Tensor source = without_extra_ones(source_for(name, table, values), picks.shape.size()).to(table.dtype());
  if (!broadcasts_to(source.shape(), picks.shape))
    fail<ShapeError>("{}: cannot write shape {} to the selected shape {}", name, source.shape(), picks.shape);
  check_distinct_elements(name, table);
  std::optional<autograd::Rewrite> rewrite;
  if (autograd::check_write(name, table, autograd::requires_grad(source)))
    rewrite = history_of_put(table, picks, source, combine);
  fusion::scatter(array_of(table), picks, array_of(source), combine);
  if (rewrite) rewrite->commit();
  return table;
}

Tensor as_indices(const char* operation, In table, In index) {
  if (!is_integer(index.dtype()))
    fail<TypeError>("{}: an index must have an integer dtype, not {}", operation, index.dtype());
  if (!index.device().is_cpu()) check_same_device(operation, table, index);
  // One beyond int64 must stay out of range, not wrap round and count from the end.
  return (index.dtype() == uint64 ? minimum(index, INT64_MAX) : index).to(table.device(), int64);
}

Tensor nonzero_places(In x) {
  const Tensor chosen = x.to(bool_);
  if (auto places = kernels::mask_places(array_of(chosen))) return wrap(std::move(*places));
  const Tensor mask = chosen.flatten();
  Tensor running = mask.cumsum(0);
  if (running.numel() == 0) return running;
  // Each place goes to its rank among the chosen; the others all go to a spare slot in front.
  const auto count = running[-1].item<int64_t>();
  const Picks slots{"nonzero", mask.shape(), {Picks::kIndexed}, {array_of(where(mask, running, 0))}, false};
  const Tensor places = running.new_empty({count + 1});
  return put(places, slots, coordinates(mask.shape(), 0, x.device()), Combine::replace).narrow(0, 1, count);
}

}  // namespace plait
