#include "primitives/selection/sort.hpp"

#include <algorithm>

#include "array/result_order.hpp"
#include "fusion/observation.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/search.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// Along the last dimension. Every backend can.
ValuesAndIndices sort_rows(In rows, bool descending) {
  const Array& x = array_of(rows);
  if (fusion::awaits_observation()) [[unlikely]] {
    ValuesAndIndices sorted;
    fusion::observed("sort", {&x}, [&] { return array_of((sorted = sort_rows(rows, descending)).values); });
    return sorted;
  }
  Array values = empty_array(x.shape(), x.dtype(), x.device());
  Array indices = empty_array(x.shape(), int64, x.device());
  if (x.numel() > 0) {
    const Array dense = fusion::filled_contiguous(x);
    const int64_t length = x.rank() == 0 ? 1 : x.shape().back();
    fusion::submit(
        x.device(), x.numel(), &Backend::sort,
        Sort{x.numel() / length, length, descending, dense.start(), values.buffer->memory(), indices.buffer->memory()});
  }
  return {wrap(std::move(values)), wrap(std::move(indices))};
}

kernels::KernelCall<ir::SortFirst> ask_first(In rows, bool descending, int64_t count) {
  return kernels::ask(ir::SortFirst{descending, count}, {&array_of(rows)});
}

kernels::KernelCall<ir::SelectRank> ask_rank(In rows, bool descending, int64_t rank) {
  return kernels::ask(ir::SelectRank{descending, rank}, {&array_of(rows)});
}

Tensor place_of_rank(In rows, bool descending, int64_t rank) {
  const Shape shape = ending_in(rows.shape(), {1});
  return wrap(kernels::granted("sort", ask_rank(rows, descending, rank).result({shape, int64})));
}

/// Whether a sort puts `a` before `b` and they do not tie.
Tensor sorts_before(In a, In b, bool descending) { return descending ? ~(b >= a) & ~isnan(b) : ~(a >= b) & ~isnan(a); }

/// The first `count` of one long row. Only those are sorted, once the last of them has been selected.
ValuesAndIndices first_by_selecting(In row, bool descending, int64_t count) {
  const Tensor place = place_of_rank(row, descending, count - 1);
  const Tensor last = row.gather(-1, place);
  const Tensor wins_tie = coordinates(row.shape(), row.ndim() - 1, row.device()) <= place;
  const Tensor is_chosen = where(wins_tie, ~sorts_before(last, row, descending), sorts_before(row, last, descending));
  const Tensor places = nonzero_places(is_chosen).view(ending_in(row.shape(), {-1}));
  const auto [values, order] = sort_rows(row.gather(-1, places), descending);
  return {values, places.gather(-1, order)};
}

/// The first `count` of each row, in order. They may be views of all.
ValuesAndIndices first_of_rows(In rows, bool descending, int64_t count) {
  const int64_t length = rows.size(-1);
  if (count > 0) {
    const Shape shape = ending_in(rows.shape(), {count});
    if (auto first = ask_first(rows, descending, count).results<2>({{{shape, rows.dtype()}, {shape, int64}}}))
      return {wrap(std::move((*first)[0])), wrap(std::move((*first)[1]))};
  }
  if (count > 0 && count <= length / 2 && length == rows.numel() && length > kSlabElements &&
      ask_rank(rows, descending, 0))
    return first_by_selecting(rows.contiguous(), descending, count);
  ValuesAndIndices all = sort_rows(rows, descending);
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
      is_last && x.is_contiguous() && (count == length || (count > 0 && ask_first(x, descending, count)));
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
  Dims order = dim_range(0, x.ndim());
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  const std::size_t moved = std::find(order.begin(), order.end(), static_cast<int64_t>(d)) - order.begin();
  const auto [values, indices] = first_of_lines(x.permute(order), moved, descending, x.size(d));
  const auto restore = [&](In found) { return wrap(array_of(found).with_layout({x.shape(), strides, 0})); };
  return {restore(values), restore(indices)};
}

struct FirstInOrder {
  const char* name;
  std::size_t dim;
  bool descending;
  std::optional<int64_t> count;

  ValuesAndIndices run(In x) const {
    if (x.ndim() == 0) return sort_rows(x, descending);
    const Tensor data = is_recorded(x) ? x.detach() : x;
    return count ? first_of_lines(data, dim, descending, *count) : sort_as_it_lies(data, dim, descending);
  }

  ValuesAndIndices batched(const Batcher& batch, In x) const {
    const Tensor all = batch.leading(x);
    if (x.ndim() == 0) return {all.clone(), zeros_like(all, {int64})};
    return compute(FirstInOrder{name, dim + 1, descending, count}, all);
  }

  void derive(const ValuesAndIndices& y, In x) const {
    const auto rule = [d = dim, shape = x.shape()](In g, In indices) {
      return batched_like(g, indices).new_zeros(shape).scatter_(d, indices, g);
    };
    record(name, y.values, tangents([&](In t) { return t.gather(dim, y.indices); }), wrt(x, rule, y.indices));
  }
};

struct PlacesInOrder {
  std::optional<Tensor> kernel(In rows, In ranks) const {
    // Each selection makes a few passes, and a sort costs about as much as this many.
    constexpr int64_t kMostSelected = 4;
    if (ranks.numel() == 0 || ranks.numel() > kMostSelected || !ask_rank(rows, false, 0)) return {};
    const Tensor dense = rows.contiguous();
    std::vector<Tensor> places;
    for (const int64_t rank : ranks.to_vector<int64_t>()) places.push_back(place_of_rank(dense, false, rank));
    return places.size() == 1 ? places[0] : cat(places, -1);
  }

  Tensor twin(In rows, In ranks) const { return argsort(rows).index_select(-1, ranks); }

  Tensor batched(const Batcher& batch, In rows, In ranks) const {
    return batch.has(ranks) ? batch.leading(twin(rows, ranks)) : compute(*this, batch.leading(rows), ranks);
  }
};

}  // namespace

ValuesAndIndices first_in_order(const char* name, In x, std::size_t dim, bool descending,
                                std::optional<int64_t> count) {
  return plait::apply(FirstInOrder{name, dim, descending, count}, x);
}

Tensor places_in_order(In rows, In ranks) { return compute(PlacesInOrder{}, rows, ranks); }

}  // namespace plait
