#include <cstring>

#include "backends/cpu/partition.hpp"
#include "backends/cpu/quantized/blocks.hpp"
#include "core/dtypes.hpp"

namespace plait::cpu::quantized {
namespace {

/// The weights that share a scale, and their bytes in a plane, in any format.
constexpr int kRun = 16;

struct BlockBytes {
  int bits(BitField field) const { return start[field.byte] >> field.shift & field.mask; }
  int integer(const SplitField& field) const { return bits(field.low) | bits(field.high) << 4; }
  float half(int byte) const {
    Float16 value;
    std::memcpy(&value, start + byte, sizeof value);
    return static_cast<float>(value);
  }

  const std::uint8_t* start;
};

template <BlockFormat Format>
void decode_blocks(const std::byte* blocks, int64_t count, float* __restrict to) {
  constexpr BlockTraits kFormat = traits(Format);
  constexpr BitPlane kLow = kFormat.low, kHigh = kFormat.high;
  for (BlockBytes block{reinterpret_cast<const std::uint8_t*>(blocks)}; count > 0;
       --count, block.start += kFormat.bytes) {
    const float block_scale = block.half(kFormat.scale_offset);
    const float block_minimum = kFormat.has_minimum ? block.half(kFormat.scale_offset + 2) : 0;
#pragma GCC unroll 1
    for (int first = 0; first < kFormat.length; first += kRun, to += kRun) {
      float scale = block_scale, minimum = kFormat.has_minimum ? -block_minimum : 0;
      if constexpr (kFormat.factors != GroupFactors::none) {
        const GroupFields& fields = kGroupFields<Format>[first / kFormat.group];
        scale *= static_cast<float>((block.integer(fields.scale) ^ kFormat.scale_flip()) - kFormat.scale_zero());
        if constexpr (kFormat.has_minimum) minimum = block_minimum * static_cast<float>(block.integer(fields.minimum));
      }
      const std::uint8_t* const low = block.start + kLow.byte(first);
#pragma GCC unroll 1
      for (int i = 0; i < kRun; ++i) {
        int code = low[i] >> kLow.shift(first) & kLow.mask();
        if constexpr (kHigh.bits > 0 && kHigh.span == 1) {
          static constexpr int kBits[kRun] = {1,   2,   4,    8,    16,   32,   64,    128,
                                              256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
          const std::uint8_t* const high = block.start + kHigh.byte(first);
          code |= ((high[0] | high[1] << 8) & kBits[i]) != 0 ? 1 << kLow.bits : 0;
        } else if constexpr (kHigh.bits > 0) {
          code |= (block.start[kHigh.byte(first) + i] >> kHigh.shift(first) & kHigh.mask()) << kLow.bits;
        }
        if constexpr (kFormat.is_signed())
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are numbers
          code = kFormat.has_levels() ? kUnevenLevels[code] : static_cast<std::int8_t>(code);
        to[i] = scale * static_cast<float>(code - kFormat.zero) - minimum;
      }
    }
  }
}

template <std::size_t... Formats>
constexpr auto decoders(std::index_sequence<Formats...> /*formats*/) {
  return std::array{decode_blocks<static_cast<BlockFormat>(Formats)>...};
}

}  // namespace

void decode(const ir::BlockRows& rows, const std::byte* blocks, float* elements) {
  static constexpr auto kDecoders = decoders(std::make_index_sequence<std::size(kBlockFormats)>());
  const auto decoder = kDecoders[static_cast<int>(rows.format)];
  const BlockTraits& format = traits(rows.format);
  const int64_t whole = rows.columns / format.length, rest = rows.columns % format.length, row_bytes = rows.row_bytes();
  parallel_ranges(workers_for(static_cast<double>(rows.count * rows.columns), 1 << 15), rows.count,
                  [&](int, int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) {
                      const std::byte* const from = blocks + (rows.first + row) * row_bytes;
                      float* const to = elements + row * rows.columns;
                      decoder(from, whole, to);
                      if (rest == 0) continue;
                      float last[kLongestBlock];
                      decoder(from + whole * format.bytes, 1, last);
                      std::copy_n(last, rest, to + whole * format.length);
                    }
                  });
}

}  // namespace plait::cpu::quantized
