#include <algorithm>

#include <plait/ops/arrangement.hpp>
#include <plait/ops/scatter.hpp>

#include "ops/picks.hpp"
#include "primitives/selection/masked_scatter.hpp"
#include "primitives/selection/scatter_reduce.hpp"
#include "primitives/storage/write.hpp"

namespace plait {
namespace {

struct PickedTable {
  Tensor table;
  Picks picks;
};

/// A view of `x`, and the picks of its row-major places `index`.
PickedTable by_place(const char* name, In x, In index) {
  const Tensor places = as_indices(name, x, index);
  if (x.ndim() == 1 || x.is_contiguous())
    return {x.flatten(), {name, index.shape(), {Picks::kIndexed}, {places}, true}};
  // A place is out of range just if its first coordinate is.
  const int64_t row = x.numel() / x.size(0);
  Picks picks{name, index.shape(), {}, {floor_divide(places, row)}, true};
  picks.follows.resize(x.ndim(), Picks::kIndexed);
  for (In column : unravel(remainder(places, row), {x.shape().begin() + 1, x.shape().end()}))
    picks.indices.push_back(column);
  return {x, picks};
}

ScatterReduction reduction_named(const char* name, std::string_view reduce, IncludeSelfOption options) {
  constexpr std::pair<std::string_view, ScatterFold> kFolds[] = {
      {"sum", ScatterFold::sum},      {"prod", ScatterFold::product}, {"mean", ScatterFold::mean},
      {"amax", ScatterFold::maximum}, {"amin", ScatterFold::minimum}, {"max", ScatterFold::maximum},
      {"min", ScatterFold::minimum},
  };
  for (const auto& [known, fold] : kFolds)
    if (reduce == known) return {fold, options.include_self};
  fail<ValueError>(R"({}: reduce is "{}", not "sum", "prod", "mean", "amax" or "amin")", name, reduce);
}

/// The result `y` for `atleast_1d(x)`, in the shape of `x`.
Tensor shaped_as(In x, Tensor y) { return x.ndim() == 0 ? standalone(y.view(Shape())) : std::move(y); }

/// A view of the elements whose indices are all equal.
Tensor main_diagonal(Tensor x) {
  while (x.ndim() > 1) x = x.diagonal(0, -2, -1);
  return x;
}

}  // namespace

Tensor take(In x, In index) {
  // Finding each coordinate costs more than copying an element.
  constexpr int64_t kCostOfPlace = 8;
  const auto [table, picks] = by_place("take", index.numel() > x.numel() / kCostOfPlace ? x.flatten() : x, index);
  return take(table, picks);
}

In put_(In x, In index, In source, Flag accumulate) {
  check_alike("put", x, source);
  if (source.numel() != index.numel())
    fail<ShapeError>("put: the index has {} elements, and the source {}", index.numel(), source.numel());
  const auto [table, picks] = by_place("put", x, index);
  put(table, picks, source.reshape(index.shape()), accumulate ? Combine::add : Combine::replace);
  return x;
}

Tensor put(In x, In index, In source, Flag accumulate) {
  return ordered_as({x}, put_(room_for(x, index, source), index, source, accumulate));
}

In index_copy_(In x, Dim dim, In index, In source) {
  const Tensor table = atleast_1d(x);
  const Picks picks = by_slice("index_copy", table, dim, index);
  put(table, picks, slices_for(table, picks, source), Combine::replace);
  return x;
}

Tensor index_copy(In x, Dim dim, In index, In source) {
  if (is_autocasting()) return autocast({.cpu = Precision::common}, index_copy, x, dim, index, source);
  return index_copy_(room_for(x, index, source), dim, index, source);
}

In index_fill_(In x, Dim dim, In index, const Operand& value) {
  if (value.tensor() != nullptr) check_rank("index_fill", "the value", *value.tensor(), 0);
  const Tensor table = atleast_1d(x);
  Picks picks = by_slice("index_fill", table, dim, index);
  picks.wraps = true;
  put(table, picks, value, Combine::replace);
  return x;
}

Tensor index_fill(In x, Dim dim, In index, const Operand& value) {
  return index_fill_(batched_like(x, index, value).clone(), dim, index, value);
}

Tensor scatter_reduce(In x, Dim dim, In index, In source, std::string_view reduce, IncludeSelfOption options) {
  const ScatterReduction how = reduction_named("scatter_reduce", reduce, options);
  const Tensor table = atleast_1d(x);
  const Picks picks = by_element("scatter_reduce", table, dim, index);
  return shaped_as(x, reduced_at(table, picks, scattered_part(table, picks, source), how));
}

In scatter_reduce_(In x, Dim dim, In index, In source, std::string_view reduce, IncludeSelfOption options) {
  const ScatterReduction how = reduction_named("scatter_reduce", reduce, options);
  const Tensor table = atleast_1d(x);
  const Picks picks = by_element("scatter_reduce", table, dim, index);
  reduce_at(table, picks, scattered_part(table, picks, source), how);
  return x;
}

Tensor index_reduce(In x, Dim dim, In index, In source, std::string_view reduce, IncludeSelfOption options) {
  const ScatterReduction how = reduction_named("index_reduce", reduce, options);
  const Tensor table = atleast_1d(x);
  const Picks picks = by_slice("index_reduce", table, dim, index);
  return shaped_as(x, reduced_at(table, picks, slices_for(table, picks, source), how));
}

In index_reduce_(In x, Dim dim, In index, In source, std::string_view reduce, IncludeSelfOption options) {
  const ScatterReduction how = reduction_named("index_reduce", reduce, options);
  const Tensor table = atleast_1d(x);
  const Picks picks = by_slice("index_reduce", table, dim, index);
  reduce_at(table, picks, slices_for(table, picks, source), how);
  return x;
}

Tensor masked_scatter(In x, In mask, In source) {
  check_mask("masked_scatter", mask);
  check_same_device("masked_scatter", x, mask);
  check_alike("masked_scatter", x, source);
  const Shape shape = broadcast_shapes("masked_scatter", x.shape(), mask.shape());
  const auto whole = [&](In operand) { return operand.shape() == shape ? operand : operand.expand(shape); };
  return spread_by_mask(whole(x), whole(mask), source.ndim() == 1 ? source : source.flatten());
}

Tensor fill(In x, const Operand& value) {
  if (value.tensor() != nullptr) check_rank("fill", "the value", *value.tensor(), 0);
  const Tensor everywhere = constant({}, true, bool_, x.device());
  return ordered_as({x}, x.masked_fill(everywhere, source_for("fill", x, value).to(x.dtype())));
}

In fill_diagonal_(In x, Scalar value, Flag starts_again) {
  const Shape& shape = x.shape();
  if (x.ndim() < 2 || (x.ndim() > 2 && std::ranges::count(shape, shape[0]) != x.ndim()))
    fail<ShapeError>("fill_diagonal_: needs a matrix, or more dimensions of one size, not shape {}", shape);
  if (!starts_again || x.ndim() > 2) {
    main_diagonal(x).fill_(value);
    return x;
  }
  const int64_t period = shape[1] + 1, whole = shape[0] / period * period;
  x.narrow(0, 0, whole).unflatten(0, {whole / period, period}).diagonal(0, 1, 2).fill_(value);
  main_diagonal(x.narrow(0, whole, shape[0] - whole)).fill_(value);
  return x;
}

}  // namespace plait
