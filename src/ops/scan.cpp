// Running totals.

#include "primitives/arithmetic/scan.hpp"

#include "ops/reduction.hpp"

namespace plait {

Tensor cumsum(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumsum, x, dim, options);
  return scan(Reduce::sum, as_total(x, options), wrap_dim("cumsum", dim, x.ndim()));
}

Tensor cumprod(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumprod, x, dim, options);
  return scan(Reduce::prod, as_total(x, options), wrap_dim("cumprod", dim, x.ndim()));
}

}  // namespace plait
