#include "backends/gpu/encoded.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backends/gpu/expressions.hpp"
#include "backends/gpu/text.hpp"
#include "backends/gpu/tiles.hpp"

namespace plait::gpu {
namespace {

// Each kernel reads its weight by READ_RUN(w, row, k), which decodes the 16 weights from column k on. Those past the
// last column are 0.
constexpr int64_t kRun = 16;

constexpr const char* kReadHalves = R"(
#define READ_RUN(w, row, k) UNROLL for (int i = 0; i < 16; ++i) { \
  const u16 bits = (k) + i < a.k ? right[a.right_offset + (Offset)((row) * a.right_line + ((k) + i) * a.right_depth)] : 0; \
  w[i] = $element; \
}
)";

constexpr const char* kReadBlocks = R"(
#define PLANE(i, offset, bits, span) \
  (block[offset + (i) / (span * 8 / bits) * span + (i) % span] >> (i) / span % (8 / bits) * bits & ((1 << bits) - 1))
#define HALF(byte) f16_from_bits((u16)(block[byte] | block[byte + 1] << 8))
FUNCTION void read_run(f32* w, GLOBAL const u8* row, Size k, Size columns) {
  GLOBAL const u8* block = row + k / $length * $bytes;
  const u32 first = k % $length;
  $factors
  const f32 scale = HALF($scale) * times_scale, minimum = $minimum;
  $levels
  UNROLL for (u32 i = 0; i < 16; ++i) {
    const i32 code = $code;
    w[i] = k + i < columns ? scale * ($value) - minimum : 0;
  }
}
#define READ_RUN(w, row, k) read_run(w, right + a.right_offset + (Offset)((row) * a.right_line), k, a.k);
)";

// A table, since threads that read different groups would diverge at a branch.
constexpr const char* kFactors = R"(const u8 fields[] = {$fields};
  const u32 own = first / $group * 12;
#define FIELD(i) (block[fields[own + i]] >> fields[own + i + 1] & fields[own + i + 2])
  const i32 times_scale = ((FIELD(0) | FIELD(3) << 4) ^ $flip) - $zero, times_minimum = FIELD(6) | FIELD(9) << 4;)";

std::string factors_of(const BlockTraits& format) {
  if (format.factors == GroupFactors::none) return "const i32 times_scale = 1, times_minimum = -1;";
  std::string fields;
  for (const auto& [scale, minimum] : group_fields(format))
    for (const BitField& field : {scale.low, scale.high, minimum.low, minimum.high})
      fields += fmt::format("{}, {}, {}, ", field.byte, field.shift, field.mask);
  return fill(kFactors, {{"fields", fields},
                         {"group", std::to_string(format.group)},
                         {"flip", std::to_string(format.scale_flip())},
                         {"zero", std::to_string(format.scale_zero())}});
}

std::string reader_of(const EncodedMatrix& weight) {
  if (!weight.format) return fill(kReadHalves, {{"element", decode(weight.access.dtype, "bits")}});
  const BlockTraits& format = traits(*weight.format);
  const auto plane = [](const BitPlane& p) {
    return fmt::format("PLANE(first + i, {}, {}, {})", p.offset, p.bits, p.span);
  };
  return fill(
      kReadBlocks,
      {{"length", std::to_string(format.length)},
       {"bytes", std::to_string(format.bytes)},
       {"factors", factors_of(format)},
       {"scale", std::to_string(format.scale_offset)},
       {"minimum", format.has_minimum ? fmt::format("HALF({}) * times_minimum", format.scale_offset + 2) : "0"},
       {"levels",
        format.has_levels() ? fmt::format("const i8 levels[] = {{{}}};", fmt::join(kUnevenLevels, ", ")) : ""},
       {"code", plane(format.low) +
                    (format.high.bits > 0 ? fmt::format(" | {} << {}", plane(format.high), format.low.bits) : "")},
       {"value", format.has_levels()  ? "levels[code]"
                 : format.is_signed() ? "(i8)code"
                                      : fmt::format("code - {}", format.zero)}});
}

// For a few rows, which are bound by reading the weight. A team of threads shares each of a block's columns. A block
// with fewer threads than it has seats takes them in turns.
constexpr int64_t kTeamRows = 4, kTeams = 8, kMostRowsForTeams = 4 * kTeamRows;
constexpr const char* kByTeams = R"(
  enum { ROWS = $rows, TEAMS = $teams, TEAM = 32 };
  SHARED f32 parts[ROWS * TEAMS * (TEAM + 1)];
  const Size downs = (a.m + ROWS - 1) / ROWS, top = BLOCK % downs * ROWS, first = BLOCK / downs * TEAMS;
  for (u32 seat = THREAD; seat < TEAMS * TEAM; seat += THREADS) {
    const Size column = first + seat / TEAM;
    f32 total[ROWS] = {0}, w[16];
    for (Size k = seat % TEAM * 16; k < a.k && column < a.n; k += TEAM * 16) {
      READ_RUN(w, column, k)
      UNROLL for (int r = 0; r < ROWS; ++r) {
        if (top + r >= a.m) continue;
        f32 sum = 0;
        UNROLL for (int i = 0; i < 16; ++i)
          if (k + i < a.k) sum = fma(f32_from_bits(left[a.left_offset + (Offset)((top + r) * a.k + k + i)]), w[i], sum);
        total[r] += sum;
      }
    }
    UNROLL for (int r = 0; r < ROWS; ++r) parts[(r * TEAMS + seat / TEAM) * (TEAM + 1) + seat % TEAM] = total[r];
  }
  BARRIER;
  for (u32 i = THREAD; i < ROWS * TEAMS; i += THREADS) {
    const Size row = top + i / TEAMS, column = first + i % TEAMS;
    f32 sum = 0;
    for (int member = 0; member < TEAM; ++member) sum += parts[i * (TEAM + 1) + member];
    if (row < a.m && column < a.n) out[row * a.n + column] = f32_bits(BIASED(sum, column));
  }
)";

constexpr const char* kBiased = R"(
#define BIASED(sum, column) (a.has_bias ? sum + f32_from_bits(bias[a.bias_offset + (Offset)(column)]) : sum)
)";

constexpr const char* kStageRuns = R"(for (u32 line = THREAD; line < TILE; line += THREADS) {
        f32 w[16] = {0};
        if (at[COLUMN] + line < a.n) { READ_RUN(w, at[COLUMN] + line, k) }
        UNROLL for (int d = 0; d < 16; ++d) columns[d * (TILE + 1) + line] = w[d];
      })";

constexpr const char* kDecode = R"(
  const Size runs = (a.k + 15) / 16, number = (Size)BLOCK * THREADS + THREAD, row = number / runs, k = number % runs * 16;
  if (row >= a.n) return;
  f32 w[16];
  READ_RUN(w, row, k)
  UNROLL for (int i = 0; i < 16; ++i)
    if (k + i < a.k) out[row * a.k + k + i] = f32_bits(w[i]);
)";

Variant variant_of(const char* name, const EncodedMatrix& weight) {
  Variant variant(name, {.operands = kTileOperands});
  variant.add(weight.access.dtype, weight.format.value_or(BlockFormat()));
  return variant;
}

void bind_weight(Arguments& arguments, const EncodedMatrix& weight, void* out) {
  arguments.access("right", weight.access);
  arguments.buffer("out", float32, out);
  arguments.size("n", weight.rows);
  arguments.size("k", weight.columns);
  arguments.size("right_line", weight.access.strides[0]);
  arguments.size("right_depth", weight.access.strides[1]);
}

}  // namespace

void multiply_encoded(Launcher& launcher, const EncodedProduct& product) {
  const EncodedMatrix& weight = product.weight;
  Axes axes;
  add_tile_axes(axes, product.rows, weight.rows, weight.columns, 0);
  const auto bind = [&](Arguments& arguments) {
    bind_weight(arguments, weight, product.out);
    arguments.access("left", product.x);
    arguments.access("bias", product.bias);
    arguments.number("has_bias", product.bias.memory != nullptr);
    arguments.size("m", product.rows);
    arguments.size("left_line", weight.columns);
    arguments.size("left_depth", 1);
    arguments.space("space", axes);
  };
  const Variant teams = variant_of("plait_encoded_rows", weight), tiles = variant_of("plait_encoded_tiles", weight);
  const Kernel by_teams = launcher.find(teams, bind, [&] {
    return Code{fill(kByTeams, {{"rows", std::to_string(kTeamRows)}, {"teams", std::to_string(kTeams)}}),
                reader_of(weight) + kBiased};
  });
  const Kernel by_tiles = launcher.find(tiles, bind, [&] {
    Code code = write_tiles(float32, kStageRuns, "BIASED(total[i], at[COLUMN] + column)");
    code.functions += reader_of(weight) + kBiased;
    return code;
  });
  if (product.rows > kMostRowsForTeams) return launcher.launch(tiles, by_tiles, count(axes), bind);
  launcher.launch(teams, by_teams, divide_up(product.rows, kTeamRows) * divide_up(weight.rows, kTeams), bind);
}

void decode_blocks(Launcher& launcher, const Decoding& decoding) {
  const EncodedMatrix& weight = decoding.weight;
  launcher.launch_threads(
      variant_of("plait_dequantize", weight), weight.rows * divide_up(weight.columns, kRun),
      [&](Arguments& arguments) { bind_weight(arguments, weight, decoding.out); },
      [&] {
        return Code{kDecode, reader_of(weight)};
      });
}

}  // namespace plait::gpu
