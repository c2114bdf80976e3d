#include "fusion/result_order.hpp"

#include <algorithm>
#include <cstdlib>

namespace plait::fusion {
namespace {

/// Whether `layout`, whose last dimension is number `rank - 1`, takes ever shorter steps along `dims`. An expanded one
/// has no order.
bool lies_in_order(const Layout& layout, std::size_t rank, const Dims& dims) {
  const int64_t missing = rank - layout.rank();
  int64_t longest = INT64_MAX;
  for (const int64_t d : dims) {
    if (d < missing || layout.shape[d - missing] == 1) continue;
    const int64_t step = std::abs(layout.strides[d - missing]);
    if (step == 0 || step > longest) return false;
    longest = step;
  }
  return true;
}

}  // namespace

Dims memory_order(const Layout& layout, DimSet in_order) {
  const auto reach = [&](int64_t d) { return layout.strides[d] == 0 ? INT64_MAX : std::abs(layout.strides[d]); };
  const auto may_swap = [&](int64_t a, int64_t b) { return !(contains(in_order, a) && contains(in_order, b)); };
  Dims order;
  for (std::size_t d = 0; d < layout.rank(); ++d) {
    if (layout.shape[d] == 1) continue;
    std::size_t at = order.size();
    while (at > 0 && reach(order[at - 1]) < reach(d) && may_swap(order[at - 1], d)) --at;
    order.insert_at(at, d);
  }
  return order;
}

Shape permuted_strides(std::span<const Argument> arguments, const Shape& shape) {
  const auto leader = std::find_if(arguments.begin(), arguments.end(), [&](const Argument& argument) {
    return argument.array != nullptr && argument.array->shape() == shape;
  });
  if (leader == arguments.end() || numel(shape) == 0) return {};

  const Dims dims = memory_order(leader->array->layout);
  if (std::is_sorted(dims.begin(), dims.end())) return {};
  for (const Argument& argument : arguments)
    if (argument.array != nullptr && !lies_in_order(argument.array->layout, shape.size(), dims)) return {};

  Shape strides = dense_strides(shape);
  int64_t stride = 1;
  for (std::size_t i = dims.size(); i-- > 0; stride *= shape[dims[i]]) strides[dims[i]] = stride;
  return strides;
}

}  // namespace plait::fusion
