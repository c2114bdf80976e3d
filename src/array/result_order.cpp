#include "array/result_order.hpp"

#include <algorithm>
#include <compare>
#include <cstdlib>

namespace plait {
namespace {

/// Less if dimension `a` of the result belongs inside dimension `b`, and equivalent if no argument tells.
std::weak_ordering compare_dims(std::span<const Argument> arguments, const Shape& shape, int64_t a, int64_t b) {
  for (const auto& [x, number] : arguments) {
    if (x == nullptr) continue;
    const int64_t missing = shape.size() - x->rank();
    const auto step = [missing, &layout = x->layout](int64_t d) {
      return d < missing || layout.shape[d - missing] == 1 ? 0 : std::abs(layout.strides[d - missing]);
    };
    if (step(a) == 0 || step(b) == 0) continue;
    if (step(a) != step(b)) return step(a) <=> step(b);
    if (shape[a] < shape[b]) return std::weak_ordering::less;
  }
  return std::weak_ordering::equivalent;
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
  // An insertion sort, innermost first. It is no total order, so the way of sorting is part of the result.
  Dims dims;
  for (int64_t d = std::ssize(shape) - 1; d >= 0; --d) {
    if (shape[d] == 0) return {};
    if (shape[d] == 1) continue;
    std::size_t at = dims.size();
    dims.push_back(d);
    for (std::size_t inner = at; inner-- > 0;) {
      const std::weak_ordering order = compare_dims(arguments, shape, d, dims[inner]);
      if (std::is_gt(order)) break;
      if (std::is_lt(order)) std::swap(dims[inner], dims[std::exchange(at, inner)]);
    }
  }
  if (std::is_sorted(dims.begin(), dims.end(), std::greater())) return {};

  Shape strides = dense_strides(shape);
  int64_t stride = 1;
  for (const int64_t d : dims) strides[d] = std::exchange(stride, stride * shape[d]);
  return strides;
}

}  // namespace plait
