#include <plait/quantization.hpp>

#include "core/block_formats.hpp"
#include "core/excerpt.hpp"
#include "define.hpp"

namespace plait::python {

void bind_quantization(TensorClass& type, Operations& operations) {
  type.def_prop_ro(
      "is_quantized", [](In x) { return is_quantized(x); }, "Whether this is a QuantizedTensor, or a view of one.");
  operations.function(
      "quantize",
      "Rounds `input` to 8 or 4 bits, in blocks of 32 along its last dimension that each have a scale. The result is a "
      "QuantizedTensor of Q8_0 or Q4_0, and has no gradient.",
      +[](In x, Dim bits) -> Tensor { return quantize(x, bits); }, "input"_a, "bits"_a = 8);
  operations.both(
      "dequantize",
      "The decoded elements of a quantised tensor, in its dtype. Any other tensor is converted to float32.",
      +[](In x) { return dequantize(x); }, "input"_a);
  operations.both(
      "dequantize", "The same for each of several.",
      +[](const std::vector<Tensor>& tensors) {
        std::vector<Tensor> decoded;
        decoded.reserve(tensors.size());
        for (In x : tensors) decoded.push_back(dequantize(x));
        return decoded;
      },
      "tensors"_a);

  Operations own = operations.submodule("quantization", "plait._core.quantization");
  own.module().def("set_class", [](nb::handle type) { quantized_class = type.inc_ref(); });
  own.function(
      "format", "", +[](In x) { return to_string(QuantizedTensor(x).format()); }, "input"_a);
  own.function(
      "blocks", "", +[](In x) { return QuantizedTensor(x).blocks(); }, "input"_a);
  own.function(
      "from_blocks", "",
      +[](In blocks, std::string_view name, const Shape& shape, DType dtype) -> Tensor {
        const BlockTraits* const format = block_format_named(name);
        if (format == nullptr) fail<ValueError>("from_blocks: '{}' is not a format such as 'Q4_0'", excerpt(name));
        return QuantizedTensor::from_blocks(blocks, format->format, shape, dtype);
      },
      "blocks"_a, "format"_a, "shape"_a, "dtype"_a);
}

}  // namespace plait::python
