#pragma once

#include "primitives/common.hpp"

namespace plait {

/// Folds a tensor that has elements over `dims`, as `accumulator` values. The result has `shape`, and holds `dtype`.
struct ReduceOver {
  Reduce kind;
  DimSet dims;
  const Shape& shape;
  DType accumulator, dtype;

  [[gnu::always_inline]] Tensor run(In x) const {
    const Array& array = array_of(x);
    // Only a batch of no examples is empty.
    if (array.numel() == 0) return uninitialized(shape, dtype, array.device());
    return wrap(fusion::reduce(kind, array, dims, shape, accumulator, dtype));
  }

  Tensor batched(const Batcher& batch, In x) const {
    Shape all = shape;
    all.insert_at(0, batch.size());
    return compute(ReduceOver{kind, (dims & all_dims(x.ndim())) << 1, all, accumulator, dtype}, batch.leading(x));
  }
};

}  // namespace plait
