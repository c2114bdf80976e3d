// The reductions and running totals that are one primitive each.

#include "ops/reduction.hpp"

#include <plait/ops/reduction.hpp>

#include "primitives/arithmetic/scan.hpp"
#include "primitives/selection/lookup.hpp"

namespace plait {
namespace {

DType total_type(DType dtype) { return is_floating_point(dtype) ? dtype : int64; }

/// `x` as the dtype that its sums and products have.
Tensor as_total(In x, const DTypeOption& options) { return x.to(options.dtype.value_or(total_type(x.dtype()))); }

Tensor total(Reduce kind, const Fold& fold, In x, const DTypeOption& options) {
  if (options.dtype) return fold.run(kind, x.to(*options.dtype), total_type(*options.dtype), *options.dtype);
  const DType dtype = total_type(result_type({x}));
  return fold.run(kind, x, dtype, dtype);
}

Tensor extreme(const char* name, Reduce kind, In x, const Dims& dims, bool keepdim) {
  const Fold fold(name, x, dims, keepdim);
  Tensor y = fold.run(kind, x);
  if (is_recorded(x)) record_among_ties(name, fold, y, x);
  return y;
}

Reduce arg_of(Reduce kind) { return kind == Reduce::max ? Reduce::argmax : Reduce::argmin; }

/// The element at `index` along the one folded dimension.
Tensor take_from_place(const Fold& fold, In x, In index) {
  return x.gather(x.ndim() == 0 ? 0 : fold.dims()[0], fold.kept(index)).view(index.shape());
}

/// The gradient of that.
Tensor give_to_place(const Fold& fold, In g, In index) {
  const Shape shape = fold.spread(index).shape();
  return placed_among_zeros(shape, shape.empty() ? 0 : fold.dims()[0], fold.kept(index), fold.kept(g));
}

Tensor first_extreme(const char* name, Reduce kind, In x, const Dims& dims, bool keepdim) {
  if (dims.size() != 1) return extreme(name, kind, x, dims, keepdim);
  const Fold fold(name, x, dims, keepdim);
  Tensor y = fold.run(kind, x);
  const auto rule = [fold, kind](In g, In x) { return give_to_place(fold, g, fold.run(arg_of(kind), x)); };
  record(name, y, tangents([&](In t) { return take_from_place(fold, t, fold.run(arg_of(kind), x)); }), wrt(x, rule, x));
  return y;
}

ValuesAndIndices extreme_with_indices(const char* name, Reduce kind, In x, Dim dim, bool keepdim) {
  const Fold fold(name, x, int64_t{dim}, keepdim);
  const Tensor indices = fold.run(arg_of(kind), x);
  const Tensor values = unrecorded([&] { return take_from_place(fold, x, indices); });
  const auto rule = [fold](In g, In indices) { return give_to_place(fold, g, indices); };
  record(name, values, tangents([&](In t) { return take_from_place(fold, t, indices); }), wrt(x, rule, indices));
  return {values, indices};
}

Tensor truth(const char* name, Reduce kind, In x, const Dims& dims, bool keepdim) {
  const Fold fold(name, x, dims, keepdim);
  // As in PyTorch, whose masks were once uint8.
  const DType dtype = x.dtype() == uint8 ? uint8 : bool_;
  if (fold.count() == 0) return x.new_full(fold.result_shape(), kind == Reduce::min, {dtype});
  return fold.run(kind, x, bool_, bool_).to(dtype);
}

}  // namespace

void record_among_ties(const char* name, const Fold& fold, In y, In x) {
  const auto ties = [](In x, In kept) { return (x == kept) | (isnan(x) & isnan(kept)); };
  const auto rule = [fold, ties](In g, In x, In y) {
    const Tensor tied = ties(x, fold.kept(y));
    return where(tied, widened(fold.kept(g)) / fold.sum_kept(tied), 0);
  };
  const auto tangent = [&](In t) {
    const Tensor tied = ties(x, fold.kept(y));
    return (fold.sum_kept(where(tied, widened(t), 0)) / fold.sum_kept(tied)).view(y.shape());
  };
  record(name, y, tangents(tangent), wrt(x, rule, x, y));
}

Tensor sum(In x, const Dims& dims, Flag keepdim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, sum, x, dims, keepdim, options);
  const Fold fold("sum", x, dims, keepdim);
  Tensor y = total(Reduce::sum, fold, x, options);
  if (is_recorded(x))
    record("sum", y, tangents([&](In t) { return sum(t, dims, keepdim, options); }),
           wrt(x, [fold](In g) { return fold.spread(g); }));
  return y;
}

Tensor mean(In x, const Dims& dims, Flag keepdim, DTypeOption options) {
  const DType dtype = options.dtype.value_or(x.dtype());
  check_floating("mean", dtype);
  const Fold fold("mean", x, dims, keepdim);
  const DType working = working_type(dtype);
  Tensor y = finish_totals(fold.run(Reduce::sum, x, working, working), [&](In sums) {
    return elementwise("mean", {Op::div, working, dtype}, {sums, fold.count()});
  });
  record("mean", y, tangents([&](In t) { return mean(t, dims, keepdim, options); }),
         wrt(x, [fold](In g) { return fold.spread(g / fold.count()); }));
  return y;
}

Tensor prod(In x, const Dims& dims, Flag keepdim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingle, prod, x, dims, keepdim, options);
  const Fold fold("prod", x, dims, keepdim);
  Tensor y = total(Reduce::prod, fold, x, options);
  const auto rule = [fold](In g, In x) {
    const Tensor rows = fold.to_rows(x);
    Shape shape = rows.shape();
    shape.back() = 1;
    // With a `dtype`, the product may be wider than its factors.
    const DType dtype = promote_types(g.dtype(), x.dtype());
    return fold.from_rows(row_product_gradient(g.reshape(shape).to(dtype), rows.to(dtype)));
  };
  record("prod", y, wrt(x, rule, x));
  return y;
}

Tensor amax(In x, const Dims& dims, Flag keepdim) { return extreme("amax", Reduce::max, x, dims, keepdim); }
Tensor amin(In x, const Dims& dims, Flag keepdim) { return extreme("amin", Reduce::min, x, dims, keepdim); }
Tensor max(In x, const Dims& dims, Flag keepdim) { return first_extreme("max", Reduce::max, x, dims, keepdim); }
Tensor min(In x, const Dims& dims, Flag keepdim) { return first_extreme("min", Reduce::min, x, dims, keepdim); }
Tensor max(In a, In b) { return maximum(a, b); }
Tensor min(In a, In b) { return minimum(a, b); }

Tensor argmax(In x, std::optional<Dim> dim, Flag keepdim) {
  return Fold("argmax", x, dims_of(dim), keepdim).run(Reduce::argmax, x);
}

Tensor argmin(In x, std::optional<Dim> dim, Flag keepdim) {
  return Fold("argmin", x, dims_of(dim), keepdim).run(Reduce::argmin, x);
}

ValuesAndIndices max_with_indices(In x, Dim dim, Flag keepdim) {
  return extreme_with_indices("max_with_indices", Reduce::max, x, dim, keepdim);
}

ValuesAndIndices min_with_indices(In x, Dim dim, Flag keepdim) {
  return extreme_with_indices("min_with_indices", Reduce::min, x, dim, keepdim);
}

Tensor Tensor::all(const Dims& dims, Flag keepdim) const { return truth("all", Reduce::min, *this, dims, keepdim); }
Tensor Tensor::any(const Dims& dims, Flag keepdim) const { return truth("any", Reduce::max, *this, dims, keepdim); }

Tensor count_nonzero(In x, const Dims& dims) {
  return Fold("count_nonzero", x, dims, false).run(Reduce::sum, x.to(bool_), int64, int64);
}

Tensor trace(In x) {
  if (is_autocasting()) return autocast(kSingle, trace, x);
  check_rank("trace", "the tensor", x, 2);
  return x.diagonal().sum();
}

Tensor cumsum(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumsum, x, dim, options);
  return scan(Reduce::sum, as_total(x, options), wrap_dim("cumsum", dim, x.ndim()));
}

Tensor cumprod(In x, Dim dim, DTypeOption options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, cumprod, x, dim, options);
  return scan(Reduce::prod, as_total(x, options), wrap_dim("cumprod", dim, x.ndim()));
}

}  // namespace plait
