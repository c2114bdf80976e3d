#include "primitives/selection/sort.hpp"

namespace plait {

ValuesAndIndices sort(In x, Dim dim, Flag descending) {
  return first_in_order("sort", x, wrap_dim("sort", dim, x.ndim()), descending, {});
}

Tensor argsort(In x, Dim dim, Flag descending) {
  return first_in_order("argsort", x.detach(), wrap_dim("argsort", dim, x.ndim()), descending, {}).indices;
}

ValuesAndIndices topk(In x, int64_t k, Dim dim, Flag largest) {
  const std::size_t d = wrap_dim("topk", dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.size(d);
  if (k < 0 || k > length) fail<ValueError>("topk: cannot take {} from a dimension of size {}", k, length);
  return first_in_order("topk", x, d, largest, k);
}

}  // namespace plait
