#include "ops/reduction.hpp"
#include "primitives/arithmetic/reduce.hpp"

namespace plait {

Fold::Fold(const char* operation, In x, const Dims& dims, bool keepdim)
    : operation_(operation),
      shape_(layout_of(x).shape),
      set_(dims.empty() ? all_dims(shape_.size()) : wrap_dims(operation, dims, shape_.size())),
      keepdim_(keepdim) {}

Tensor Fold::run(Reduce kind, In x, DType accumulator, DType dtype) const {
  if (layout_of(x).numel() > 0) return compute(ReduceOver{kind, set_, result_shape(), accumulator, dtype}, x);
  if (count() == 0 && kind != Reduce::sum && kind != Reduce::prod)
    fail<ShapeError>("{}: there are no elements to choose from along dimensions {} of shape {}", operation_, dims(),
                     shape_);
  return x.new_full(result_shape(), kind == Reduce::prod ? 1 : 0, {dtype});
}

Shape Fold::reduced_shape(bool keepdim) const {
  Shape shape;
  for (std::size_t d = 0; d < shape_.size(); ++d)
    if (keepdim || !contains(set_, d)) shape.push_back(contains(set_, d) ? 1 : shape_[d]);
  return shape;
}

Tensor Fold::kept(In result) const { return keepdim_ ? result : result.reshape(reduced_shape(true)); }

Tensor Fold::spread(In result) const { return (layout_of(result).rank() == 0 ? result : kept(result)).expand(shape_); }

Slabs Fold::slabs(Device device) const {
  const int64_t results = std::min(slab_elements(device) / 2, numel(reduced_shape(false)));
  return {shape_, set_, results * count()};
}

int64_t Fold::count() const {
  int64_t count = 1;
  for (const int64_t d : dims()) count *= shape_[d];
  return count;
}

Tensor Fold::to_rows(In x) const {
  Shape shape = reduced_shape(false);
  shape.push_back(count());
  return x.movedim(dims(), trailing_dims()).reshape(shape);
}

Tensor Fold::from_rows(In rows) const {
  Shape shape = reduced_shape(false);
  for (const int64_t d : dims()) shape.push_back(shape_[d]);
  return rows.reshape(shape).movedim(trailing_dims(), dims());
}

}  // namespace plait
