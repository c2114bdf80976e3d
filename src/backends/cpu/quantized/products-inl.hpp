// The products of rounded activations and panels. Included once for each SIMD target.
#if defined(PLAIT_QUANTIZED_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_QUANTIZED_PRODUCTS_INL
#undef PLAIT_QUANTIZED_PRODUCTS_INL
#else
#define PLAIT_QUANTIZED_PRODUCTS_INL
#endif

#include <cstring>

#include "backends/cpu/quantized/panels-inl.hpp"
#include "backends/cpu/quantized/rounding-inl.hpp"

#if PLAIT_HAS_BYTE_DOTS
HWY_BEFORE_NAMESPACE();
namespace plait::cpu::quantized::HWY_NAMESPACE {

/// What the arithmetic of a group depends on, so that formats can share their tiles.
struct Arithmetic {
  int group, bits;
  bool has_minimum;
};

template <class Dot>
constexpr Arithmetic arithmetic_of(const BlockTraits& format) {
  return {format.group, Dot::kWidens ? std::max(format.code_bits(), 4) : 8, format.has_minimum};
}

HWY_INLINE Ints four_codes(const Step& step, int quad) {
  std::int32_t codes = 0;
  std::memcpy(&codes, step.codes + 4 * quad, sizeof codes);
  return hn::Set(kInts, codes);
}

/// Adds one group to `R` rows by `V` vectors of `totals`. It is number `half` of the step of each row.
template <class Dot, Arithmetic A, int R, int V, class Group>
HWY_INLINE void add_group(const Group& group, const Step* steps, int half, Floats (&totals)[R][V]) {
  constexpr int kQuads = A.group / 4;
  Ints sums[R][V], pairs[R][V];
  PLAIT_UNROLLED
  for (int i = 0; i < R * V; ++i) {
    sums[i / V][i % V] = A.has_minimum ? hn::Zero(kInts) : hn::Set(kInts, steps[i / V].terms[half].offset);
    pairs[i / V][i % V] = hn::Zero(kInts);
  }
  PLAIT_UNROLLED
  for (int quad = 0; quad < kQuads; ++quad) {
    Ints codes[V];
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) codes[v] = group.codes(v, quad);
    PLAIT_UNROLLED
    for (int r = 0; r < R; ++r) {
      const Ints x = four_codes(steps[r], half * kQuads + quad);
      PLAIT_UNROLLED
      for (int v = 0; v < V; ++v) {
        Ints& sum = Dot::kWidens ? pairs[r][v] : sums[r][v];
        sum = Dot::template add<A.bits>(sum, codes[v], x);
        if constexpr (Dot::kWidens) {
          if ((quad + 1) % Dot::run(A.bits) != 0 && quad + 1 != kQuads) continue;
          sums[r][v] = Dot::widen(sums[r][v], sum);
          sum = hn::Zero(kInts);
        }
      }
    }
  }
  PLAIT_UNROLLED
  for (int r = 0; r < R; ++r) {
    PLAIT_UNROLLED
    for (int v = 0; v < V; ++v) {
      const Floats scale = hn::Mul(group.scale(v), hn::Set(kFloats, steps[r].scale));
      totals[r][v] = hn::MulAdd(hn::ConvertTo(kFloats, sums[r][v]), scale, totals[r][v]);
      if constexpr (A.has_minimum)
        totals[r][v] = hn::NegMulAdd(group.minimum(v), hn::Set(kFloats, steps[r].terms[half].sum), totals[r][v]);
    }
  }
}

template <class Dot, BlockFormat Format>
struct PackedGroup {
  HWY_INLINE Ints codes(int /*v*/, int quad) const { return lanes.template codes<Dot>(number, quad); }
  HWY_INLINE Floats scale(int /*v*/) const { return factors.scale; }
  HWY_INLINE Floats minimum(int /*v*/) const { return factors.minimum; }

  const Lanes<Format>& lanes;
  int number;
  Factors factors;
};

template <class Dot, BlockFormat Format>
void dot(const std::byte* panel, std::int64_t blocks, const Step* steps, const float* from, float* out) {
  constexpr BlockTraits kFormat = traits(Format);
  constexpr int kGroups = kFormat.length / kFormat.group, kHalves = kStepLength / kFormat.group;
  constexpr int kGroupBytes = kFormat.bytes * kPanelRows / kGroups;
  constexpr int kAhead = 4096;
  Floats totals[kParts][1][1];
  for (int part = 0; part < kParts; ++part) totals[part][0][0] = hn::LoadU(kFloats, from + part * kLanes);
  for (; blocks > 0; --blocks, panel += kFormat.bytes * kPanelRows, steps += kGroups / kHalves) {
    PLAIT_ROLLED
    for (int part = 0; part < kParts; ++part) {
      const Lanes<Format> lanes(panel, part);
      const Factors block = lanes.block_factors();
      PLAIT_ROLLED
      for (int group = 0; group < kGroups; ++group) {
        const std::byte* const ahead = panel + kAhead + (part * kGroups + group) * (kGroupBytes / kParts);
        PLAIT_UNROLLED
        for (int done = 0; done < kGroupBytes / kParts; done += 64) __builtin_prefetch(ahead + done);
        add_group<Dot, arithmetic_of<Dot>(kFormat)>(PackedGroup<Dot, Format>{lanes, group, lanes.factors(block, group)},
                                                    steps + group / kHalves, group % kHalves, totals[part]);
      }
    }
  }
  for (int part = 0; part < kParts; ++part) hn::StoreU(totals[part][0][0], kFloats, out + part * kLanes);
}

// Each sum takes two registers, an integer and a float. AVX2's floats wait on the stack.
inline constexpr int kTileRows = HWY_TARGET == HWY_AVX3 ? 6 : 4, kTilePanels = HWY_TARGET == HWY_AVX3 ? 2 : 1;

template <Arithmetic A>
struct UnpackedGroup {
  static constexpr std::int64_t kBytes = unpacked_bytes(A.group, A.has_minimum);

  HWY_INLINE explicit UnpackedGroup(const Tile& tile) : start(tile.weights) {}
  HWY_INLINE void advance() { start += kTilePanels * kBytes; }

  HWY_INLINE Floats line(int v, int number) const {
    return hn::Load(kFloats, reinterpret_cast<const float*>(start + v / kParts * kBytes) + number * kPanelRows +
                                 v % kParts * kLanes);
  }
  HWY_INLINE Ints codes(int v, int quad) const { return hn::BitCast(kInts, line(v, quad + (A.has_minimum ? 2 : 1))); }
  HWY_INLINE Floats scale(int v) const { return line(v, 0); }
  HWY_INLINE Floats minimum(int v) const { return line(v, 1); }

  const std::byte* start;
};

/// Q8_0 has a byte for each code as it is.
template <class Dot>
struct GroupInPlace {
  static constexpr BlockFormat kFormat = BlockFormat::q8_0;

  HWY_INLINE explicit GroupInPlace(const Tile& tile) : start(tile.weights), apart(tile.next_panel) {}
  HWY_INLINE void advance() { start += traits(kFormat).bytes * kPanelRows; }

  HWY_INLINE Lanes<kFormat> lanes(int v) const { return {start + v / kParts * apart, v % kParts}; }
  HWY_INLINE Ints codes(int v, int quad) const { return lanes(v).template codes<Dot>(0, quad); }
  HWY_INLINE Floats scale(int v) const { return lanes(v).block_factors().scale; }

  const std::byte* start;
  std::int64_t apart;
};

template <class Dot, Arithmetic A, class Group, int R>
void multiply_tile(const Tile& tile) {
  constexpr int V = kTilePanels * kParts, kHalves = kStepLength / A.group;
  Floats totals[R][V];
  PLAIT_UNROLLED
  for (int i = 0; i < R * V; ++i)
    totals[i / V][i % V] = hn::LoadU(kFloats, tile.from + i / V * tile.from_row + i % V * kLanes);
  Group group(tile);
  const std::byte* ahead = tile.ahead;
  const std::int64_t lines = tile.lines;
  for (const Step *steps = tile.steps, *end = steps + tile.step_count * kTileRows; steps != end; steps += kTileRows) {
    PLAIT_ROLLED
    for (std::int64_t line = 0; line < lines; ++line, ahead += 64) {
      __builtin_prefetch(ahead, 0, 2);
      asm volatile("");  // GCC drops a loop that only prefetches
    }
    PLAIT_ROLLED
    for (int half = 0; half < kHalves; ++half, group.advance()) add_group<Dot, A>(group, steps, half, totals);
  }
  PLAIT_UNROLLED
  for (int i = 0; i < R * V; ++i)
    hn::StoreU(totals[i / V][i % V], kFloats, tile.out + i / V * tile.out_row + i % V * kLanes);
}

template <class Dot, BlockFormat Format>
constexpr FormatKernels format_kernels() {
  constexpr BlockTraits kFormat = traits(Format);
  constexpr Arithmetic kArithmetic = arithmetic_of<Dot>(kFormat);
  constexpr bool kIsInPlace = Format == GroupInPlace<Dot>::kFormat;
  using Group = std::conditional_t<kIsInPlace, GroupInPlace<Dot>, UnpackedGroup<kArithmetic>>;
  return {kFormat.is_signed() && !Dot::kTakesSigned ? 128 : kFormat.zero,
          dot<Dot, Format>,
          kIsInPlace ? nullptr : unpack<Dot, Format>,
          {multiply_tile<Dot, kArithmetic, Group, kTileRows>, multiply_tile<Dot, kArithmetic, Group, kTileRows / 2>}};
}

template <class Dot, std::size_t... Formats>
constexpr Kernels kernels_with(const char* name, std::index_sequence<Formats...> /*formats*/) {
  return {name, kTileRows, kTilePanels, round_steps, {format_kernels<Dot, static_cast<BlockFormat>(Formats)>()...}};
}

}  // namespace plait::cpu::quantized::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
