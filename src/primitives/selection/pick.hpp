#pragma once

// Reading and writing the elements that index tensors pick, with gradients. Every selection goes through these.

#include "primitives/common.hpp"

namespace plait {

/// Which element of a table goes with each index of `shape`.
struct Picks {
  static constexpr int64_t kIndexed = -1;

  const char* operation;
  Shape shape;
  /// For each dimension of the table, the dimension of `shape` that it follows, or `kIndexed`.
  Shape follows;
  /// For each indexed dimension in turn: int64, broadcast to `shape`.
  InlineVector<Tensor, 2> indices;
  /// Whether a negative index counts from the end.
  bool wraps;

  // As the input of a primitive, it is its indices.
  const Tensor* begin() const { return indices.begin(); }
  const Tensor* end() const { return indices.end(); }
};

/// Picks that follow `shape` in every dimension but `dim`, which the int64 `indices` choose.
Picks along(const char* operation, const Shape& shape, std::size_t dim, const Tensor& indices);

Tensor take(const Tensor& table, const Picks& picks);

/// Writes or adds `values`, broadcast to the shape of `picks` and converted, in place. Returns `table`.
const Tensor& put(const Tensor& table, const Picks& picks, const Operand& values, Combine combine);

/// `put` with Combine::add, for the `total` that `record_picked` gives its rule.
void add_gradient_at(const Tensor& total, const Picks& picks, const Tensor& gradient);

// A backend may have these two kernels, which have no derivatives. Otherwise they do nothing and return false.
bool try_add_scaled(const Tensor& table, const Picks& picks, const Tensor& values, double factor);
bool try_multiply_picked(const Tensor& table, const Picks& picks, const Tensor& factors);

/// The elements of `x` that `mask`, of the same shape, chooses.
Tensor masked_elements(const Tensor& x, const Tensor& mask);

/// `index` as int64 on the device of `table`, to which it is moved from the CPU if need be.
Tensor as_indices(const char* operation, const Tensor& table, const Tensor& index);

/// The row-major places of the non-zero elements.
Tensor nonzero_places(const Tensor& x);

}  // namespace plait
