#include "ops/in_place.hpp"

#include "primitives/arithmetic/product.hpp"

namespace plait {
namespace {

void check_addmm(In x, In a, In b) {
  check_rank("addmm", "the first matrix", a, 2);
  check_rank("addmm", "the second matrix", b, 2);
  check_factors("addmm", a, b);
  check_factors("addmm", x, a);
}

std::size_t cross_dim(In a, std::optional<Dim> dim) {
  if (dim) return wrap_dim("cross", *dim, a.ndim());
  const auto* found = std::find(a.shape().begin(), a.shape().end(), 3);
  if (found == a.shape().end()) fail<ShapeError>("cross: shape {} has no dimension of size 3", a.shape());
  return found - a.shape().begin();
}

}  // namespace

Tensor matmul(In a, In b) {
  if (is_autocasting()) return autocast(kLower, matmul, a, b);
  return product("matmul", a, b);
}

Tensor mm(In a, In b) {
  if (is_autocasting()) return autocast(kLower, mm, a, b);
  check_rank("mm", "the first operand", a, 2);
  check_rank("mm", "the second operand", b, 2);
  return product("mm", a, b);
}

Tensor bmm(In a, In b) {
  if (is_autocasting()) return autocast(kLower, bmm, a, b);
  check_rank("bmm", "the first operand", a, 3);
  check_rank("bmm", "the second operand", b, 3);
  if (a.size(0) != b.size(0))
    fail<ShapeError>("bmm: the batches of {} and {} differ; matmul broadcasts them", a.shape(), b.shape());
  return product("bmm", a, b);
}

Tensor mv(In matrix, In vector) {
  if (is_autocasting()) return autocast(kLowerOnGpu, mv, matrix, vector);
  check_rank("mv", "the matrix", matrix, 2);
  check_rank("mv", "the vector", vector, 1);
  return product("mv", matrix, vector);
}

Tensor dot(In a, In b) {
  if (is_autocasting()) return autocast(kCommonOnGpu, dot, a, b);
  check_factors("dot", a, b);
  if (a.shape() != b.shape()) fail<ShapeError>("dot: shapes {} and {} differ", a.shape(), b.shape());
  return sum(widened(a) * widened(b)).to(a.dtype());
}

Tensor outer(In a, In b) {
  check_rank("outer", "the first operand", a, 1);
  check_rank("outer", "the second operand", b, 1);
  check_same_device("outer", a, b);
  return a.unsqueeze(1) * b;
}

Tensor addmm(In x, In a, In b, AddmmOptions options) {
  if (is_autocasting()) return autocast(kLower, addmm, x, a, b, options);
  check_addmm(x, a, b);
  return add_product(x, a, b, options);
}

bool try_shortcut(std::string_view name, In x, In a, In b, const AddmmOptions& options) {
  if (name != "addmm") return false;
  check_addmm(x, a, b);
  return try_add_product_to(x, a, b, options);
}

Tensor cross(In a, In b, std::optional<Dim> dim) {
  if (is_autocasting()) return autocast(kCommonOnGpu, cross, a, b, dim);
  check_factors("cross", a, b);
  check_rank("cross", "the second operand", b, a.ndim());
  const std::size_t d = cross_dim(a, dim);
  if (a.ndim() == 0 || a.size(d) != 3 || b.size(d) != 3)
    fail<ShapeError>("cross: shapes {} and {} must have size 3 in dimension {}", a.shape(), b.shape(), d);
  const Shape shape = broadcast_shapes("cross", a.shape(), b.shape());
  const auto multiply = [d](In a, In b) {
    const std::vector<Tensor> u = a.unbind(d);
    const std::vector<Tensor> v = b.unbind(d);
    const auto component = [&](int i, int j) {
      return (widened(u[i]) * widened(v[j]) - widened(u[j]) * widened(v[i])).to(a.dtype());
    };
    return stack({component(1, 2), component(2, 0), component(0, 1)}, d);
  };
  // A step on a part of a large storage may not wait, so each would store its result.
  Tensor y = unrecorded([&] { return by_slabs({shape, dim_bit(d), slab_elements(a.device())}, multiply, a, b); });
  record("cross", y, tangents([&](In t) { return cross(t, b, d); }, [&](In t) { return cross(a, t, d); }),
         wrt(
             a, [d](In g, In b) { return cross(b, g, d); }, b),
         wrt(
             b, [d](In g, In a) { return cross(g, a, d); }, a));
  return y;
}

}  // namespace plait
