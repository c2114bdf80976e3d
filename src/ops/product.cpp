#include "fusion/affine.hpp"
#include "ops/common.hpp"

namespace plait {
namespace {

void check_operands(const char* name, In a, In b) {
  check_same_device(name, a, b);
  check_same_dtype(name, a, b);
  check_not_bool(name, array_of(a).dtype());
}

bool is_transposed(const Array& x) { return x.layout.strides[x.rank() - 2] == 1 && x.layout.strides.back() != 1; }

/// `a @ b`, laid out transposed if asked, so that a gradient lies as its operand does and needs no copy.
Tensor laid_out(bool transposed, In a, In b) { return transposed ? matmul(b.mT(), a.mT()).mT() : matmul(a, b); }

/// Whether the matrix `a` is far larger than its operand and result in each item of the batch `b`.
bool dwarfs_columns(In a, In b) { return b.size(-1) <= std::min(a.size(0), a.size(1)) / 4; }

/// The gradient of a matrix `a` that multiplies a batch `b`, as one product whose sum runs through the batch too.
Tensor summed_over_batch(bool transposed, In g, In b) {
  return laid_out(transposed, g.movedim(-2, 0).flatten(1), b.mT().flatten(0, -2));
}

auto for_left(In a, In b) {
  const bool joins = array_of(b).rank() > 2 && a.ndim() == 2 && dwarfs_columns(a, b);
  const auto rule = [joins, t = is_transposed(array_of(a))](In g, In b) {
    return joins ? summed_over_batch(t, g, b) : laid_out(t, g, b.mT());
  };
  return wrt(a, rule, b);
}

auto for_right(In a, In b) {
  const auto rule = [t = is_transposed(array_of(b))](In g, In a) { return laid_out(t, a.mT(), g); };
  return wrt(b, rule, a);
}

Array multiply_batches(const char* name, const Array& a, const Array& b) {
  const Shape batch = broadcast_shapes(name, batch_shape(a.shape()), batch_shape(b.shape()));
  // The CPU would widen tiny matrices one by one.
  constexpr int64_t kTiny = 8;
  const DType wide = compute_type(a.dtype());
  if (element_size(a.dtype()) >= 4 || !a.device().is_cpu() ||
      std::max({a.shape()[a.rank() - 2], a.shape().back(), b.shape().back()}) > kTiny)
    return fusion::matmul(a, b, batch);
  return fusion::cast(fusion::matmul(fusion::cast(a, wide), fusion::cast(b, wide), batch), a.dtype());
}

/// Of two tensors of at least two dimensions each.
Tensor multiply(const char* name, In a, In b) {
  const Array& left = array_of(a);
  const Array& right = array_of(b);
  const bool is_batched = left.rank() > 2 || right.rank() > 2;
  Tensor y = wrap(is_batched ? multiply_batches(name, left, right) : fusion::matmul(left, right, Shape()));
  record(name, y, for_left(a, b), for_right(a, b));
  return y;
}

Tensor product(const char* name, In a, In b) {
  check_operands(name, a, b);
  const Shape& left = array_of(a).shape();
  const Shape& right = array_of(b).shape();
  if (left.empty() || right.empty())
    fail<DimensionError>("{}: cannot multiply {} by {}: each needs a dimension; use * for a number", name, left, right);
  const int64_t inner = right[right.size() == 1 ? 0 : right.size() - 2];
  if (left.back() != inner)
    fail<ShapeError>(
        "{}: cannot multiply {} by {}: inner sizes {} and {} differ; if the second is stored as [out, in], transpose "
        "it",
        name, left, right, left.back(), inner);

  if (right.size() == 1) return standalone(product(name, a, b.unsqueeze(1)).squeeze(-1));
  if (left.size() == 1) return standalone(product(name, a.unsqueeze(0), b).squeeze(-2));
  // Too few columns to fill a tile are worth copying into the rows of one product.
  if (left.size() == 2 && right.size() > 2 && right.back() > 1 && right.back() <= 8 && dwarfs_columns(a, b))
    return standalone(product(name, b.mT(), a.mT()).mT().contiguous());
  if (left.size() == 2 || right.size() > 2) return multiply(name, a, b);
  // One tall product is faster than a batch, and its gradient needs no sum over the batch.
  Shape shape = left;
  shape.back() = right.back();
  return standalone(multiply(name, a.flatten(0, -2), b).view(shape));
}

/// `factor * x`, in which a factor of 0 clears NaN too.
Tensor weighted_term(In x, Scalar factor) {
  check_factor("addmm", factor, x.dtype());
  if (factor.to<double>() == 0) return where(full({}, false, {.device = Device()}), x, 0);
  return is_one(factor) ? x : x * round_to(x.dtype(), factor);
}

std::size_t cross_dim(In a, std::optional<Dim> dim) {
  if (dim) return wrap_dim("cross", *dim, a.ndim());
  const auto* found = std::find(a.shape().begin(), a.shape().end(), 3);
  if (found == a.shape().end()) fail<ShapeError>("cross: shape {} has no dimension of size 3", a.shape());
  return found - a.shape().begin();
}

}  // namespace

Tensor matmul(In a, In b) { return product("matmul", a, b); }

Tensor mm(In a, In b) {
  check_rank("mm", "the first operand", a, 2);
  check_rank("mm", "the second operand", b, 2);
  return product("mm", a, b);
}

Tensor bmm(In a, In b) {
  check_rank("bmm", "the first operand", a, 3);
  check_rank("bmm", "the second operand", b, 3);
  if (a.size(0) != b.size(0))
    fail<ShapeError>("bmm: the batches of {} and {} differ; matmul broadcasts them", a.shape(), b.shape());
  return product("bmm", a, b);
}

Tensor mv(In matrix, In vector) {
  check_rank("mv", "the matrix", matrix, 2);
  check_rank("mv", "the vector", vector, 1);
  return product("mv", matrix, vector);
}

Tensor dot(In a, In b) {
  check_operands("dot", a, b);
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
  check_rank("addmm", "the first matrix", a, 2);
  check_rank("addmm", "the second matrix", b, 2);
  check_operands("addmm", a, b);
  check_operands("addmm", x, a);
  if (is_one(options.alpha) && is_one(options.beta) && a.size(1) == b.size(0) &&
      fusion::has_affine_kernel(array_of(a), array_of(b), array_of(x))) {
    Tensor y = wrap(fusion::affine("addmm", array_of(a), array_of(b), array_of(x)));
    record("addmm", y, wrt(x, pass_through), for_left(a, b), for_right(a, b));
    return y;
  }
  const Tensor y = product("addmm", widened(a), widened(b));
  if (!broadcasts_to(x.shape(), y.shape()))
    fail<ShapeError>("addmm: shape {} does not broadcast to the product's {}", x.shape(), y.shape());
  return (weighted_term(widened(x), options.beta) + weighted_term(y, options.alpha)).to(x.dtype()).contiguous();
}

Tensor cross(In a, In b, std::optional<Dim> dim) {
  check_operands("cross", a, b);
  check_rank("cross", "the second operand", b, a.ndim());
  const std::size_t d = cross_dim(a, dim);
  if (a.ndim() == 0 || a.size(d) != 3 || b.size(d) != 3)
    fail<ShapeError>("cross: shapes {} and {} must have size 3 in dimension {}", a.shape(), b.shape(), d);
  broadcast_shapes("cross", a.shape(), b.shape());
  const std::vector<Tensor> u = widened(a).unbind(d);
  const std::vector<Tensor> v = widened(b).unbind(d);
  return stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]}, d).to(a.dtype());
}

}  // namespace plait
