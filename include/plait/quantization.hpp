#pragma once

// Weights in a few bits each, in the block formats of GGUF files. docs/quantization.md describes them.

#include <cstdint>

#include <plait/block_format.hpp>
#include <plait/tensor.hpp>

namespace plait {

/// A floating tensor whose elements are encoded, and never change. As a Tensor it can lie in a TensorDict or a module,
/// be moved, converted, cut into whole rows and saved, and be the weight of `linear` and `embedding`. Whatever else
/// would read or write its elements throws TypeError.
class PLAIT_API QuantizedTensor : public Tensor {
 public:
  /// Throws TypeError unless `tensor` is quantised.
  QuantizedTensor(const Tensor& tensor);

  /// From a copy of uint8 `blocks`, such as `blocks()` gives. `dtype` is that of the decoded elements.
  [[nodiscard]] static QuantizedTensor from_blocks(const Tensor& blocks, BlockFormat format, const Shape& shape,
                                                   DType dtype = float32);

  /// How the rows are stored.
  [[nodiscard]] BlockFormat format() const;
  /// A copy of the encoded rows as GGUF has them: uint8, with a row's bytes as the last dimension.
  [[nodiscard]] Tensor blocks() const;
  /// The decoded elements, as an ordinary tensor.
  [[nodiscard]] Tensor dequantize() const;
};

/// Whether `input` is a QuantizedTensor, or a view of one.
[[nodiscard]] PLAIT_API bool is_quantized(const Tensor& input);

/// Rounds `input` to 8 or 4 bits, in blocks of 32 along its last dimension that each have a scale: Q8_0 or Q4_0. The
/// result has no gradient. Throws ValueError for an element that is not finite, or too large for a float16 scale.
[[nodiscard]] PLAIT_API QuantizedTensor quantize(const Tensor& input, std::int64_t bits = 8);

/// The decoded elements of a quantised tensor, in its dtype. Any other tensor is converted to float32.
[[nodiscard]] PLAIT_API Tensor dequantize(const Tensor& input);

}  // namespace plait
