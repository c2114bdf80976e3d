#include "backends/cpu/offers.hpp"

#include "backends/cpu/quantized/blocks.hpp"
#include "backends/cpu/quantized/product.hpp"
#include "core/fail.hpp"

namespace plait::cpu {

ir::Kernel offer_quantized_product(const ir::QuantizedProduct& asked) {
  if (quantized::kernel_sets()[0] == nullptr) return {};
  ir::Kernel kernel =
      make_kernel(asked, {kFloats, kRowMajor, kFloats}, [](const ir::QuantizedProduct& p, ir::Launch& launch) {
        quantized::multiply(*quantized::kernel_sets()[0],
                            {p.rows, p.blocks.data<std::byte>(), p.a.numel() / p.rows.columns, p.a.data<float>(),
                             p.bias.data<float>(), launch.make<float>()},
                            launch.epilogue);
      });
  kernel.takes_epilogue = true;
  return kernel;
}

ir::Kernel offer_decode_blocks(const ir::DecodeBlocks& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::DecodeBlocks& d, ir::Launch& launch) {
    quantized::decode(d.rows, d.blocks.data<std::byte>(), launch.make<float>());
  });
}

ir::Kernel offer_interleave(const ir::Interleave& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::Interleave& d, ir::Launch& launch) {
    launch.results[0].shape = {quantized::interleaved_bytes(d.rows)};
    quantized::interleave(d.rows, d.blocks.data<std::byte>(), d.is_mapped, launch.make<std::byte>());
  });
}

ir::Kernel offer_deinterleave(const ir::Deinterleave& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::Deinterleave& d, ir::Launch& launch) {
    const auto* const places = d.indices.data<const int64_t>();
    const int64_t count = d.indices ? d.indices.numel() : d.rows.count;
    for (int64_t i = 0; places != nullptr && i < count; ++i)
      if (places[i] < 0 || places[i] >= d.rows.count)
        fail<IndexError>("embedding: index {} is out of range for a dimension of size {}", places[i], d.rows.count);
    quantized::deinterleave(d.rows, d.blocks.data<std::byte>(), places, count, launch.make<std::byte>());
  });
}

}  // namespace plait::cpu
