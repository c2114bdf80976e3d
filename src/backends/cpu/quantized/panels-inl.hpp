// Reads the blocks of a panel, with a row in each lane. Included once for each SIMD target.
#if defined(PLAIT_QUANTIZED_PANELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_QUANTIZED_PANELS_INL
#undef PLAIT_QUANTIZED_PANELS_INL
#else
#define PLAIT_QUANTIZED_PANELS_INL
#endif

#include "backends/cpu/matmul/narrow-inl.hpp"
#include "backends/cpu/quantized/dots-inl.hpp"
#include "backends/cpu/quantized/kernels.hpp"

#if PLAIT_HAS_BYTE_DOTS
HWY_BEFORE_NAMESPACE();
namespace plait::cpu::quantized::HWY_NAMESPACE {

/// The vectors that a panel's rows take.
inline constexpr int kParts = kPanelRows / kLanes;

struct Factors {
  Floats scale, minimum;
};

/// One block of each row in one part of a panel.
template <BlockFormat Format>
class Lanes {
 public:
  static constexpr BlockTraits kFormat = traits(Format);

  HWY_INLINE Lanes(const std::byte* block, int part)
      : words_(block + part * kLanes * 4), halves_(block + kFormat.scale_offset * kPanelRows + part * kLanes * 2) {}

  HWY_INLINE Factors block_factors() const { return {half(0), kFormat.has_minimum ? half(1) : hn::Zero(kFloats)}; }

  HWY_INLINE Factors factors(const Factors& block, int group) const {
    if constexpr (kFormat.factors == GroupFactors::none) return {block.scale, hn::Neg(block.minimum)};
    const GroupFields& fields = kGroupFields<Format>[group];
    const Ints scale =
        hn::Sub(hn::Xor(integer(fields.scale), number(kFormat.scale_flip())), number(kFormat.scale_zero()));
    return {hn::Mul(block.scale, hn::ConvertTo(kFloats, scale)),
            hn::Mul(block.minimum, hn::ConvertTo(kFloats, integer(fields.minimum)))};
  }

  /// Those of the four weights from `4 * quad` on in `group`, as `Dot` takes them.
  template <class Dot>
  HWY_INLINE Ints codes(int group, int quad) const {
    constexpr BitPlane kLow = kFormat.low, kHigh = kFormat.high;
    Ints codes = field<kLow.offset, kLow.bits, kLow.span, 0>(group, quad);
    if constexpr (kHigh.bits > 0)
      codes = hn::Or(codes, field<kHigh.offset, kHigh.bits, kHigh.span, kLow.bits>(group, quad));
    if constexpr (kFormat.has_levels()) {
      const hn::Repartition<std::int8_t, decltype(kInts)> bytes;
      codes = hn::BitCast(kInts, hn::TableLookupBytes(hn::LoadDup128(bytes, kUnevenLevels), hn::BitCast(bytes, codes)));
    }
    if constexpr (kFormat.is_signed() && !Dot::kTakesSigned) codes = hn::Xor(codes, in_each_byte(0x80));
    return codes;
  }

 private:
  static HWY_INLINE Ints number(int n) { return hn::Set(kInts, n); }
  static HWY_INLINE Ints in_each_byte(unsigned n) { return number(static_cast<int>(n * 0x01010101U)); }

  HWY_INLINE Ints word(int byte) const {
    return hn::LoadU(kInts, reinterpret_cast<const std::int32_t*>(words_ + byte * kPanelRows));
  }
  HWY_INLINE Floats half(int which) const {
    return gemm::HWY_NAMESPACE::load_widened(kFloats,
                                             reinterpret_cast<const hwy::float16_t*>(halves_) + which * kPanelRows);
  }

  HWY_INLINE Ints bits(BitField field) const {
    return hn::And(hn::ShiftRightSame(word(field.byte & ~3), field.byte % 4 * 8 + field.shift), number(field.mask));
  }
  HWY_INLINE Ints integer(const SplitField& field) const {
    if (!kFormat.has_split_fields() || field.high.mask == 0) return bits(field.low);
    return hn::Or(bits(field.low), hn::ShiftLeft<4>(bits(field.high)));
  }

  /// Four numbers of a plane, each shifted `Up` in its byte.
  template <int Offset, int Bits, int Span, int Up>
  HWY_INLINE Ints field(unsigned group, int quad) const {
    // Interleaving transposes a plane of consecutive bits, which gives it a span of 4.
    constexpr BitPlane kPlane{Offset, Bits, std::max(Span, 4)};
    constexpr bool kIsOneGroup = kFormat.length == kFormat.group;
    const int first = kIsOneGroup ? 4 * quad : static_cast<int>(group * kFormat.group % kLongestBlock);
    Ints all = word(kPlane.byte(first) + (kIsOneGroup ? 0 : 4 * quad));
    if constexpr (Bits == 8) return all;
    const int down = kPlane.shift(first);
    if constexpr (kIsOneGroup) {
      all = down == Up ? all : down > Up ? hn::ShiftRightSame(all, down - Up) : hn::ShiftLeftSame(all, Up - down);
    } else {
      all = hn::ShiftRightSame(all, down);
      if constexpr (Up > 0) all = hn::ShiftLeft<Up>(all);
    }
    return hn::And(all, in_each_byte(kPlane.mask() << Up));
  }

  const std::byte *words_, *halves_;
};

template <class Dot, BlockFormat Format>
void unpack(const std::byte* panel, std::int64_t blocks, std::byte* to, std::int64_t stride) {
  constexpr BlockTraits kFormat = traits(Format);
  constexpr int kGroups = kFormat.length / kFormat.group;
  for (; blocks > 0; --blocks, panel += kFormat.bytes * kPanelRows, to += kGroups * stride) {
    PLAIT_ROLLED
    for (int part = 0; part < kParts; ++part) {
      const Lanes<Format> lanes(panel, part);
      const Factors block = lanes.block_factors();
      PLAIT_ROLLED
      for (int group = 0; group < kGroups; ++group) {
        float* next = reinterpret_cast<float*>(to + group * stride) + part * kLanes;
        const Factors factors = lanes.factors(block, group);
        hn::Store(factors.scale, kFloats, next);
        if constexpr (kFormat.has_minimum) hn::Store(factors.minimum, kFloats, next += kPanelRows);
        PLAIT_UNROLLED
        for (int quad = 0; quad < kFormat.group / 4; ++quad)
          hn::Store(hn::BitCast(kFloats, lanes.template codes<Dot>(group, quad)), kFloats, next += kPanelRows);
      }
    }
  }
}

}  // namespace plait::cpu::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
