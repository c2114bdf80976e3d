// Differences between neighbours.

#include <plait/ops/order.hpp>

#include "primitives/common.hpp"

namespace plait {
namespace {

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
