#pragma once

#include "primitives/storage/write.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {

/// Which dimensions of a shape a reduction folds, and the shapes that follow from that.
class Fold {
 public:
  Fold(const char* operation, const Tensor& x, const Dims& dims, bool keepdim);

  /// Runs the primitive, on a tensor of this shape, and records nothing. Folding no elements gives the identity, or
  /// for the kinds that have none a ShapeError.
  Tensor run(Reduce kind, const Tensor& x, DType accumulator, DType dtype) const;
  Tensor run(Reduce kind, const Tensor& x) const { return run(kind, x, x.dtype(), is_arg(kind) ? int64 : x.dtype()); }

  /// A result with each folded dimension back in place, with size 1.
  Tensor kept(const Tensor& result) const;
  /// A result repeated to the whole shape.
  Tensor spread(const Tensor& result) const;
  /// `x` with the folded dimensions moved to the end and made one.
  Tensor to_rows(const Tensor& x) const;
  Tensor from_rows(const Tensor& rows) const;

  /// Sums a tensor of this shape, keeping the dimensions.
  Tensor sum_kept(const Tensor& x) const { return x.sum(dims(), true); }

  /// Slabs with so few results that temporaries of their shape stay small.
  Slabs slabs(Device device) const;
  /// `reduce(x, keepdim)`, given one of those at a time.
  template <class F>
  Tensor by_slabs(const F& reduce, const Tensor& x) const {
    if (numel(shape_) <= kSlabElements || slabs(x.device()).is_single()) return reduce(x, keepdim_);
    const auto kept_part = [&](const Tensor& part) { return reduce(part, true); };
    return standalone(plait::by_slabs(slabs(x.device()), kept_part, x).view(result_shape()));
  }

  /// How many elements go into each result.
  int64_t count() const;
  Dims dims() const { return dims_besides(shape_, ~set_); }
  Shape result_shape() const { return reduced_shape(keepdim_); }

 private:
  Shape reduced_shape(bool keepdim) const;
  Dims trailing_dims() const { return dim_range(-std::ssize(dims()), 0); }

  const char* operation_;
  Shape shape_;
  DimSet set_;
  bool keepdim_;
};

/// Without `dim` it is empty, which stands for all dimensions.
inline Dims dims_of(std::optional<Dim> dim) { return dim ? Dims(int64_t{*dim}) : Dims(); }

/// Records a result `y` that is one of the elements of `x`. Those equal to it have even shares in its derivatives.
void record_among_ties(const char* name, const Fold& fold, const Tensor& y, const Tensor& x);

/// `finish(totals)`, for totals that nothing else holds. Many of them are overwritten, instead of being kept beside it.
template <class F>
Tensor finish_totals(Tensor totals, const F& finish) {
  Tensor y = finish(totals);
  if (layout_of(y).numel() <= kSlabElements || y.dtype() != totals.dtype()) return y;
  overwrite(totals, std::move(y));
  return totals;
}

}  // namespace plait
