// Rounding weights to Q8_0 and Q4_0.

#include <plait/nn/padding.hpp>
#include <plait/ops/reduction.hpp>

#include "primitives/quantized/storage.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

constexpr int64_t kBlock = 32;
/// The largest scale of which 127 times is still a finite float16.
constexpr double kMostForFloat16 = 515.5;

/// `[rows, blocks, bytes]` from float32 `[rows, blocks, 32]`.
Tensor encode(In blocks, int64_t bits, bool is_float16) {
  // Four bits run from -8 to 7, so the element of the greatest size is made -8.
  const Tensor peak = blocks.abs().amax(-1, true);
  const Tensor exact = bits == 8 ? where(isfinite(peak) & is_float16, minimum(peak / 127, kMostForFloat16), peak / 127)
                                 : where(blocks.amax(-1, true) == peak, -peak, peak) / 8;
  // Among float16's subnormal numbers the nearest could be far too small, and would clip the largest elements.
  constexpr double kLeastNormal = 0x1p-14, kLeastStep = 0x1p-24;
  const Tensor scale =
      where(exact.abs() < kLeastNormal, (exact.abs() / kLeastStep).ceil() * kLeastStep * exact.sign(), exact)
          .to(float16);
  check_each("quantize", peak, isfinite(scale), "each element must be finite, and small enough for a float16 scale");
  const Tensor steps = where(scale == 0, 0, blocks / scale.to(float32)).round();
  if (bits == 8) return cat({scale.view(uint8), steps.clamp(-127, 127).to(int8).view(uint8)}, -1);
  const std::vector<Tensor> halves = (steps.clamp(-8, 7) + 8).chunk(2, -1);
  return cat({scale.view(uint8), (halves[0] + halves[1] * 16).to(uint8)}, -1);
}

}  // namespace

QuantizedTensor quantize(In input, int64_t bits) {
  if (bits != 8 && bits != 4) fail<ValueError>("quantize: bits must be 8 or 4, not {}", bits);
  check_floating("quantize", input.dtype());
  if (input.ndim() == 0) fail<DimensionError>("quantize: needs at least one dimension");
  if (is_batched(input))
    fail<ValueError>("quantize: cannot run inside vmap; quantise the whole tensor, and map over that");
  const BlockFormat format = bits == 8 ? BlockFormat::q8_0 : BlockFormat::q4_0;
  if (is_encoded(input) && QuantizedTensor(input).format() == format) return input;

  const Unrecorded guard;
  const int64_t columns = input.size(-1), count = divide_up(columns, kBlock);
  const Tensor matrix = input.reshape({numel(ending_in(input.shape(), {1})), columns});
  const Tensor bytes = empty({matrix.size(0), count, traits(format).bytes}, {uint8, input.device()});
  if (bytes.numel() > 0) {
    slabs_of(matrix, dim_bit(1)).for_each([&](const Slab& slab) {
      const Tensor rows = nn::functional::pad(dequantize(slab.of(matrix)).to(float32), {0, count * kBlock - columns});
      bytes.narrow(0, slab.first[0], slab.sizes[0])
          .copy_(encode(rows.unflatten(1, {count, kBlock}), bits, input.dtype() == float16));
    });
  }
  return on_blocks(array_of(bytes), Encoded::Order::plain, format, input.shape(),
                   input.element_size() < 2 ? float32 : input.dtype());
}

}  // namespace plait
