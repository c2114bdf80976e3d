// Elements that are chosen by their rank: medians, quantiles and modes.

#include <plait/ops/elementwise.hpp>
#include <plait/ops/statistics.hpp>

#include "ops/reduction.hpp"
#include "primitives/arithmetic/running.hpp"
#include "primitives/selection/sort.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// False only if it is cheap to know that no example has one.
bool may_have_nan(In x) {
  if (!x.is_floating_point() || x.numel() == 0) return false;
  return !is_free_to_read(x.device()) || static_cast<bool>(isnan(all_examples(x)).any());
}

/// The fractional places for the fractions `q` in sorted rows of up to `length`, whose `last` places count.
Tensor quantile_ranks(int64_t length, const Operand& last, In q) {
  // A product wider than `q` would keep its rounding error, and put 0.7f of 10 short of place 7. But float32 cannot
  // tell the places of a long row apart.
  return mul(length <= (1 << 24) ? widened(q) : q.to(widest_float(q.device())), last);
}

/// The indices along `dim` that `find` gives for rows of `x`.
template <class F>
Tensor places_along(In x, std::size_t dim, const F& find) {
  const auto of_lines = [&](In lines) { return find(lines.movedim(dim, -1).contiguous()).movedim(-1, dim); };
  return by_slabs(slabs_of(x, dim_bit(dim)), of_lines, x.detach());
}

/// The place in each sorted row of its last number, or 0 if it is all NaN.
Tensor last_ranks(In rows) { return maximum(eq(rows, rows).sum(-1, true) - 1, 0); }

/// As `places_in_order`, with a row of `ranks` for each of the `rows`.
Tensor places_of_own_ranks(In rows, In ranks) {
  const auto find = [](In rows, In ranks) {
    return rows.numel() == rows.size(-1) ? places_in_order(rows, ranks.flatten()) : argsort(rows).gather(-1, ranks);
  };
  return by_slabs(slabs_of(rows, dim_bit(rows.ndim() - 1)), find, rows, ranks);
}

Tensor places_of_rank(In rows, int64_t rank) { return places_in_order(rows, full({1}, rank, {int64, rows.device()})); }

/// A row with a NaN gives its first one.
Tensor median_places(In rows) {
  Tensor middle = places_of_rank(rows, (rows.size(-1) - 1) / 2);
  if (!may_have_nan(rows)) return middle;
  const Tensor largest = rows.argmax(-1, true);
  return where(isnan(rows.gather(-1, largest)), largest, middle);
}

Tensor nanmedian_places(In rows) {
  if (!may_have_nan(rows)) return places_of_rank(rows, (rows.size(-1) - 1) / 2);
  return places_of_own_ranks(rows, last_ranks(rows) >> 1);
}

/// A row with a NaN gives its last one, which sorts last, for each of the `ranks`.
Tensor quantile_places(In rows, In ranks) {
  if (!may_have_nan(rows)) return places_in_order(rows, ranks);
  const auto [sorted, order] = rows.sort();
  const int64_t last = rows.size(-1) - 1;
  return order.gather(-1, where(isnan(sorted.narrow(-1, last, 1)), last, ranks));
}

/// The end of the first of the longest runs in each sorted row.
Tensor mode_places(In rows) {
  const auto [sorted, order] = rows.sort();
  const int64_t rest = rows.size(-1) - 1;
  if (rest == 0) return order;
  // These are for the places after the first.
  const Tensor places = arange(1, rest + 1, {.device = rows.device()});
  const Tensor starts = where(sorted.narrow(-1, 1, rest) == sorted.narrow(-1, 0, rest), 0, places);
  const auto [most, ends] = max_with_indices(places - running_extremes(starts, rows.ndim() - 1, true).values, -1, true);
  return order.gather(-1, where(most > 0, ends + 1, 0));
}

/// The element of each line along `dim` whose place `find` gives, for dense rows that are not empty.
ValuesAndIndices choose_along(const char* name, In x, Dim dim, bool keepdim, const std::function<Tensor(In)>& find) {
  const Fold fold(name, x, int64_t{dim}, keepdim);
  if (fold.count() == 0)
    fail<ShapeError>("{}: there are no elements to choose from along dimension {} of shape {}", name, int64_t{dim},
                     x.shape());
  const Tensor lines = x.ndim() == 0 ? x.unsqueeze(0) : x;
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  const Tensor index = places_along(lines, d, find);
  return {standalone(lines.gather(d, index).view(fold.result_shape())),
          index.reshape(fold.result_shape()).contiguous()};
}

Tensor median_of_all(const char* name, In x, Tensor (*find)(In)) {
  check_not_bool(name, x.dtype());
  if (x.numel() == 0 && x.is_floating_point()) return x.mean();
  Tensor y = unrecorded([&] { return choose_along(name, x.flatten(), 0, false, find).values; });
  if (is_recorded(x)) record_among_ties(name, Fold(name, x, {}, false), y, x);
  return y;
}

Tensor quantiles(const char* name, bool skips_nan, In x, const Operand& q, std::optional<Dim> dim, bool keepdim,
                 QuantileOptions options) {
  check_floating(name, x.dtype());
  const std::string_view method = options.interpolation;
  if (method != "linear" && method != "lower" && method != "higher" && method != "midpoint" && method != "nearest")
    fail<ValueError>(R"({}: "{}" is not "linear", "lower", "higher", "midpoint" or "nearest")", name, method);
  const Fold fold(name, x, dims_of(dim), keepdim);
  if (fold.count() == 0) fail<ShapeError>("{}: there are no elements to choose from in shape {}", name, x.shape());
  const Tensor fractions = to_tensor(q, widest_float(x.device()), Device());
  check_floating(name, fractions.dtype());
  if (fractions.ndim() > 0) check_rank(name, "q", fractions, 1);
  check_each(name, fractions, (fractions >= 0) & (fractions <= 1), "q must be within [0, 1]");

  const Tensor lines = dim && x.ndim() > 0 ? x : x.flatten();
  const std::size_t d = dim ? wrap_dim(name, *dim, x.ndim()) : 0;
  const Tensor last = skips_nan && may_have_nan(x) ? last_ranks(lines.detach().movedim(d, -1)) : Tensor();
  const Tensor ranks = quantile_ranks(fold.count(), last.defined() ? Operand(last) : Operand(fold.count() - 1),
                                      fractions.to(x.device()).flatten());
  const bool interpolates = method == "linear" || method == "midpoint";
  const Tensor below = method == "higher" ? ceil(ranks) : method == "nearest" ? round(ranks) : floor(ranks);
  const Tensor wanted = (interpolates ? cat({below, ceil(ranks)}, -1) : below).to(int64);
  const auto chosen = [&] {
    if (last.defined() && wanted.size(-1) > fold.count()) return lines.movedim(d, -1).sort().values.gather(-1, wanted);
    const Tensor places = last.defined()
                              ? places_of_own_ranks(lines.detach().movedim(d, -1), wanted).movedim(-1, d)
                              : places_along(lines, d, [&](In rows) { return quantile_places(rows, wanted); });
    return lines.gather(d, places).movedim(d, -1);
  };
  Tensor values = widened(chosen());
  if (interpolates) {
    const Tensor above = values.narrow(-1, ranks.size(-1), ranks.size(-1));
    values = values.narrow(-1, 0, ranks.size(-1));
    // Between two equal infinities there is no gap to measure, nor is there beside a NaN.
    const Tensor has_no_gap = isnan(above.detach() - values.detach());
    values = lerp(values, above, where(has_no_gap, 0, method == "linear" ? ranks - below : full_like(ranks, 0.5)));
  }
  Shape shape = fold.result_shape();
  if (fractions.ndim() > 0) shape.insert_at(0, fractions.numel());
  return standalone(values.movedim(-1, 0).contiguous().view(shape).to(x.dtype()));
}

}  // namespace

ValuesAndIndices median(In x, Dim dim, Flag keepdim) {
  check_not_bool("median", x.dtype());
  return choose_along("median", x, dim, keepdim, median_places);
}

ValuesAndIndices nanmedian(In x, Dim dim, Flag keepdim) {
  check_not_bool("nanmedian", x.dtype());
  return choose_along("nanmedian", x, dim, keepdim, nanmedian_places);
}

Tensor median(In x) { return median_of_all("median", x, median_places); }
Tensor nanmedian(In x) { return median_of_all("nanmedian", x, nanmedian_places); }

ValuesAndIndices kthvalue(In x, int64_t k, Dim dim, Flag keepdim) {
  return choose_along("kthvalue", x, dim, keepdim, [k](In rows) {
    if (k < 1 || k > rows.size(-1)) fail<ValueError>("kthvalue: k must be from 1 to {}, not {}", rows.size(-1), k);
    return places_of_rank(rows, k - 1);
  });
}

ValuesAndIndices mode(In x, Dim dim, Flag keepdim) { return choose_along("mode", x, dim, keepdim, mode_places); }

Tensor quantile(In x, const Operand& q, std::optional<Dim> dim, Flag keepdim, QuantileOptions options) {
  if (is_autocasting()) return autocast(kSingleOnCpu, quantile, x, q, dim, keepdim, options);
  return quantiles("quantile", false, x, q, dim, keepdim, options);
}

Tensor nanquantile(In x, const Operand& q, std::optional<Dim> dim, Flag keepdim, QuantileOptions options) {
  if (is_autocasting()) return autocast(kSingleOnCpu, nanquantile, x, q, dim, keepdim, options);
  return quantiles("nanquantile", true, x, q, dim, keepdim, options);
}

}  // namespace plait
