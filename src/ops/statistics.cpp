// Spreads, norms and quantiles.

#include <cmath>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/reduction.hpp>

#include "ops/reduction.hpp"
#include "primitives/selection/sort.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// The variance, and then `finish` of that in the working type.
Tensor spread(const char* name, In x, const Dims& dims, const VarianceOptions& options, Tensor (*finish)(In)) {
  check_floating(name, x.dtype());
  const Fold fold(name, x, dims, options.keepdim);
  // The deviations sum to zero, so no first derivative passes through the mean; second derivatives do.
  const auto deviations = [dims](In x) {
    const Tensor wide = widened(x);
    return wide - wide.mean(dims, true);
  };
  const double freedom = std::max(static_cast<double>(fold.count()) - options.correction, 0.0);
  const auto variance = [&](In x, bool keepdim) { return square(deviations(x)).sum(dims, keepdim) / freedom; };
  const auto finished = [&](In variance) { return finish(variance).to(x.dtype()); };
  if (!is_recorded(x)) return fold.by_slabs([&](In x, bool keepdim) { return finished(variance(x, keepdim)); }, x);
  const Tensor y = unrecorded([&] { return fold.by_slabs(variance, x); });
  const auto rule = [=](In g, In x) {
    const auto gradient = [&](In g, In x) { return (g * (2 / freedom) * deviations(x)).to(x.dtype()); };
    return by_slabs(fold.slabs(x.device()), gradient, fold.kept(g), x);
  };
  const auto tangent = [&](In t) { return (deviations(x) * t).sum(dims, options.keepdim) * (2 / freedom); };
  record(name, y, tangents(tangent), wrt(x, rule, x));
  return finished(y);
}

/// `p`-norm for a finite `p` other than 0, in the working type.
Tensor power_norm(const Fold& fold, In x, double p) {
  Tensor y = unrecorded([&] {
    return finish_totals(fold.run(Reduce::sum, p == 2 ? square(x) : pow(abs(x), p)),
                         [p](In sums) { return pow(sums, 1 / p); });
  });
  // As in PyTorch, the slope at zero is zero. The stand-ins keep 0 / 0 out of second derivatives too.
  const auto rule = [fold, p](In g, In x, In y) {
    const Tensor is_zero = fold.kept(y) == 0;
    const Tensor ratio = x / where(is_zero, 1, fold.kept(y));
    const Tensor scale = where(is_zero, 0, fold.kept(g));
    return scale * (p == 2 ? ratio : sign(x) * pow(where(x == 0, 1, abs(ratio)), p - 1));
  };
  const auto tangent = [&](In t) { return fold.sum_kept(rule(ones_like(y), x, y) * t).view(y.shape()); };
  record("norm", y, tangents(tangent), wrt(x, rule, x, y));
  return y;
}

/// The fractional places in a sorted row of `length` for the fractions `q`.
Tensor quantile_ranks(int64_t length, In q) {
  // A product wider than `q` would keep its rounding error, and put 0.7f of 10 short of place 7. But float32 cannot
  // tell the places of a long row apart.
  return (length <= (1 << 24) ? widened(q) : q.to(widest_float(q.device()))) * (length - 1);
}

/// The indices along `dim` that `find` gives for rows of `x`.
template <class F>
Tensor places_along(In x, std::size_t dim, const F& find) {
  const auto of_lines = [&](In lines) { return find(lines.movedim(dim, -1).contiguous()).movedim(-1, dim); };
  return by_slabs(slabs_of(x, dim_bit(dim)), of_lines, x.detach());
}

/// A row with a NaN gives its last one, which sorts last, for each of the `ranks`.
Tensor quantile_places(In rows, In ranks) {
  if (is_free_to_read(rows.device()) && !isnan(all_examples(rows)).any()) return places_in_order(rows, ranks);
  const auto [sorted, order] = rows.sort();
  const int64_t last = rows.size(-1) - 1;
  return order.gather(-1, where(isnan(sorted.narrow(-1, last, 1)), last, ranks));
}

}  // namespace

Tensor var(In x, const Dims& dims, VarianceOptions options) { return spread("var", x, dims, options, pass_through); }

Tensor std(In x, const Dims& dims, VarianceOptions options) {
  return spread("std", x, dims, options, [](In squared) {
    // As in PyTorch, constant data has a gradient of zero instead of NaN.
    const Tensor is_constant = squared == 0;
    return where(is_constant, 0, sqrt(where(is_constant, 1, squared)));
  });
}

Tensor norm(In x, double p, const Dims& dims, Flag keepdim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, norm, x, p, dims, keepdim, options);
  const DType dtype = options.dtype.value_or(x.dtype());
  check_floating("norm", x.dtype());
  check_floating("norm", dtype);
  if (std::isnan(p)) fail<ValueError>("norm: p is NaN");
  const Fold fold("norm", x, dims, keepdim);
  const Tensor wide = widened(x.to(dtype));
  if (p == 0) return sum(where(isnan(wide), 1, sign(abs(wide))), dims, keepdim).to(dtype);
  if (fold.count() == 0 && (p < 0 || std::isinf(p)))
    fail<ShapeError>("norm: a p of {} needs elements, but shape {} has none", p, x.shape());
  if (std::isfinite(p)) return power_norm(fold, wide, p).to(dtype);
  return (p > 0 ? amax(abs(wide), dims, keepdim) : amin(abs(wide), dims, keepdim)).to(dtype);
}

ValuesAndIndices median(In x, Dim dim, Flag keepdim) {
  check_not_bool("median", x.dtype());
  const Fold fold("median", x, int64_t{dim}, keepdim);
  if (fold.count() == 0)
    fail<ShapeError>("median: there are no elements to choose from along dimension {} of shape {}", int64_t{dim},
                     x.shape());
  const Tensor lines = x.ndim() == 0 ? x.unsqueeze(0) : x;
  const std::size_t d = wrap_dim("median", dim, x.ndim());
  const Tensor middle = full({1}, (fold.count() - 1) / 2, {int64, x.device()});
  const Tensor index = places_along(lines, d, [&](In rows) {
    // A NaN counts as the largest.
    const Tensor largest = rows.argmax(-1, true);
    return where(isnan(rows.gather(-1, largest)), largest, places_in_order(rows, middle));
  });
  return {standalone(lines.gather(d, index).view(fold.result_shape())),
          index.reshape(fold.result_shape()).contiguous()};
}

Tensor median(In x) {
  if (x.numel() == 0 && x.is_floating_point()) return x.mean();
  const Fold fold("median", x, {}, false);
  Tensor y = unrecorded([&] { return median(x.flatten(), 0).values; });
  record_among_ties("median", fold, y, x);
  return y;
}

Tensor quantile(In x, const Operand& q, std::optional<Dim> dim, Flag keepdim, QuantileOptions options) {
  if (is_autocasting()) return autocast(kSingleOnCpu, quantile, x, q, dim, keepdim, options);
  check_floating("quantile", x.dtype());
  const std::string_view method = options.interpolation;
  if (method != "linear" && method != "lower" && method != "higher" && method != "midpoint" && method != "nearest")
    fail<ValueError>(R"(quantile: "{}" is not "linear", "lower", "higher", "midpoint" or "nearest")", method);
  const Fold fold("quantile", x, dims_of(dim), keepdim);
  if (fold.count() == 0) fail<ShapeError>("quantile: there are no elements to choose from in shape {}", x.shape());
  const Tensor fractions = to_tensor(q, widest_float(x.device()), Device());
  check_floating("quantile", fractions.dtype());
  if (fractions.ndim() > 0) check_rank("quantile", "q", fractions, 1);
  check_each("quantile", fractions, (fractions >= 0) & (fractions <= 1), "q must be within [0, 1]");

  const Tensor lines = dim && x.ndim() > 0 ? x : x.flatten();
  const std::size_t d = dim ? wrap_dim("quantile", *dim, x.ndim()) : 0;
  const Tensor ranks = quantile_ranks(fold.count(), fractions.to(x.device()).flatten());
  const bool interpolates = method == "linear" || method == "midpoint";
  const Tensor below = method == "higher" ? ceil(ranks) : method == "nearest" ? round(ranks) : floor(ranks);
  const Tensor wanted = (interpolates ? cat({below, ceil(ranks)}) : below).to(int64);
  const Tensor places = places_along(lines, d, [&](In rows) { return quantile_places(rows, wanted); });
  Tensor values = widened(lines.gather(d, places).movedim(d, -1));
  if (interpolates) {
    const Tensor above = values.narrow(-1, ranks.numel(), ranks.numel());
    values = values.narrow(-1, 0, ranks.numel());
    // Between two equal infinities there is no gap to measure, nor is there beside a NaN.
    const Tensor has_no_gap = isnan(above.detach() - values.detach());
    values = lerp(values, above, where(has_no_gap, 0, method == "linear" ? ranks - below : full_like(ranks, 0.5)));
  }
  Shape shape = fold.result_shape();
  if (fractions.ndim() > 0) shape.insert_at(0, fractions.numel());
  return standalone(values.movedim(-1, 0).contiguous().view(shape).to(x.dtype()));
}

}  // namespace plait
