#include "ops/product.hpp"

#include "ops/view.hpp"
#include "primitives/kernels/product.hpp"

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
  const int64_t side = std::max({a.shape()[a.rank() - 2], a.shape().back(), b.shape().back()});
  if (element_size(a.dtype()) >= 4 || !a.device().is_cpu() || side > kTiny) return fusion::matmul(a, b, batch);
  const auto in_wide = [wide = compute_type(a.dtype())](In a, In b) {
    const Shape part = broadcast_shapes("matmul", batch_shape(a.shape()), batch_shape(b.shape()));
    return wrap(fusion::cast(fusion::matmul(fusion::cast(array_of(a), wide), fusion::cast(array_of(b), wide), part),
                             a.dtype()));
  };
  Shape shape = batch;
  shape.resize(batch.size() + 2, side);
  check_shape(name, shape);
  const auto with_all_dims = [&](Array x) {
    while (x.rank() < shape.size()) insert_dim(name, x.layout, 0);
    return wrap(std::move(x));
  };
  return array_of(by_slabs({shape, all_dims(shape.size()) & ~all_dims(batch.size()), kSlabElements}, in_wide,
                           with_all_dims(a), with_all_dims(b)));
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
  const auto as_one = [&](In rows) {
    Shape shape = rows.shape();
    shape.back() = right.back();
    return standalone(multiply(name, rows.flatten(0, -2), b).view(shape));
  };
  if (is_recorded(b)) return as_one(a);
  if (!is_recorded(a) || a.numel() <= kSlabElements) return by_row_slabs(a, right.back(), as_one);
  Tensor y = unrecorded([&] { return by_row_slabs(a, right.back(), as_one); });
  record(name, y,
         wrt(
             a, [](In g, In b) { return matmul(g, b.mT()); }, b));
  return y;
}

Tensor times(In x, Scalar factor) { return is_one(factor) ? x : x * factor; }

/// `factor * x`, in which a factor of 0 clears NaN too.
Tensor weighted_term(In x, Scalar factor) {
  check_factor("addmm", factor, x.dtype());
  if (factor.to<double>() == 0) return where(full({}, false, {.device = Device()}), x, 0);
  return is_one(factor) ? x : x * round_to(x.dtype(), factor);
}

void check_addmm(In x, In a, In b) {
  check_rank("addmm", "the first matrix", a, 2);
  check_rank("addmm", "the second matrix", b, 2);
  check_operands("addmm", a, b);
  check_operands("addmm", x, a);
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
  if (is_autocasting()) return autocast(kLower, addmm, x, a, b, options);
  check_addmm(x, a, b);
  const bool is_plain = is_one(options.alpha) && is_one(options.beta);
  if (auto found = is_plain ? kernels::biased_product("addmm", array_of(a), array_of(b), array_of(x)) : std::nullopt) {
    Tensor y = wrap(std::move(*found));
    record("addmm", y, wrt(x, pass_through), for_left(a, b), for_right(a, b));
    return y;
  }
  if (auto found = kernels::added_product(array_of(a), array_of(b), array_of(x), options.alpha.to<double>(),
                                          options.beta.to<double>())) {
    Tensor y = wrap(std::move(*found));
    const auto scaled = [alpha = options.alpha](auto partial, In other) {
      return wrt(
          partial.input, [alpha, rule = partial.rule](In g, In other) { return times(rule(g, other), alpha); }, other);
    };
    const auto by_x = [beta = options.beta](In g) { return beta.to<double>() == 0 ? zeros_like(g) : times(g, beta); };
    record("addmm", y, wrt(x, by_x), scaled(for_left(a, b), b), scaled(for_right(a, b), a));
    return y;
  }
  const Tensor y = product("addmm", widened(a), widened(b));
  if (!broadcasts_to(x.shape(), y.shape()))
    fail<ShapeError>("addmm: shape {} does not broadcast to the product's {}", x.shape(), y.shape());
  return (weighted_term(widened(x), options.beta) + weighted_term(y, options.alpha)).to(x.dtype()).contiguous();
}

bool try_addmm_in_place(In x, In a, In b, const AddmmOptions& options) {
  check_addmm(x, a, b);
  const Array& target = array_of(x);
  const bool is_apart =
      target.buffer->exports == 0 && target.buffer != array_of(a).buffer && target.buffer != array_of(b).buffer;
  return is_apart && x.is_contiguous() && x.shape() == Shape{a.size(0), b.size(1)} &&
         !autograd::check_write("addmm_", x, is_recorded(a, b)) &&
         kernels::add_product_to(target, array_of(a), array_of(b), options.alpha.to<double>(),
                                 options.beta.to<double>());
}

Tensor cross(In a, In b, std::optional<Dim> dim) {
  if (is_autocasting()) return autocast(kCommonOnGpu, cross, a, b, dim);
  check_operands("cross", a, b);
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
  record("cross", y,
         wrt(
             a, [d](In g, In b) { return cross(b, g, d); }, b),
         wrt(
             b, [d](In g, In a) { return cross(g, a, d); }, a));
  return y;
}

}  // namespace plait
