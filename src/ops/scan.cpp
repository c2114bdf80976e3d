// Running totals and differences.

#include "ops/scan.hpp"

#include "autograd/views.hpp"
#include "ops/reduction.hpp"
#include "primitives/kernels/scan.hpp"
#include "primitives/slabs.hpp"

namespace plait {
namespace {

Tensor scan(Reduce kind, In x, std::size_t dim) {
  if (x.dtype() == bool_) return scan(kind, x.to(int64), dim).to(bool_);
  return wrap(kernels::scan(kind, array_of(x), dim));
}

/// `x` moved `distance` places along its last dimension (backwards if negative), with `fill` in the places left empty.
Tensor shifted(In x, int64_t distance, Scalar fill) {
  Shape gap = x.shape();
  gap.back() = std::min(std::abs(distance), x.size(-1));
  const Tensor rest = x.narrow(-1, distance < 0 ? gap.back() : 0, x.size(-1) - gap.back());
  return distance < 0 ? cat({rest, x.new_full(gap, fill)}, -1) : cat({x.new_full(gap, fill), rest}, -1);
}

/// For each element, the product of those before it in the last dimension.
Tensor product_before(In x) { return shifted(x, 1, 1).cumprod(-1); }

/// `a * b`, where an infinity stands for a product that overflowed, and so gives 0 with a 0.
Tensor times_overflowed(In a, In b) { return where(isinf(a) & (b == 0), 0, a) * where(isinf(b) & (a == 0), 0, b); }

// The gradient at i is the product before i, times s[i] = g[i] + x[i + 1] * s[i + 1]. That recurrence is solved by
// doubling the span at each round, without dividing, so that zeros are no special case.
Tensor cumprod_gradient_by_doubling(In g, In x) {
  Tensor sums = g;
  Tensor factors = shifted(x, -1, 0);
  for (int64_t span = 1; span < x.size(-1); span *= 2) {
    sums = sums + times_overflowed(factors, shifted(sums, -span, 0));
    factors = times_overflowed(factors, shifted(factors, -span, 0));
  }
  return times_overflowed(product_before(x), sums);
}

Tensor composed_cumprod_gradient(In g, In x, std::size_t dim) {
  // Dividing each factor out of the products is much faster, and right if none of them is zero or out of range.
  const Tensor products = x.cumprod(dim);
  Tensor divided = (g * products).flip(dim).cumsum(dim).flip(dim) / x;
  if (((abs(products.detach()) >= finfo(x.dtype()).tiny) & isfinite(divided)).all()) return divided;
  // The product of a span can overflow though no running product does.
  const auto rows = [&](In t) { return t.to(widest_float(x.device())).transpose(dim, -1); };
  return cumprod_gradient_by_doubling(rows(g), rows(x)).transpose(dim, -1);
}

/// Undefined if there is no kernel, or a second derivative needs the composition's history.
Tensor gradient_by_kernel(In g, In rows, bool is_running) {
  auto found = is_recorded(g, rows) ? std::nullopt : kernels::product_gradient(array_of(rows), array_of(g), is_running);
  return found ? wrap(std::move(*found)) : Tensor();
}

/// So many slabs keep the temporaries of a composed gradient to about the size of its result.
constexpr int64_t kProductSlabs = 32;

Tensor cumprod_gradient(In g, In x, std::size_t dim) {
  if (x.ndim() == 0) return g;
  const auto for_lines = [dim](In g, In x) {
    const Tensor found = gradient_by_kernel(g.movedim(dim, -1), x.movedim(dim, -1), true);
    return found.defined() ? found.movedim(-1, dim)
                           : composed_cumprod_gradient(widened(g), widened(x), dim).to(x.dtype());
  };
  return by_slabs(slabs_of(x, dim_bit(dim), kProductSlabs), for_lines, g, x);
}

/// What `diff` joins to one end of `x`.
Tensor diff_end(In x, std::size_t dim, const Operand& end) {
  Shape shape = x.shape();
  shape[dim] = 1;
  if (end.tensor() == nullptr) {
    const DType dtype = result_type({x, end});
    check_fits("diff", end, dtype);
    return x.new_full(shape, end.number(), {dtype});
  }
  const Tensor& part = *end.tensor();
  check_same_device("diff", x, part);
  check_rank("diff", "what is prepended or appended", part, x.ndim());
  shape[dim] = part.size(dim);
  if (part.shape() != shape)
    fail<ShapeError>("diff: shapes {} and {} differ outside dimension {}", x.shape(), part.shape(), dim);
  return part;
}

}  // namespace

Tensor row_product_gradient(In g, In rows) {
  if (Tensor found = gradient_by_kernel(g, rows, false); found.defined()) return found;
  // The product of the others, found without dividing, so that zeros are no special case.
  const auto composed = [](In g, In rows) {
    return (g * (product_before(widened(rows)) * product_before(widened(rows.flip(-1))).flip(-1))).to(rows.dtype());
  };
  return by_slabs(slabs_of(rows, dim_bit(rows.ndim() - 1), kProductSlabs), composed, g, rows);
}

In scan_in_place(Reduce kind, In x, Dim dim) {
  const char* name = kind == Reduce::sum ? "cumsum_" : "cumprod_";
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  const bool recorded = autograd::check_write(name, x, false);
  if (!recorded && array_of(x).is_whole() && x.numel() > 0 && x.dtype() != bool_) {
    kernels::scan_in_place(kind, array_of(x), d);
    return x;
  }
  // The gradient may need the values that are about to be overwritten.
  return x.copy_((kind == Reduce::sum ? cumsum : cumprod)(recorded ? x.clone() : x, dim, {x.dtype()}));
}

Tensor cumsum(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumsum, x, dim, options);
  const std::size_t d = wrap_dim("cumsum", dim, x.ndim());
  const Tensor terms = as_total(x, options);
  Tensor y = scan(Reduce::sum, terms, d);
  record("cumsum", y, wrt(terms, [d](In g) { return g.flip(d).cumsum(d).flip(d); }));
  return y;
}

Tensor cumprod(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumprod, x, dim, options);
  const std::size_t d = wrap_dim("cumprod", dim, x.ndim());
  const Tensor factors = as_total(x, options);
  Tensor y = scan(Reduce::prod, factors, d);
  const auto rule = [d](In g, In x) { return cumprod_gradient(g, x, d); };
  record("cumprod", y, wrt(factors, rule, factors));
  return y;
}

Tensor diff(In x, int64_t n, Dim dim, const std::optional<Operand>& prepend, const std::optional<Operand>& append) {
  if (x.ndim() == 0) fail<DimensionError>("diff: needs a tensor with a dimension, not a 0-d one");
  if (n < 0) fail<ValueError>("diff: n must not be negative, but is {}", n);
  const std::size_t d = wrap_dim("diff", dim, x.ndim());
  std::vector<Tensor> parts{x};
  if (prepend) parts.insert(parts.begin(), diff_end(x, d, *prepend));
  if (append) parts.push_back(diff_end(x, d, *append));
  Tensor y = parts.size() == 1 || n == 0 ? x : cat(parts, d);
  if (n == 0) return y.clone();
  if (n >= y.size(d) || y.numel() == 0) return y.narrow(d, 0, std::max<int64_t>(y.size(d) - n, 0)).clone();
  for (int64_t round = 0; round < n; ++round) {
    const Tensor later = y.narrow(d, 1, y.size(d) - 1);
    const Tensor earlier = y.narrow(d, 0, y.size(d) - 1);
    y = y.dtype() == bool_ ? later != earlier : later - earlier;
  }
  return y;
}

}  // namespace plait
