// Sorts and running totals.

#include "ops/reduction.hpp"

namespace plait {
namespace {

Tensor scan(Reduce kind, In x, std::size_t dim) {
  if (x.dtype() == bool_) return scan(kind, x.to(int64), dim).to(bool_);
  return wrap(fusion::scan(kind, array_of(x), dim));
}

/// `x` moved `distance` places along its last dimension (backwards if negative), with `fill` in the places left empty.
Tensor shifted(In x, int64_t distance, Scalar fill) {
  Shape gap = x.shape();
  gap.back() = std::min(std::abs(distance), x.size(-1));
  const Tensor rest = x.narrow(-1, distance < 0 ? gap.back() : 0, x.size(-1) - gap.back());
  return distance < 0 ? cat({rest, x.new_full(gap, fill)}, -1) : cat({x.new_full(gap, fill), rest}, -1);
}

// The gradient at i is the product before i, times s[i] = g[i] + x[i + 1] * s[i + 1]. That recurrence is solved by
// doubling the span at each round, without dividing, so that zeros are no special case.
Tensor cumprod_gradient(In g, In x) {
  Tensor sums = g;
  Tensor factors = shifted(x, -1, 0);
  for (int64_t span = 1; span < x.size(-1); span *= 2) {
    sums = sums + factors * shifted(sums, -span, 0);
    factors = factors * shifted(factors, -span, 0);
  }
  return product_before(x) * sums;
}

ValuesAndIndices first_in_order(const char* name, In x, Dim dim, bool descending, std::optional<int64_t> count) {
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.size(d);
  if (count && (*count < 0 || *count > length))
    fail<ValueError>("{}: cannot take {} from a dimension of size {}", name, *count, length);
  auto [sorted, order] = fusion::sort(array_of(x.detach().transpose(d, -1)), descending);
  const auto restore = [&](Array& rows) {
    const Tensor whole = wrap(std::move(rows)).transpose(d, -1);
    return (count && x.ndim() > 0 ? whole.narrow(d, 0, *count).clone() : whole.contiguous()).detach();
  };
  ValuesAndIndices result{restore(sorted), restore(order)};
  const auto rule = [d, shape = x.shape()](In g, In indices) { return g.new_zeros(shape).scatter_add_(d, indices, g); };
  record(name, result.values, wrt(x, rule, result.indices));
  return result;
}

}  // namespace

Tensor product_before(In x) { return shifted(x, 1, 1).cumprod(-1); }

ValuesAndIndices sort(In x, Dim dim, Flag descending) { return first_in_order("sort", x, dim, descending, {}); }

Tensor argsort(In x, Dim dim, Flag descending) {
  return first_in_order("argsort", x.detach(), dim, descending, {}).indices;
}

ValuesAndIndices topk(In x, int64_t k, Dim dim, Flag largest) { return first_in_order("topk", x, dim, largest, k); }

Tensor cumsum(In x, Dim dim, DTypeOption options) {
  const std::size_t d = wrap_dim("cumsum", dim, x.ndim());
  const Tensor terms = as_total(x, options);
  Tensor y = scan(Reduce::sum, terms, d);
  record("cumsum", y, wrt(terms, [d](In g) { return g.flip(d).cumsum(d).flip(d); }));
  return y;
}

Tensor cumprod(In x, Dim dim, DTypeOption options) {
  const std::size_t d = wrap_dim("cumprod", dim, x.ndim());
  const Tensor factors = as_total(x, options);
  Tensor y = scan(Reduce::prod, factors, d);
  const auto rule = [d](In g, In x) {
    if (x.ndim() == 0) return g;
    return cumprod_gradient(widened(g).transpose(d, -1), widened(x).transpose(d, -1)).transpose(d, -1);
  };
  record("cumprod", y, wrt(factors, rule, factors));
  return y;
}

}  // namespace plait
