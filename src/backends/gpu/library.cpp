#include "backends/gpu/library.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <fmt/format.h>

#include "backends/gpu/expressions.hpp"
#include "backends/gpu/text.hpp"
#include "core/dtypes.hpp"
#include "core/float8.hpp"

namespace plait::gpu {
namespace {

/// Source that a kernel needs if it mentions `name`.
struct Entry {
  std::string name;
  std::string source;
};

constexpr const char* kBFloat16 = R"(
FUNCTION f32 bf16_from_bits(u16 bits) { return f32_from_bits((u32)bits << 16); }
#ifndef HAS_BF16_BITS
FUNCTION u16 bf16_bits(f32 x) {
  const u32 word = f32_bits(x);
  return x != x ? 0x7fc0 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}
#endif
)";

// As in core/float8.hpp.
constexpr const char* kFloat8 = R"(
FUNCTION f32 $decode(u8 bits) {
  const u32 code = bits & 0x7f;
  u32 word = code < $normal ? f32_bits(f32_from_bits($rounder + code) - f32_from_bits($rounder))
                                  : (code << $shift) + $rebias;
  if ($ieee && code == $greatest) word = 0x7f800000u;
  if (code > $greatest || ($fnuz && bits == 0x80)) word = 0x7fc00000u;
  return f32_from_bits(word | (u32)(bits & 0x80) << 24);
}
FUNCTION u8 $encode(f32 x) {
  const u32 size = f32_bits(x) & 0x7fffffffu, rebiased = size - $rebias;
  u32 code = (rebiased + (1u << ($shift - 1)) - 1 + (rebiased >> $shift & 1)) >> $shift;
  if (size < $rebias + 0x800000u) code = f32_bits(f32_from_bits(size) + f32_from_bits($rounder)) - $rounder;
  const u32 sign = f32_bits(x) >> 24 & 0x80;
  if ($fnuz) return code > $greatest ? 0x80 : code == 0 ? 0 : code | sign;
  return (x != x ? 0x7f : code > $greatest ? $greatest : code) | sign;
}
)";

constexpr const char* kPhilox = R"(
FUNCTION u64 philox(u64 counter, u64 key) {
  u32 c0 = (u32)counter, c1 = (u32)(counter >> 32), c2 = 0, c3 = 0, k0 = (u32)key, k1 = (u32)(key >> 32);
  UNROLL for (int i = 0; i < 10; ++i) {
    const u64 p0 = (u64)c0 * 0xd2511f53u, p1 = (u64)c2 * 0xcd9e8d57u;
    c0 = (u32)(p1 >> 32) ^ c1 ^ k0;
    c1 = (u32)p1;
    c2 = (u32)(p0 >> 32) ^ c3 ^ k1;
    c3 = (u32)p0;
    k0 += 0x9e3779b9u;
    k1 += 0xbb67ae85u;
  }
  return (u64)c1 << 32 | c0;
}
)";

// 1 / (1 + exp(-x)) would overflow where the result is still a subnormal number.
constexpr const char* kSigmoid = R"(
FUNCTION $T sigmoid_$T($T x) {
  const $T e = exp(-fabs(x));
  return (x >= 0 ? 1 : e) / (1 + e);
}
)";

// In the lower tail erfc magnifies the rounding of its argument, which its slope takes back.
constexpr const char* kNormalCdf = R"(
FUNCTION $T normal_cdf_$T($T x) {
  const $T high = $high, low = $low, t = x * high, half_erfc = erfc(t) / 2;
  return t > 0 && t < 30 ? half_erfc - half_erfc * (2 * t * (fma(x, high, -t) + x * low)) : half_erfc;
}
)";

constexpr const char* kSaturate = R"(
FUNCTION $I saturate_$T_$I($T x) { return x != x ? 0 : x <= ($T)$least ? $least : x >= ($T)$most ? $most : ($I)x; }
)";

constexpr const char* kQuotient = R"(
FUNCTION $T quotient_$T($T x, $T y) { return y == 0 ? 0 : y < 0 && y == -1 ? ($T)(0 - ($U)x) : x / y; }
)";

constexpr const char* kRemainder = R"(
FUNCTION $T remainder_$T($T x, $T y) { return y == 0 || (y < 0 && y == -1) ? 0 : x % y; }
)";

constexpr const char* kPower = R"(
FUNCTION $T power_$T($T x, $T y) {
  if (y < 0) return x != 1 && x != -1 ? 0 : y & 1 ? x : 1;
  $U result = 1;
  for ($U square = x; y != 0; y >>= 1, square *= square)
    if (y & 1) result *= square;
  return result;
}
)";

// A pack is LANES elements, `step` apart, of which the first `count` exist. It moves as one wide access where it can.
// That is decided as the kernel runs, so that no stride, offset or size calls for another kernel. It is held as words,
// so that nothing waits for a load until every load has been issued.
constexpr const char* kPack = R"(
typedef struct { u32 words[$words]; } Pack_$B;
FUNCTION $B lane_$B(const Pack_$B* pack, int j) { return $get; }
FUNCTION void put_$B(Pack_$B* pack, int j, $B bits) { $put; }
FUNCTION Pack_$B load_$B(GLOBAL const $B* from, Size step, int count) {
  Pack_$B pack = {{0}};
  if (step == 1 && count == LANES && (size_t)from % sizeof($V) == 0) {
    $V v;
$read  } else {
    UNROLL for (int j = 0; j < LANES; ++j) if (j < count) put_$B(&pack, j, from[(Offset)(j * step)]);
  }
  return pack;
}
FUNCTION void store_$B(GLOBAL $B* to, Size step, int count, const Pack_$B* pack) {
  if (step == 1 && count == LANES && (size_t)to % sizeof($V) == 0) {
    $V v;
$write  } else {
    UNROLL for (int j = 0; j < LANES; ++j) if (j < count) to[(Offset)(j * step)] = lane_$B(pack, j);
  }
}
)";

Entry pack_entry(DType bits, int lanes) {
  const int size = static_cast<int>(element_size(bits));
  const int bytes = size * lanes;
  const std::string vector = bytes >= 16 ? "uint4" : bytes == 8 ? "uint2" : fmt::format("u{}", 8 * bytes);
  const int words = std::max(bytes / 4, 1);
  const int words_at_once = std::min(words, 4);
  std::string read;
  std::string write;
  for (int word = 0; word < words; ++word) {
    const int place = word % words_at_once;
    const std::string part = words == 1 ? "v" : fmt::format("v.{}", "xyzw"[place]);
    if (place == 0) read += fmt::format("    v = ((GLOBAL const {}*)from)[{}];\n", vector, word / 4);
    read += fmt::format("    pack.words[{}] = {};\n", word, part);
    write += fmt::format("    {} = pack->words[{}];\n", part, word);
    if (place + 1 == words_at_once) write += fmt::format("    ((GLOBAL {}*)to)[{}] = v;\n", vector, word / 4);
  }
  std::string get = "(u64)pack->words[2 * j + 1] << 32 | pack->words[2 * j]";
  std::string put = "pack->words[2 * j] = (u32)bits, pack->words[2 * j + 1] = (u32)(bits >> 32)";
  if (size < 8) {
    get = fmt::format("pack->words[j / {0}] >> j % {0} * {1}", 4 / size, 8 * size);
    put = fmt::format("pack->words[j / {0}] |= (u32)bits << j % {0} * {1}", 4 / size, 8 * size);
  }
  return {"Pack_" + bits_type(bits), fill(kPack, {{"B", bits_type(bits)},
                                                  {"V", vector},
                                                  {"words", std::to_string(words)},
                                                  {"get", get},
                                                  {"put", put},
                                                  {"read", read},
                                                  {"write", write}})};
}

Entry float8_entry(const DTypeTraits& row) {
  const Float8Format format(row.dtype);
  const auto literal = [](std::uint32_t number) { return fmt::format("{}u", number); };
  const std::string prefix = fmt::format("{}_", row.gpu);
  return {prefix, fill(kFloat8, {{"decode", prefix + "from_bits"},
                                 {"encode", prefix + "bits"},
                                 {"shift", literal(format.shift)},
                                 {"rebias", literal(format.rebias)},
                                 {"normal", literal(format.least_normal)},
                                 {"greatest", literal(format.greatest)},
                                 {"rounder", literal(std::bit_cast<std::uint32_t>(format.rounder))},
                                 {"ieee", format.specials == Specials::ieee ? "true" : "false"},
                                 {"fnuz", format.specials == Specials::unsigned_zero ? "true" : "false"}})};
}

std::vector<Entry> entries(int lanes) {
  std::vector<Entry> all = {{"bf16_", kBFloat16}, {"philox", kPhilox}};
  for (const DTypeTraits& row : kDTypes)
    if (is_float8(row.dtype)) all.push_back(float8_entry(row));
  for (const DType real : {float32, float64})
    all.push_back({"sigmoid_" + value_type(real), fill(kSigmoid, {{"T", value_type(real)}})});
  // The two parts of -sqrt(1/2).
  all.push_back(
      {"normal_cdf_f32", fill(kNormalCdf, {{"T", "f32"}, {"high", "-0.70710677f"}, {"low", "-1.21016175e-8f"}})});
  all.push_back({"normal_cdf_f64",
                 fill(kNormalCdf, {{"T", "f64"}, {"high", "-0.7071067811865476"}, {"low", "4.833646656726457e-17"}})});
  for (const DType whole : {int32, int64, uint64}) {
    const std::string type = value_type(whole);
    for (const Entry& entry : {Entry{"quotient_", kQuotient}, {"remainder_", kRemainder}, {"power_", kPower}})
      all.push_back({entry.name + type, fill(entry.source, {{"T", type}, {"U", bits_type(whole)}})});
    for (const DType real : {float32, float64})
      all.push_back({fmt::format("saturate_{}_{}", value_type(real), type),
                     fill(kSaturate, {{"T", value_type(real)},
                                      {"I", type},
                                      {"least", identity(Reduce::max, whole)},
                                      {"most", identity(Reduce::min, whole)}})});
  }
  for (const DType bits : {uint8, uint16, uint32, uint64}) all.push_back(pack_entry(bits, lanes));
  return all;
}

}  // namespace

std::string library_for(const std::string& kernel, int lanes) {
  std::string source;
  for (const Entry& entry : entries(lanes))
    if (kernel.find(entry.name) != std::string::npos) source += entry.source;
  return source;
}

}  // namespace plait::gpu
