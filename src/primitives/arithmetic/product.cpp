#include "primitives/arithmetic/product.hpp"

#include "autograd/views.hpp"
#include "core/limits.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/product.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/quantized/layers.hpp"
#include "primitives/storage/view.hpp"
#include "primitives/support/inference.hpp"

namespace plait {
namespace {

/// `multiply(x)`, which takes the rows of `x` as one matrix and gives `width` results for each. If that would copy
/// them, it gets a slab at a time.
template <class F>
Tensor by_row_slabs(In x, int64_t width, const F& multiply) {
  const Layout& layout = layout_of(x);
  const int64_t depth = layout.shape.back();
  if (layout.rank() < 3 || layout.numel() <= kSlabElements || layout.reshaped({layout.numel() / depth, depth}))
    return multiply(x);
  // With fewer, the other operand would be read too often.
  constexpr int64_t kLeastRows = 512;
  const int64_t rows = std::max(slab_elements(x.device()) / std::max(depth, width), kLeastRows);
  return by_slabs({layout.shape, dim_bit(layout.rank() - 1), std::min(rows, layout.numel() / depth) * depth}, multiply,
                  x);
}

bool is_transposed(In x) {
  const Shape& strides = layout_of(x).strides;
  return strides[strides.size() - 2] == 1 && strides.back() != 1;
}

/// `a @ b`, laid out transposed if asked, so that a gradient lies as its operand does and needs no copy.
Tensor laid_out(bool transposed, In a, In b) { return transposed ? matmul(b.mT(), a.mT()).mT() : matmul(a, b); }

/// Whether the matrix `a` is far larger than its operand and result in each item of the batch `b`.
bool dwarfs_columns(In a, In b) { return b.size(-1) <= std::min(a.size(0), a.size(1)) / 4; }

/// The gradient of a matrix `a` that multiplies a batch `b`, as one product whose sum runs through the batch too.
Tensor summed_over_batch(bool transposed, In g, In b) {
  return laid_out(transposed, g.movedim(-2, 0).flatten(1), b.mT().flatten(0, -2));
}

auto for_left(In a, In b) {
  const bool joins = layout_of(b).rank() > 2 && a.ndim() == 2 && dwarfs_columns(a, b);
  const auto rule = [joins, t = is_transposed(a), shared = autograd::SharedOperand(a)](Tensor g, Tensor b) {
    shared.join(g, b, -1);
    return joins ? summed_over_batch(t, g, b) : laid_out(t, g, b.mT());
  };
  return wrt(a, rule, b);
}

auto for_right(In a, In b) {
  const auto rule = [t = is_transposed(b), shared = autograd::SharedOperand(b)](Tensor g, Tensor a) {
    shared.join(g, a, -2);
    return laid_out(t, a.mT(), g);
  };
  return wrt(b, rule, a);
}

Access matrices(const Array& x, const Shape& batch) {
  fusion::evaluate(*x.buffer);
  if (batch.empty()) return {x.buffer->memory(), x.dtype(), x.layout.offset, x.layout.strides};
  return x.access(followed_by(batch, {x.shape()[x.rank() - 2], x.shape().back()}));
}

/// Of two arrays of at least two dimensions, whose leading ones broadcast to `batch`. Every backend can.
Array multiply_arrays(const Array& a, const Array& b, const Shape& batch) {
  if (fusion::awaits_observation()) [[unlikely]]
    return fusion::observed("matmul", {&a, &b}, [&] { return multiply_arrays(a, b, batch); });
  const int64_t m = a.shape()[a.rank() - 2];
  const int64_t k = a.shape().back();
  const int64_t n = b.shape().back();
  const Shape shape = followed_by(batch, {m, n});
  check_shape("matmul", shape);
  if (k == 0 || numel(shape) == 0) return fusion::full(shape, 0, a.dtype(), a.device());
  Product product{batch, m, n, k, matrices(a, batch), matrices(b, batch), nullptr};
  Array result = empty_array(shape, a.dtype(), a.device());
  product.out = result.buffer->memory();
  const double elements = static_cast<double>(result.numel()) * k / kernels::kMultiplicationsPerElement;
  fusion::submit(a.device(), elements, &Backend::matmul, product);
  return result;
}

Array multiply_batches(const char* name, const Array& a, const Array& b) {
  const Shape batch = broadcast_shapes(name, batch_shape(a.shape()), batch_shape(b.shape()));
  // The CPU would widen tiny matrices one by one.
  constexpr int64_t kTiny = 8;
  const int64_t side = std::max({a.shape()[a.rank() - 2], a.shape().back(), b.shape().back()});
  if (element_size(a.dtype()) >= 4 || !a.device().is_cpu() || side > kTiny) return multiply_arrays(a, b, batch);
  const auto in_wide = [wide = compute_type(a.dtype())](In a, In b) {
    const Shape part = broadcast_shapes("matmul", batch_shape(a.shape()), batch_shape(b.shape()));
    return wrap(fusion::cast(multiply_arrays(fusion::cast(array_of(a), wide), fusion::cast(array_of(b), wide), part),
                             a.dtype()));
  };
  const Shape shape = followed_by(batch, {side, side});
  check_shape(name, shape);
  const auto with_all_dims = [&](Array x) {
    while (x.rank() < shape.size()) insert_dim(name, x.layout, 0);
    return wrap(std::move(x));
  };
  return array_of(by_slabs({shape, all_dims(shape.size()) & ~all_dims(batch.size()), kSlabElements}, in_wide,
                           with_all_dims(a), with_all_dims(b)));
}

kernels::Work product_work(const char* operation, const Array& a, const Array& b) {
  const double multiplications = static_cast<double>(a.numel()) * static_cast<double>(b.shape()[1]);
  return {multiplications / kernels::kMultiplicationsPerElement, operation};
}

/// Whether the sizes agree, for a matrix `b`, and `bias` is null or a whole row of the product.
bool is_row_of(const Array* bias, const Array& a, const Array& b) {
  return a.shape().back() == b.shape()[0] && (bias == nullptr || bias->shape() == Shape{b.shape()[1]});
}

/// `a @ b + bias`, if a kernel takes it.
std::optional<Array> biased_product(const char* operation, const Array& a, const Array& b, const Array* bias,
                                    const ir::BiasedProduct& settings) {
  if (!is_row_of(bias, a, b)) return {};
  return kernels::ask(settings, {&a, &b, bias})
      .pending_result({ending_in(a.shape(), {b.shape()[1]}), a.dtype()}, product_work(operation, a, b));
}

/// Whether `x` is a model's parameter, or a view of one.
bool is_parameter(In x) {
  const detail::TensorImpl& impl = impl_of(impl_of(x).base.defined() ? impl_of(x).base : x);
  return impl.requires_grad && !impl.grad_fn;
}

/// Of two tensors of at least two dimensions each.
struct Multiply {
  const char* name;

  Tensor run(In a, In b) const {
    const Array &left = array_of(a), &right = array_of(b);
    if (left.rank() > 2 || right.rank() > 2) return wrap(multiply_batches(name, left, right));
    if (left.dtype() == float32 && static_cast<double>(left.shape()[0]) * right.shape()[1] >= kSmallElements) {
      if (auto found = biased_product(name, left, right, nullptr, {false, is_parameter(b) && is_inference(a, b)}))
        return wrap(std::move(*found));
    }
    return wrap(multiply_arrays(left, right, Shape()));
  }

  Tensor batched(const Batcher& batch, In a, In b) const {
    const std::size_t rank = broadcast_shapes(name, batch_shape(a.shape()), batch_shape(b.shape())).size() + 2;
    const Tensor left = batch.aligned(a, rank), right = batch.aligned(b, rank);
    // An outer product, as the gradient of a weight for one example is, can fuse with what takes it.
    if (a.size(-1) == 1) return left * right;
    // The examples' columns are the rows of one product.
    if (left.ndim() == 2 && b.size(-1) == 1) return product(name, right.mT(), left.mT()).mT();
    return product(name, left, right);
  }

  void derive(In y, In a, In b) const {
    record(name, y, tangents([&](In t) { return matmul(t, b); }, [&](In t) { return matmul(a, t); }), for_left(a, b),
           for_right(a, b));
  }
};

Tensor times(In x, Scalar factor) { return is_one(factor) ? x : x * factor; }

/// `factor * x`, in which a factor of 0 clears NaN too.
Tensor weighted_term(const char* name, In x, Scalar factor) {
  check_factor(name, factor, x.dtype());
  if (factor.to<double>() == 0) return where(full({}, false, {.device = Device()}), x, false);
  return is_one(factor) ? x : x * round_to(x.dtype(), factor);
}

bool adds_to_product(const Array& a, const Array& b, const Array& x, double alpha) {
  return alpha != 0 && a.shape()[1] == b.shape()[0] && broadcasts_to(x.shape(), {a.shape()[0], b.shape()[1]});
}

struct AddProduct {
  const AddmmOptions& options;

  std::optional<Tensor> kernel(In x, In a, In b) const {
    const auto alpha = options.alpha.to<double>(), beta = options.beta.to<double>();
    const Array &left = array_of(a), &right = array_of(b), &addend = array_of(x);
    if (alpha == 1 && beta == 1)
      if (auto found = biased_product("addmm", left, right, &addend, {true, is_inference(x, a, b)}))
        return wrap(std::move(*found));
    if (!adds_to_product(left, right, addend, alpha)) return {};
    return wrap_found(
        kernels::ask(ir::AddedProduct{alpha, beta}, {&left, &right, &addend})
            .result({{left.shape()[0], right.shape()[1]}, left.dtype()}, product_work("addmm", left, right)));
  }

  Tensor twin(In x, In a, In b) const {
    return weighted_sum("addmm", x, product("addmm", widened(a), widened(b)), options);
  }

  void derive(In y, In x, In a, In b) const {
    const auto scaled = [alpha = options.alpha](auto partial, In other) {
      return wrt(
          partial.input, [alpha, rule = partial.rule](In g, In other) { return times(rule(g, other), alpha); }, other);
    };
    const auto by_x = [beta = options.beta](In g) { return beta.to<double>() == 0 ? zeros_like(g) : times(g, beta); };
    record("addmm", y,
           tangents(
               by_x, [&](In t) { return times(matmul(t, b), options.alpha); },
               [&](In t) { return times(matmul(a, t), options.alpha); }),
           wrt(x, by_x), scaled(for_left(a, b), b), scaled(for_right(a, b), a));
  }
};

Tensor as_matrix(In x) { return x.ndim() == 1 ? x.unsqueeze(0) : x.flatten(0, -2); }

/// `x @ weight`, where that may be in half precision beside float32.
Tensor times_weight(In x, In weight) {
  return x.dtype() == weight.dtype() ? matmul(x, weight) : affine_map(x, weight.t(), {});
}

/// A kernel adds the bias to its float32 sums, so half precision is rounded just once, as it always is on the CPU.
struct AffineMap {
  std::optional<Tensor> kernel(In x, In weight, In bias) const {
    if (!bias.defined() && x.dtype() != float32) return {};
    const Array& rows = array_of(weight);
    const Layout& layout = rows.layout;
    const Array columns =
        rows.with_layout({{layout.shape[1], layout.shape[0]}, {layout.strides[1], layout.strides[0]}, layout.offset});
    const Array* const row = array_or_null(bias);
    const auto of = [&, reuses_weight = is_inference(x, weight, bias)](In part) {
      return biased_product("linear", array_of(part), columns, row, {true, reuses_weight});
    };
    if (x.numel() <= kSlabElements || !is_row_of(row, array_of(x), columns) ||
        !kernels::ask(ir::BiasedProduct{}, {&array_of(x), &columns, row}))
      return wrap_found(of(x));
    return unrecorded([&] {
      return by_row_slabs(x, weight.size(0), [&](In part) { return wrap(kernels::granted("linear", of(part))); });
    });
  }

  Tensor twin(In x, In weight, In bias) const {
    if (weight.dtype() != x.dtype()) return twin(x, weight.to(x.dtype()), bias.defined() ? bias.to(x.dtype()) : bias);
    if (!bias.defined()) return matmul(x, weight.t());
    if (!x.device().is_cpu() || !is_narrow_float(x.dtype())) return matmul(x, weight.t()) + bias;
    const Shape shape = ending_in(x.shape(), {weight.size(0)});
    return addmm(as_matrix(bias.expand(shape)), as_matrix(x), weight.t()).view(shape);
  }

  Tensor batched(const Batcher& batch, In x, In weight, In bias) const {
    if (batch.has(weight) || batch.has(bias)) return batch.leading(twin(x, weight, bias));
    return compute(*this, batch.leading(x), weight, bias);
  }

  void derive(In y, In x, In weight, In bias) const {
    const auto for_weight = [shared = autograd::SharedOperand(weight)](In g, In x) {
      Tensor outputs = as_matrix(g), inputs = as_matrix(x);
      shared.join(outputs, inputs, 0);
      return matmul(outputs.t(), inputs);
    };
    record("linear", y,
           tangents([&](In t) { return times_weight(t, weight.t()); }, [&](In t) { return times_weight(x, t.t()); },
                    pass_through),
           wrt(x, &times_weight, weight), wrt(weight, for_weight, x), wrt(bias, pass_through));
  }
};

}  // namespace

void check_factors(const char* name, In a, In b) {
  check_same_device(name, a, b);
  check_same_dtype(name, a, b);
  check_not_bool(name, example_of(a).dtype());
}

Tensor product(const char* name, In a, In b) {
  check_factors(name, a, b);
  const Shape& left = layout_of(a).shape;
  const Shape& right = layout_of(b).shape;
  if (left.empty() || right.empty())
    fail<DimensionError>("{}: cannot multiply {} by {}: each needs a dimension; use * for a number", name, left, right);
  const int64_t inner = right[right.size() == 1 ? 0 : right.size() - 2];
  if (left.back() != inner)
    fail<ShapeError>(
        "{}: cannot multiply {} by {}: inner sizes {} and {} differ; if the second is stored as [out, in], transpose "
        "it",
        name, left, right, left.back(), inner);

  if (right.size() == 2 && is_encoded(b)) return quantized_affine_map(a, b.t(), {});
  if (right.size() == 1) return standalone(product(name, a, b.unsqueeze(1)).squeeze(-1));
  if (left.size() == 1) return standalone(product(name, a.unsqueeze(0), b).squeeze(-2));
  // Too few columns to fill a tile are worth copying into the rows of one product.
  if (left.size() == 2 && right.size() > 2 && right.back() > 1 && right.back() <= 8 && dwarfs_columns(a, b))
    return standalone(product(name, b.mT(), a.mT()).mT().contiguous());
  if (left.size() == 2 || right.size() > 2) return plait::apply(Multiply{name}, a, b);
  // One tall product is faster than a batch, and its gradient needs no sum over the batch.
  const auto as_one = [&](In rows) {
    const Shape shape = ending_in(rows.shape(), {right.back()});
    return standalone(plait::apply(Multiply{name}, rows.flatten(0, -2), b).view(shape));
  };
  if (is_recorded(b)) return as_one(a);
  if (!is_recorded(a) || a.numel() <= kSlabElements) return by_row_slabs(a, right.back(), as_one);
  Tensor y = unrecorded([&] { return by_row_slabs(a, right.back(), as_one); });
  record(name, y, tangents([&](In t) { return matmul(t, b); }),
         wrt(
             a, [](In g, In b) { return matmul(g, b.mT()); }, b));
  return y;
}

Tensor weighted_sum(const char* name, In x, In y, const AddmmOptions& options) {
  if (!broadcasts_to(x.shape(), y.shape()))
    fail<ShapeError>("{}: shape {} does not broadcast to the product's {}", name, x.shape(), y.shape());
  const Tensor total = weighted_term(name, widened(x), options.beta) + weighted_term(name, widened(y), options.alpha);
  return total.to(x.dtype()).contiguous();
}

Tensor add_product(In x, In a, In b, const AddmmOptions& options) { return plait::apply(AddProduct{options}, x, a, b); }

bool try_add_product_to(In x, In a, In b, const AddmmOptions& options) {
  if (is_batched(x, a, b)) return false;
  const Array &target = array_of(x), &left = array_of(a), &right = array_of(b);
  const auto alpha = options.alpha.to<double>(), beta = options.beta.to<double>();
  const bool is_apart = target.buffer->exports == 0 && target.buffer != left.buffer && target.buffer != right.buffer;
  if (!is_apart || !x.is_contiguous() || x.shape() != Shape{a.size(0), b.size(1)} ||
      autograd::check_write("addmm_", x, is_recorded(a, b)) || !adds_to_product(left, right, target, alpha))
    return false;
  auto call = kernels::ask(ir::AddedProduct{alpha, beta}, {&left, &right, &target, &target});
  if (!call) return false;
  fusion::begin_write(*target.buffer);
  call.run({}, nullptr, product_work("addmm_", left, right));
  target.buffer->count_write();
  return true;
}

Tensor affine_map(In x, In weight, In bias) { return plait::apply(AffineMap{}, x, weight, bias); }

}  // namespace plait
