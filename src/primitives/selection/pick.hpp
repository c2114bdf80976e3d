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

/// Without the indices, which autograd saves, so that it can watch them for writes and free them.
Picks without_indices(Picks picks);
Picks with_indices(Picks picks, const std::vector<Tensor>& indices);

/// `picks`, and the `shape` of their table, with a size of 1 wherever they follow the table and no index changes.
Picks without_runs(Picks picks, Shape& shape);

Tensor take(const Tensor& table, const Picks& picks);

/// Writes or adds `values`, broadcast to the shape of `picks` and converted, in place. Returns `table`.
const Tensor& put(const Tensor& table, const Picks& picks, const Operand& values, Combine combine);

/// `put` with Combine::add, for the `total` that `record_picked` gives its rule.
void add_gradient_at(const Tensor& total, const Picks& picks, const Tensor& gradient);

enum class ScatterFold : std::uint8_t { sum, product, mean, maximum, minimum };

// A backend may have these two kernels, which have no derivatives. Otherwise they do nothing and return false.
bool try_add_scaled(const Tensor& table, const Picks& picks, const Tensor& values, double factor);
/// For a product or an extreme.
bool try_fold_picked(const Tensor& table, const Picks& picks, const Tensor& values, ScatterFold fold);

/// The elements of `x` that `mask`, of the same shape, chooses.
Tensor masked_elements(const Tensor& x, const Tensor& mask);

/// `index` as int64 on the device of `table`, to which it is moved from the CPU if need be.
Tensor as_indices(const char* operation, const Tensor& table, const Tensor& index);

/// The row-major places of the non-zero elements.
Tensor nonzero_places(const Tensor& x);
/// The first `count` of them for the bool vector `mask`, given its `running` sum, with -1 for each that is missing.
Tensor places_by_rank(const Tensor& mask, const Tensor& running, int64_t count);

}  // namespace plait
