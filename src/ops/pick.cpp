#include "ops/pick.hpp"

#include <numeric>

#include "autograd/views.hpp"
#include "fusion/search.hpp"
#include "ops/write.hpp"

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

/// Whether each element of a write is the last to go to its place.
Tensor is_last_write(In table, const Picks& picks) {
  const Tensor order = wrap(fusion::positions(Layout::dense(picks.shape), table.device()));
  return take(put(empty_like(table, {int64}), picks, order, Combine::replace), picks) == order;
}

void scatter_elements(const Array& table, const Picks& picks, const Array& values, Combine combine) {
  if (combine == Combine::replace || !is_half(table.dtype())) return fusion::scatter(table, picks, values, combine);
  // Added one at a time in half precision, a count of ones would stall at 256 or 2048.
  const Array terms = fusion::cast(values, float32);
  if (constexpr int64_t kCostOfPicking = 8; numel(picks.shape) >= table.numel() / kCostOfPicking) {
    Array sums = fusion::cast(table, float32);
    fusion::scatter(sums, picks, terms, combine);
    return fusion::write(table, std::move(sums));
  }
  // Only the picked elements of the sums are ever touched.
  const Array sums = fusion::empty(table.shape(), float32, table.device());
  fusion::scatter(sums, picks, fusion::cast(fusion::gather(table, picks), float32), Combine::replace);
  fusion::scatter(sums, picks, terms, combine);
  fusion::scatter(table, picks, fusion::cast(fusion::gather(sums, picks), table.dtype()), Combine::replace);
}

void record_put(In table, Picks picks, In values, Combine combine) {
  const std::vector<Tensor> indices = take_indices(picks);
  const Tensor after = table.detach();
  record_many(picks.operation, {&after, 1}, std::array{table, values}, indices, [=](autograd::Backward& given) {
    const Picks places = with_indices(picks, given.saved);
    const Tensor& g = given.gradients[0];
    const bool adds = combine == Combine::add;
    std::vector<Tensor> gradients(2);
    if (given.wanted[0]) gradients[0] = adds ? g : put(g.clone(), places, 0, Combine::replace);
    if (given.wanted[1]) gradients[1] = adds ? take(g, places) : where(is_last_write(g, places), take(g, places), 0);
    return gradients;
  });
  autograd::record_write(table, after);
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
  record_many(picks.operation, {&values, 1}, {&table, 1}, indices,
              [bare, shape = table.shape()](autograd::Backward& given) {
                const Tensor& g = given.gradients[0];
                return std::vector{put(g.new_zeros(shape), with_indices(bare, given.saved), g, Combine::add)};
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
  const bool recorded = autograd::check_write(name, table, autograd::requires_grad(source));
  scatter_elements(array_of(table), picks, array_of(source), combine);
  if (recorded) record_put(table, picks, source, combine);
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
  if (x.device().is_cpu()) return wrap(fusion::chosen_places(array_of(x.to(bool_))));
  const Tensor mask = x.to(bool_).flatten();
  Tensor running = mask.cumsum(0);
  if (running.numel() == 0) return running;
  // Each place goes to its rank among the chosen; the others all go to a spare slot in front.
  const auto count = running[-1].item<int64_t>();
  const Picks slots{"nonzero", mask.shape(), {Picks::kIndexed}, {array_of(where(mask, running, 0))}, false};
  const Tensor places = running.new_empty({count + 1});
  return put(places, slots, coordinates(mask.shape(), 0, x.device()), Combine::replace).narrow(0, 1, count);
}

}  // namespace plait
