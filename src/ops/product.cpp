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

/// Of two tensors of at least two dimensions each.
Tensor multiply(const char* name, In a, In b) {
  const Array& left = array_of(a);
  const Array& right = array_of(b);
  const auto batch_of = [](const Array& x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const bool is_batched = left.rank() > 2 || right.rank() > 2;
  Tensor y =
      wrap(fusion::matmul(left, right, is_batched ? broadcast_shapes(name, batch_of(left), batch_of(right)) : Shape()));
  record(name, y,
         wrt(
             a, [t = is_transposed(left)](In g, In b) { return laid_out(t, g, b.mT()); }, b),
         wrt(
             b, [t = is_transposed(right)](In g, In a) { return laid_out(t, a.mT(), g); }, a));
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
  if (left.size() == 2 || right.size() > 2) return multiply(name, a, b);
  // One tall product is faster than a batch, and its gradient needs no sum over the batch.
  Shape shape = left;
  shape.back() = right.back();
  return standalone(multiply(name, a.flatten(0, -2), b).view(shape));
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

}  // namespace plait
