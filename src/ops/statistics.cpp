// Spreads, norms and quantiles.

#include <cmath>

#include "ops/reduction.hpp"

namespace plait {
namespace {

/// In the working type.
Tensor variance(const char* name, In x, const Dims& dims, const VarianceOptions& options) {
  check_floating(name, x.dtype());
  const Fold fold(name, x, dims, options.keepdim);
  const Tensor wide = widened(x);
  // The deviations sum to zero, so no first derivative passes through the mean; second derivatives do.
  const auto deviations = [dims](In x) { return x - x.mean(dims, true); };
  const double freedom = std::max(static_cast<double>(fold.count()) - options.correction, 0.0);
  Tensor y = unrecorded([&] { return square(deviations(wide)).sum(dims, options.keepdim) / freedom; });
  const auto rule = [=](In g, In x) { return fold.kept(g) * (2 / freedom) * deviations(x); };
  record(name, y, wrt(wide, rule, wide));
  return y;
}

/// `p`-norm for a finite `p` other than 0, in the working type.
Tensor power_norm(const Fold& fold, In x, double p) {
  Tensor y = unrecorded([&] { return pow(fold.run(Reduce::sum, p == 2 ? square(x) : pow(abs(x), p)), 1 / p); });
  // As in PyTorch, the slope at zero is zero. The stand-ins keep 0 / 0 out of second derivatives too.
  const auto rule = [fold, p](In g, In x, In y) {
    const Tensor is_zero = fold.kept(y) == 0;
    const Tensor ratio = x / where(is_zero, 1, fold.kept(y));
    const Tensor scale = where(is_zero, 0, fold.kept(g));
    return scale * (p == 2 ? ratio : sign(x) * pow(where(x == 0, 1, abs(ratio)), p - 1));
  };
  record("norm", y, wrt(x, rule, x, y));
  return y;
}

/// The places in each sorted row for the fractions `q`; the last place, where NaN sorts, if the row has one.
Tensor quantile_ranks(In sorted, In q) {
  const int64_t last = sorted.size(-1) - 1;
  // A product wider than `q` would keep its rounding error, and put 0.7f of 10 short of place 7. But float32 cannot
  // tell the places of a long row apart.
  const Tensor fractions = last < (1 << 24) ? widened(q) : q.to(widest_float(q.device()));
  return where(isnan(sorted.narrow(-1, last, 1)), last, fractions * last);
}

}  // namespace

Tensor var(In x, const Dims& dims, VarianceOptions options) { return variance("var", x, dims, options).to(x.dtype()); }

Tensor std(In x, const Dims& dims, VarianceOptions options) {
  const Tensor squared = variance("std", x, dims, options);
  // As in PyTorch, constant data has a gradient of zero instead of NaN.
  const Tensor is_constant = squared == 0;
  return where(is_constant, 0, sqrt(where(is_constant, 1, squared))).to(x.dtype());
}

Tensor norm(In x, double p, const Dims& dims, Flag keepdim, DTypeOption options) {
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
  const Tensor rows = fold.to_rows(x);
  const Tensor largest = fold.run(Reduce::argmax, x).reshape(Shape(rows.shape().begin(), rows.shape().end() - 1));
  const auto [sorted, order] = rows.detach().sort();
  const Tensor index = where(isnan(sorted.select(-1, -1)), largest, order.select(-1, (fold.count() - 1) / 2));
  return {standalone(rows.gather(-1, index.unsqueeze(-1)).view(fold.result_shape())), index.view(fold.result_shape())};
}

Tensor median(In x) {
  if (x.numel() == 0 && x.is_floating_point()) return x.mean();
  const Fold fold("median", x, {}, false);
  Tensor y = unrecorded([&] { return median(x.flatten(), 0).values; });
  const auto rule = [fold](In g, In x, In y) { return share_among_ties(fold, g, x, y); };
  record("median", y, wrt(x, rule, x, y));
  return y;
}

Tensor quantile(In x, const Operand& q, std::optional<Dim> dim, Flag keepdim, QuantileOptions options) {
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

  const Tensor sorted = widened(fold.to_rows(x)).sort().values;
  const Tensor ranks = quantile_ranks(sorted, fractions.to(x.device()).flatten());
  const auto at = [&](In places) { return sorted.gather(-1, places.to(int64)); };
  Tensor values = at(method == "higher" ? ceil(ranks) : method == "nearest" ? round(ranks) : floor(ranks));
  if (method == "linear" || method == "midpoint") {
    const Tensor above = at(ceil(ranks));
    const Tensor between = method == "linear" ? lerp(values, above, ranks - floor(ranks)) : lerp(values, above, 0.5);
    // Between two equal infinities there is no gap to measure.
    values = where(isinf(values) & (values == above), values, between);
  }
  Shape shape = fold.result_shape();
  if (fractions.ndim() > 0) shape.insert_at(0, fractions.numel());
  return standalone(values.movedim(-1, 0).contiguous().view(shape).to(x.dtype()));
}

}  // namespace plait
