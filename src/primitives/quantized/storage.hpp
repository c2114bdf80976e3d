#pragma once

// A quantised tensor is a view of a storage that is pending for ever. So whatever would read its elements fails in
// `fusion::evaluate`, but for the few operations that look for its Encoded matrix first.

#include <memory>

#include <plait/quantization.hpp>

#include "array/encoded.hpp"
#include "ir/descriptors/quantized.hpp"
#include "primitives/common.hpp"

namespace plait {

inline bool is_encoded(In x) { return x.defined() && example_of(x).buffer->is_encoded(); }

/// Consecutive rows of an encoded matrix.
struct EncodedRows {
  std::shared_ptr<Encoded> matrix;
  int64_t first, count;

  ir::BlockRows described() const { return {matrix->format, first, count, matrix->columns}; }
  EncodedRows part(int64_t start, int64_t length) const { return {matrix, first + start, length}; }

  /// `[count, row bytes]`, as in a GGUF file. It may be a view, and must not be written.
  Tensor bytes() const;
  /// Those of the rows at int64 `indices`.
  Tensor bytes_at(In indices) const;
  /// `[count, columns]` of float32.
  Tensor decoded() const;
  /// The float32 elements of `bytes`, whose last dimension is a row of this matrix.
  Tensor decode(In bytes) const;
};

/// Nothing unless the quantised `x` is just such rows, in order, and is not batched.
std::optional<EncodedRows> whole_rows_of(In x);
/// The same, but it throws TypeError.
EncodedRows whole_rows_of(const char* operation, In x);

/// A tensor of `shape` on `bytes`, which are dense and of the right size, and which nobody will write.
Tensor on_blocks(Array bytes, Encoded::Order order, BlockFormat format, const Shape& shape, DType dtype);

// `Tensor::to`, for a quantised `x`. The dtype is only what it decodes to.
Tensor encoded_as(In x, DType dtype);
Tensor encoded_on(In x, Device device);

}  // namespace plait
