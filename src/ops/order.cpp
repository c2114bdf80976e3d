// Sorts, and the parts of a sort that can be had for less.

#include "ops/order.hpp"

#include <algorithm>

#include "array/result_order.hpp"
#include "primitives/kernels/granted.hpp"
#include "primitives/kernels/search.hpp"
#include "primitives/kernels/sort.hpp"
#include "primitives/pick.hpp"
#include "primitives/slabs.hpp"

namespace plait {
namespace {

Tensor place_of_rank(In rows, bool descending, int64_t rank) {
  return wrap(kernels::granted("sort", kernels::select_rank(array_of(rows), descending, rank)));
}

ValuesAndIndices as_tensors(std::pair<Array, Array>&& found) {
  return {wrap(std::move(found.first)), wrap(std::move(found.second))};
}

/// Whether a sort puts `a` before `b` and they do not tie.
Tensor sorts_before(In a, In b, bool descending) { return descending ? ~(b >= a) & ~isnan(b) : ~(a >= b) & ~isnan(a); }

/// The first `count` of one long row. Only those are sorted, once the last of them has been selected.
ValuesAndIndices first_by_selecting(In row, bool descending, int64_t count) {
  const Tensor place = place_of_rank(row, descending, count - 1);
  const Tensor last = row.gather(-1, place);
  const Tensor wins_tie = coordinates(row.shape(), row.ndim() - 1, row.device()) <= place;
  const Tensor is_chosen = where(wins_tie, ~sorts_before(last, row, descending), sorts_before(row, last, descending));
  Shape shape = row.shape();
  shape.back() = -1;
  const Tensor places = nonzero_places(is_chosen).view(shape);
  const auto [values, order] = as_tensors(kernels::sort(array_of(row.gather(-1, places)), descending));
  return {values, places.gather(-1, order)};
}

/// The first `count` of each row, in order. They may be views of all.
ValuesAndIndices first_of_rows(In rows, bool descending, int64_t count) {
  const int64_t length = rows.size(-1);
  if (auto first = kernels::sort_first(array_of(rows), descending, count))
    return {wrap(std::move((*first)[0])), wrap(std::move((*first)[1]))};
  if (count > 0 && count <= length / 2 && length == rows.numel() && length > kSlabElements &&
      kernels::takes_select_rank(array_of(rows), descending))
    return first_by_selecting(rows.contiguous(), descending, count);
  ValuesAndIndices all = as_tensors(kernels::sort(array_of(rows), descending));
  if (count == length) return all;
  return {all.values.narrow(-1, 0, count), all.indices.narrow(-1, 0, count)};
}

/// The first `count` along dimension `d` of `x`, which has no history. The results are row-major.
ValuesAndIndices first_of_lines(In x, std::size_t d, bool descending, int64_t count) {
  const int64_t length = x.size(d);
  const bool is_last = static_cast<int64_t>(d) + 1 == x.ndim();
  const auto of_lines = [&](In lines) -> ValuesAndIndices {
    if (is_last) return first_of_rows(lines, descending, count);
    const auto [values, indices] = first_of_rows(lines.transpose(d, -1), descending, count);
    return {values.transpose(d, -1), indices.transpose(d, -1)};
  };
  const bool has_no_temporaries =
      is_last && x.is_contiguous() && (count == length || kernels::takes_sort_first(array_of(x), descending, count));
  // The results of a whole sort are large, so its slabs may be too.
  constexpr int64_t kSortSlabs = 24;
  ValuesAndIndices result =
      has_no_temporaries ? of_lines(x)
                         : by_slabs(slabs_of(x, dim_bit(d), count == length ? kSortSlabs : INT64_MAX), of_lines, x);
  for (Tensor* found : {&result.values, &result.indices})
    *found = array_of(*found).is_whole() ? standalone(std::move(*found)) : row_major_copy(*found);
  return result;
}

/// A whole sort, whose results lie in the order of dimensions that `x` has.
ValuesAndIndices sort_as_it_lies(In x, std::size_t d, bool descending) {
  const Shape strides = permuted_strides(array_of(x));
  if (strides.empty()) return first_of_lines(x, d, descending, x.size(d));
  Dims order;
  for (int64_t dim = 0; dim < x.ndim(); ++dim) order.push_back(dim);
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  const std::size_t moved = std::find(order.begin(), order.end(), static_cast<int64_t>(d)) - order.begin();
  const auto [values, indices] = first_of_lines(x.permute(order), moved, descending, x.size(d));
  const auto restore = [&](In found) { return wrap(array_of(found).with_layout({x.shape(), strides, 0})); };
  return {restore(values), restore(indices)};
}

ValuesAndIndices first_in_order(const char* name, In x, Dim dim, bool descending, std::optional<int64_t> count) {
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.size(d);
  if (count && (*count < 0 || *count > length))
    fail<ValueError>("{}: cannot take {} from a dimension of size {}", name, *count, length);
  const Tensor data = x.requires_grad() ? x.detach() : x;
  ValuesAndIndices result = x.ndim() == 0 ? as_tensors(kernels::sort(array_of(x), descending))
                            : count       ? first_of_lines(data, d, descending, *count)
                                          : sort_as_it_lies(data, d, descending);
  const auto rule = [d, shape = x.shape()](In g, In indices) { return g.new_zeros(shape).scatter_(d, indices, g); };
  record(name, result.values, wrt(x, rule, result.indices));
  return result;
}

}  // namespace

Tensor places_in_order(In rows, In ranks) {
  // Each selection makes a few passes, and a sort costs about as much as this many.
  constexpr int64_t kMostSelected = 4;
  if (ranks.numel() == 0 || ranks.numel() > kMostSelected || !kernels::takes_select_rank(array_of(rows), false))
    return argsort(rows).index_select(-1, ranks);
  const Tensor dense = rows.contiguous();
  std::vector<Tensor> places;
  for (const int64_t rank : ranks.to_vector<int64_t>()) places.push_back(place_of_rank(dense, false, rank));
  return places.size() == 1 ? places[0] : cat(places, -1);
}

ValuesAndIndices sort(In x, Dim dim, Flag descending) { return first_in_order("sort", x, dim, descending, {}); }

Tensor argsort(In x, Dim dim, Flag descending) {
  return first_in_order("argsort", x.detach(), dim, descending, {}).indices;
}

ValuesAndIndices topk(In x, int64_t k, Dim dim, Flag largest) { return first_in_order("topk", x, dim, largest, k); }

}  // namespace plait
