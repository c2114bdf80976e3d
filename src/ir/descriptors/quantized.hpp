#pragma once

// Work on a matrix whose rows are encoded in blocks. Its `blocks` are dense uint8. A backend that takes Interleave has
// them in an order of its own from their first product on, and must also take Deinterleave.

#include "core/block_formats.hpp"
#include "ir/kernel.hpp"

namespace plait::ir {

/// Some consecutive rows of the matrix. The last block of each may be padded.
struct BlockRows {
  BlockFormat format;
  int64_t first, count, columns;

  int64_t row_bytes() const { return traits(format).row_bytes(columns); }
};

/// `a @ rows.T + bias` in float32, for `a[..., columns]` and `bias[count]`, which may be left out. A kernel may round
/// `a` to 8 bits, in blocks of 32.
struct QuantizedProduct {
  BlockRows rows;
  Operand a = {}, blocks = {}, bias = {};

  static constexpr const char* kName = "quantized_product";
  static constexpr std::array kInputs{&QuantizedProduct::a, &QuantizedProduct::blocks, &QuantizedProduct::bias};
};

/// The float32 elements of rows that are not interleaved. Every backend with memory must take it.
struct DecodeBlocks {
  BlockRows rows;
  Operand blocks = {};

  static constexpr const char* kName = "dequantize";
  static constexpr std::array kInputs{&DecodeBlocks::blocks};
};

/// The whole matrix in the backend's order. The kernel sets the size of the result. If the blocks are the clean pages
/// of a mapped file, it gives those up as it goes.
struct Interleave {
  BlockRows rows;
  bool is_mapped;
  Operand blocks = {};

  static constexpr const char* kName = "interleave_blocks";
  static constexpr std::array kInputs{&Interleave::blocks};
};

/// The bytes that some rows had before, or with int64 `indices` those of the rows at these places among them. One that
/// is out of range is an IndexError.
struct Deinterleave {
  BlockRows rows;
  Operand blocks = {}, indices = {};

  static constexpr const char* kName = "deinterleave_blocks";
  static constexpr std::array kInputs{&Deinterleave::blocks, &Deinterleave::indices};
};

}  // namespace plait::ir
