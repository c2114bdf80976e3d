// Scans other than plain sums and products, and those in place.

#include "primitives/arithmetic/running.hpp"

#include <plait/ops/order.hpp>

#include "primitives/arithmetic/scan.hpp"

namespace plait {
namespace {

ValuesAndIndices extremes_so_far(const char* name, In x, Dim dim, bool is_max) {
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  if (x.ndim() == 0) return {x.clone(), zeros_like(x, {int64})};
  return running_extremes(x, d, is_max);
}

In scan_own_dtype(const char* name, Reduce kind, In x, Dim dim, DTypeOption options) {
  if (options.dtype && *options.dtype != x.dtype())
    fail<TypeError>("{}: in place, dtype must be the tensor's {}, not {}", name, x.dtype(), *options.dtype);
  return scan_in_place(kind, x, dim);
}

}  // namespace

ValuesAndIndices cummax(In x, Dim dim) { return extremes_so_far("cummax", x, dim, true); }
ValuesAndIndices cummin(In x, Dim dim) { return extremes_so_far("cummin", x, dim, false); }

Tensor logcumsumexp(In x, Dim dim) {
  check_floating("logcumsumexp", x.dtype());
  const std::size_t d = wrap_dim("logcumsumexp", dim, x.ndim());
  return x.ndim() == 0 ? x.clone() : running_log_sums(widened(x), d).to(x.dtype());
}

In cumsum_(In x, Dim dim, DTypeOption options) { return scan_own_dtype("cumsum_", Reduce::sum, x, dim, options); }
In cumprod_(In x, Dim dim, DTypeOption options) { return scan_own_dtype("cumprod_", Reduce::prod, x, dim, options); }

}  // namespace plait
