#pragma once

// The geometry of GGUF's block formats, from which every encoder, decoder and kernel is derived.
//
// A block is some groups of weights. A weight is `scale * (code - zero) - minimum`, where the scale of its group is the
// block's float16 scale times a small integer, and so is the minimum. Each of those products is exact in float32.

#include <algorithm>
#include <array>
#include <string_view>

#include <plait/block_format.hpp>

#include "core/rounding.hpp"

namespace plait {

/// Numbers of `bits` bits, from byte `offset` of a block. The first `span` of them are the lowest bits of as many
/// bytes, the next are the bits above those, and so on until those bytes are full.
struct BitPlane {
  int offset = 0, bits = 0, span = 1;

  constexpr int byte(int i) const { return offset + i / (span * 8 / bits) * span + i % span; }
  constexpr int shift(int i) const { return i / span % (8 / bits) * bits; }
  constexpr int mask() const { return (1 << bits) - 1; }
};

/// Where a block has the integers of its groups.
enum class GroupFactors : std::uint8_t {
  /// The block is one group, and its minimum is stored negated.
  none,
  /// The scale in the low half of a byte, and the minimum in the high half.
  nibbles,
  /// Scales in two planes, of 4 bits and of 2, less 32.
  split_six_bits,
  /// Eight scales and eight minima of 6 bits, in 12 bytes.
  paired_six_bits,
  signed_bytes,
};

struct BlockTraits {
  BlockFormat format;
  std::string_view name;
  /// GGUF's number for it.
  std::uint32_t type;
  /// The weights in a block and in a group, and a block's size.
  int length, group, bytes;
  /// Of the float16 scale. The float16 minimum, if there is one, follows it.
  int scale_offset;
  bool has_minimum;
  /// The low and the high bits of the codes.
  BitPlane low, high;
  int zero;
  GroupFactors factors = GroupFactors::none;
  int factors_offset = 0;

  /// Whether a code is the index of one of `kUnevenLevels`, and whether it is, or leads to, a signed byte.
  constexpr bool has_levels() const { return format == BlockFormat::iq4_nl; }
  constexpr bool is_signed() const { return low.bits == 8 || has_levels(); }
  constexpr bool has_split_fields() const {
    return factors == GroupFactors::split_six_bits || factors == GroupFactors::paired_six_bits;
  }
  /// A group's scale is `(field ^ scale_flip()) - scale_zero()`.
  constexpr int scale_flip() const { return factors == GroupFactors::signed_bytes ? 128 : 0; }
  constexpr int scale_zero() const { return factors == GroupFactors::split_six_bits ? 32 : scale_flip(); }
  constexpr int code_bits() const { return is_signed() ? 8 : low.bits + high.bits; }
  constexpr std::int64_t blocks_in(std::int64_t columns) const { return divide_up(columns, length); }
  constexpr std::int64_t row_bytes(std::int64_t columns) const { return blocks_in(columns) * bytes; }
};

inline constexpr BlockTraits kBlockFormats[] = {
    {BlockFormat::q4_0, "Q4_0", 2, 32, 32, 18, 0, false, {2, 4, 16}, {}, 8},
    {BlockFormat::q4_1, "Q4_1", 3, 32, 32, 20, 0, true, {4, 4, 16}, {}, 0},
    {BlockFormat::q5_0, "Q5_0", 6, 32, 32, 22, 0, false, {6, 4, 16}, {2, 1, 1}, 16},
    {BlockFormat::q5_1, "Q5_1", 7, 32, 32, 24, 0, true, {8, 4, 16}, {4, 1, 1}, 0},
    {BlockFormat::q8_0, "Q8_0", 8, 32, 32, 34, 0, false, {2, 8, 32}, {}, 0},
    {BlockFormat::q2_k, "Q2_K", 10, 256, 16, 84, 80, true, {16, 2, 32}, {}, 0, GroupFactors::nibbles, 0},
    {BlockFormat::q3_k,
     "Q3_K",
     11,
     256,
     16,
     110,
     108,
     false,
     {32, 2, 32},
     {0, 1, 32},
     4,
     GroupFactors::split_six_bits,
     96},
    {BlockFormat::q4_k, "Q4_K", 12, 256, 32, 144, 0, true, {16, 4, 32}, {}, 0, GroupFactors::paired_six_bits, 4},
    {BlockFormat::q5_k,
     "Q5_K",
     13,
     256,
     32,
     176,
     0,
     true,
     {48, 4, 32},
     {16, 1, 32},
     0,
     GroupFactors::paired_six_bits,
     4},
    {BlockFormat::q6_k,
     "Q6_K",
     14,
     256,
     16,
     210,
     208,
     false,
     {0, 4, 64},
     {128, 2, 32},
     32,
     GroupFactors::signed_bytes,
     192},
    {BlockFormat::iq4_nl, "IQ4_NL", 20, 32, 32, 18, 0, false, {2, 4, 16}, {}, 0}};

inline constexpr int kLongestBlock = 256;
alignas(16) inline constexpr std::int8_t kUnevenLevels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                              1,    13,   25,  38,  53,  69,  89,  113};

constexpr const BlockTraits& traits(BlockFormat format) { return kBlockFormats[static_cast<int>(format)]; }

/// Null if no format has that name.
constexpr const BlockTraits* block_format_named(std::string_view name) {
  const BlockTraits* const found = std::ranges::find(kBlockFormats, name, &BlockTraits::name);
  return found == std::end(kBlockFormats) ? nullptr : found;
}

struct BitField {
  std::uint8_t byte = 0, shift = 0, mask = 0;
};

/// An integer of a group: its `low` bits, and any from the fifth up.
struct SplitField {
  BitField low, high = {};
};

/// Where the integers that multiply a block's scale and its minimum lie, for a format that has them.
struct GroupFields {
  SplitField scale, minimum = {};
};

constexpr std::array<GroupFields, 16> group_fields(const BlockTraits& format) {
  const auto field = [&](int byte, int shift, int bits) {
    return BitField{static_cast<std::uint8_t>(format.factors_offset + byte), static_cast<std::uint8_t>(shift),
                    static_cast<std::uint8_t>((1 << bits) - 1)};
  };
  const auto of = [&](int g) -> GroupFields {
    switch (format.factors) {
      case GroupFactors::nibbles: return {{field(g, 0, 4)}, {field(g, 4, 4)}};
      case GroupFactors::split_six_bits: return {{field(g % 8, g / 8 * 4, 4), field(8 + g % 4, g / 4 * 2, 2)}};
      case GroupFactors::paired_six_bits:
        if (g < 4) return {{field(g, 0, 6)}, {field(g + 4, 0, 6)}};
        return {{field(g + 4, 0, 4), field(g - 4, 6, 2)}, {field(g + 4, 4, 4), field(g, 6, 2)}};
      default: return {{field(g, 0, 8)}};
    }
  };
  std::array<GroupFields, 16> all{};
  for (int g = 0; g < format.length / format.group; ++g) all[g] = of(g);
  return all;
}

template <BlockFormat Format>
inline constexpr std::array<GroupFields, 16> kGroupFields = group_fields(traits(Format));

}  // namespace plait
