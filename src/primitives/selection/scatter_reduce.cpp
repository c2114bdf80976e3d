#include "primitives/selection/scatter_reduce.hpp"

#include <algorithm>

#include "autograd/views.hpp"
#include "primitives/selection/count.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

int64_t indexed_dim(const Picks& picks) {
  return std::ranges::find(picks.follows, Picks::kIndexed) - picks.follows.begin();
}

/// The part of `table` that `picks` can reach, since they may be smaller in the dimensions that they follow.
Tensor reached_part(Tensor table, const Picks& picks) {
  for (int64_t d = 0; d < table.ndim(); ++d)
    if (d != indexed_dim(picks) && table.size(d) > picks.shape[d]) table = table.narrow(d, 0, picks.shape[d]);
  return table;
}

/// What leaves any value of `dtype` as it is.
Scalar identity_for(ScatterFold fold, DType dtype) {
  if (fold != ScatterFold::maximum && fold != ScatterFold::minimum) return fold == ScatterFold::product ? 1 : 0;
  const bool is_least = fold == ScatterFold::maximum;
  if (is_floating_point(dtype)) return is_least ? -kInfinity : kInfinity;
  if (dtype == bool_) return !is_least;
  return is_least ? Scalar(iinfo(dtype).min) : Scalar(iinfo(dtype).max);
}

/// How many values arrive at each place of `part`, with a size of 1 wherever that cannot change.
/// With `checks` off, a bad index may go unnoticed.
Tensor arrival_counts(In part, const Picks& picks, bool checks = true) {
  Shape shape = part.shape();
  const Picks distinct = without_runs(picks, shape);
  const int64_t length = picks.shape[indexed_dim(picks)], bins = part.size(indexed_dim(picks));
  In places = distinct.indices[0];
  const bool is_one_line = numel(shape) == bins && numel(distinct.shape) == length && places.numel() == length;
  if (!checks && is_one_line && !picks.wraps && !is_batched(picks) && counts_quickly(places, bins))
    return count_values(picks.operation, places, 0, bins).view(shape);
  const DType dtype = length <= INT32_MAX ? int32 : int64;
  return put(constant(shape, 0, dtype, part.device(), picks.indices[0]), distinct, 1, Combine::add);
}

Tensor fold_pair(ScatterFold fold, In a, In b) {
  return fold == ScatterFold::product ? a * b : fold == ScatterFold::maximum ? maximum(a, b) : minimum(a, b);
}

// The twin of the kernels. The values are sorted by index, each run of one index is folded by doubling the span, and
// the last of the run, which holds its total, wins an ordinary scatter.
void fold_by_sorting(In table, const Picks& picks, In values, ScatterFold fold) {
  const int64_t dim = indexed_dim(picks), length = picks.shape[dim];
  Shape shape = table.shape();
  const Picks distinct = without_runs(picks, shape);
  const auto [places, order] = distinct.indices[0].expand(distinct.shape).sort(dim);
  Tensor totals = widened(values).expand(picks.shape).gather(dim, order.expand(picks.shape));
  for (int64_t span = 1; span < length; span *= 2) {
    const int64_t rest = length - span;
    const Tensor is_same_run = places.narrow(dim, span, rest) == places.narrow(dim, 0, rest);
    if (holds_everywhere(~is_same_run)) break;
    const Tensor earlier = where(is_same_run, totals.narrow(dim, 0, rest), identity_for(fold, totals.dtype()));
    totals =
        cat({totals.narrow(dim, 0, span), fold_pair(fold, totals.narrow(dim, span, rest), earlier.to(totals))}, dim);
  }
  const Picks sorted = along(picks.operation, picks.shape, dim, places);
  put(table, sorted, fold_pair(fold, take(table, sorted), totals), Combine::replace);
}

/// A product or an extreme that includes the table's elements, in place.
void fold_into(In table, const Picks& picks, In values, ScatterFold fold) {
  if (!try_fold_picked(table, picks, values, fold)) fold_by_sorting(table, picks, values, fold);
}

/// In place, for a `table` that no value or index lies on. Only a sum or a mean is quick to differentiate so.
void reduce_directly(In table, const Picks& picks, In values, ScatterReduction how) {
  const ScatterFold fold = how.fold;
  const Tensor part = reached_part(table, picks);
  // A mean's table is always a copy, so a bad index can wait for the scatter.
  const Tensor counts = fold == ScatterFold::mean ? arrival_counts(part, picks, false) : Tensor();
  if (!how.includes_table) {
    const Scalar identity = identity_for(fold, table.dtype());
    // Where whole runs share an index, finding the places is cheap, and each is then written once.
    const bool is_shared =
        picks.indices[0].numel() < numel(picks.shape) || layout_of(picks.indices[0]).may_overlap_itself();
    if (counts.defined() || (is_shared && numel(picks.shape) > part.numel())) {
      part.masked_fill_((counts.defined() ? counts : arrival_counts(part, picks)) > 0, identity);
    } else {
      put(table, picks, identity, Combine::replace);
    }
  }
  if (fold != ScatterFold::sum && fold != ScatterFold::mean) return fold_into(table, picks, values, fold);
  put(table, picks, values, Combine::add);
  if (fold == ScatterFold::sum) return;
  const Tensor divisor = how.includes_table ? counts + 1 : maximum(counts, 1);
  part.copy_(table.is_floating_point() ? widened(part) / divisor : floor_divide(part, divisor));
}

Tensor with_room(In table, const Picks& picks, In values) { return row_major_copy(batched_like(table, picks, values)); }

/// Those that equal an extreme share its gradient.
void record_extremes(In y, In table, const Picks& picks, In values, bool includes_table) {
  const auto rule = [bare = without_indices(picks), includes_table](autograd::Backward& given) {
    In g = given.gradients[0];
    const Tensor own = given.saved[0].detach(), arrived = given.saved[1].detach(), found = given.saved[2].detach();
    const Picks places = with_indices(bare, {given.saved[3]});
    const Tensor is_chosen = arrived == take(found, places);
    const DType dtype = working_type(g.dtype());
    // Without the table's elements, a place that no value reaches keeps its own, even if that is NaN.
    const Tensor is_own =
        includes_table ? own == found
                       : put(batched_like(own, places).new_ones(own.shape(), {bool_}), places, false, Combine::replace);
    const Tensor ties = put(with_room(is_own.to(dtype), places, is_chosen), places, is_chosen, Combine::add);
    const Tensor shares = g / ties;
    return std::vector{given.wanted[0] ? shares * is_own : Tensor(),
                       given.wanted[1] ? take(shares, places) * is_chosen : Tensor()};
  };
  record_many(picks.operation, {&y, 1}, std::array{table, values}, std::array{table, values, y, picks.indices[0]},
              rule);
}

/// The product of the `values`, none of them 0, that arrive at each place of a table like `table`.
Tensor products_of_nonzero(In table, const Picks& picks, In values) {
  Tensor y = unrecorded([&] {
    Tensor ones = batched_like(table, picks, values).new_ones(table.shape(), {values.dtype()});
    fold_into(ones, picks, values, ScatterFold::product);
    return ones;
  });
  const auto rule = [bare = without_indices(picks)](In g, In factors, In products, In indices) {
    return take(g * products, with_indices(bare, {indices})) / factors;
  };
  record(picks.operation, y, wrt(values, rule, values, y, picks.indices[0]));
  return y;
}

bool may_share_memory(In a, In b) { return shares_storage(a, b) || example_of(a).buffer->exports > 0; }

}  // namespace

Tensor reduced_at(In table, const Picks& picks, In values, ScatterReduction how) {
  const auto compute = [&](In from, In arriving) {
    Tensor y = with_room(from, picks, arriving);
    reduce_directly(y, picks, arriving, how);
    return y;
  };
  if (how.fold == ScatterFold::mean) {
    if (table.dtype() == bool_) fail<TypeError>("{}: bools have no mean; convert them first", picks.operation);
    // A sum in half precision could overflow.
    return compute(widened(table), widened(values)).to(table.dtype());
  }
  if (how.fold == ScatterFold::sum || !is_recorded(table, values)) return compute(table, values);
  if (how.fold != ScatterFold::product) {
    Tensor y = unrecorded([&] { return compute(table, values); });
    record_extremes(y, table, picks, values, how.includes_table);
    return y;
  }
  // The quick rule divides by each factor. Beside zeros, the twin's parts give the derivatives of every order.
  if (!is_free_to_read(values.device()) || !holds_everywhere(values.detach() != 0)) return compute(table, values);
  const Tensor start = how.includes_table ? table : put(with_room(table, picks, {}), picks, 1, Combine::replace);
  return (products_of_nonzero(table, picks, widened(values)) * start).to(table.dtype()).contiguous();
}

void reduce_at(In table, const Picks& picks, In values, ScatterReduction how) {
  check_distinct_elements(picks.operation, table);
  const bool is_recorded_write = autograd::check_write(picks.operation, table, is_recorded(values));
  const bool is_one_write = how.includes_table && how.fold != ScatterFold::mean;
  const bool is_direct =
      is_recorded_write
          ? is_one_write && how.fold == ScatterFold::sum
          : is_one_write || (how.fold != ScatterFold::mean && !is_batched(picks, values) &&
                             !may_share_memory(table, values) && !may_share_memory(table, picks.indices[0]));
  if (is_direct) return reduce_directly(table, picks, values, how);
  // The gradient needs the elements that are about to be overwritten.
  const auto kept = [&](In x) { return is_recorded_write && shares_storage(x, table) ? x.clone() : x; };
  store_result(picks.operation, table, reduced_at(kept(table), picks, kept(values), how));
}

}  // namespace plait
