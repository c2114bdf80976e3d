#pragma once

#include <optional>

#include "backends/gpu/launcher.hpp"
#include "ir/descriptors/quantized.hpp"

// Work on weights that are decoded as they are read: rows of blocks, or with no format a matrix in half precision.
namespace plait::gpu {

struct EncodedMatrix {
  std::optional<BlockFormat> format;
  /// Of `[rows, columns]`, or with a format of `[rows, row bytes]`.
  Access access;
  int64_t rows, columns;

  Shape stored_shape() const { return {rows, format ? traits(*format).row_bytes(columns) : columns}; }
};

/// `x @ weight.T + bias`. All but the weight are dense float32, and the bias may have no memory.
struct EncodedProduct {
  EncodedMatrix weight;
  int64_t rows;
  Access x, bias;
  void* out;
};

struct Decoding {
  EncodedMatrix weight;
  void* out;
};

void multiply_encoded(Launcher& launcher, const EncodedProduct& product);
void decode_blocks(Launcher& launcher, const Decoding& decoding);

}  // namespace plait::gpu
