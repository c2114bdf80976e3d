#include "backends/gpu/arguments.hpp"

#include <bit>
#include <cassert>

#include <fmt/core.h>

#include "backends/gpu/expressions.hpp"
#include "backends/gpu/library.hpp"
#include "backends/gpu/text.hpp"

namespace plait::gpu {
namespace {

// LOCATE adds to `at` how far each operand has moved by the `number`th point of `space`. It is a macro because a
// function would take the address of an argument, and compilers answer that by copying them all to slow memory.
constexpr const char* kFrame = R"(typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef float f32;
typedef u$bits Size;
typedef i$bits Offset;
#define RANK $rank
#define OPERANDS $operands
#define LANES $lanes
#define COLUMN (OPERANDS - 1)

typedef struct { Size size, multiplier, shift, strides[OPERANDS]; } Axis;
typedef struct { Size inner_rank, outer_strides[OPERANDS]; Axis inner[RANK - 1]; } Space;
#define DIVIDE(n, axis) $divide
#define LOCATE(at, space, number) { \
  Size rest = number; \
  UNROLL for (int d = 0; d < RANK - 1; ++d) { \
    if (d >= space.inner_rank) break; \
    const Size next = DIVIDE(rest, space.inner[d]), coordinate = rest - next * space.inner[d].size; \
    UNROLL for (int o = 0; o < OPERANDS; ++o) at[o] += coordinate * space.inner[d].strides[o]; \
    rest = next; \
  } \
  UNROLL for (int o = 0; o < OPERANDS; ++o) at[o] += rest * space.outer_strides[o]; \
}
FUNCTION int lanes_from(Size column, Size columns) {
  return column >= columns ? 0 : columns - column < LANES ? (int)(columns - column) : LANES;
}
$library$functions
typedef struct {
$scalars} Scalars;
$spill
KERNEL void $name($buffers$last) {$body}
)";

// Division by an invariant (Granlund and Montgomery, 1994). The sum cannot overflow, because n has only 31 bits.
constexpr const char* kDivideByMultiplying = "((high_product(n, axis.multiplier) + n) >> axis.shift)";

std::string spelled(Name name) { return name.number < 0 ? name.text : fmt::format("{}{}", name.text, name.number); }

}  // namespace

int rank_class(std::size_t unmerged, std::size_t merged) {
  const std::size_t rank = std::max(std::clamp<std::size_t>(unmerged, 1, 8), merged);
  return static_cast<int>((rank + 3) / 4 * 4);
}

void Arguments::buffer(Name name, const char* type, void* memory) {
  if (declarations_ != nullptr) declarations_->buffers += fmt::format("GLOBAL {}* {}, ", type, spelled(name));
  buffers_.push_back(memory);
}

void Arguments::buffer(Name name, DType dtype, void* memory) {
  buffer(name, declarations_ != nullptr ? bits_type(dtype).c_str() : "", memory);
}

void Arguments::access(Name name, const Access& access) {
  buffer(name, access.dtype, access.memory);
  offset(name, access.offset);
}

void Arguments::offset(Name name, int64_t offset) {
  declare("i64", name, "_offset");
  put64(offset);
}

void Arguments::constant(Name name, DType compute, Constant value) {
  if (declarations_ != nullptr) declare(value_type(compute).c_str(), name);
  if (element_size(compute) == 8) return put64(value.u64);
  words_.push_back(value.i32);
}

void Arguments::number(Name name, std::uint32_t value) {
  declare("u32", name);
  words_.push_back(value);
}

void Arguments::size(Name name, int64_t value) {
  declare("Size", name);
  put_size(value);
}

void Arguments::pack(const Pack& pack) {
  size("columns", pack.columns);
  declare("Size", "step", "[OPERANDS]");
  for (const int64_t step : pack.steps) put_size(step);
}

void Arguments::space(Name name, const Axes& axes) {
  assert(axes.size() <= format_.rank);
  declare("Space", name);
  put_size(axes.empty() ? 0 : axes.size() - 1);
  const std::size_t sizes = format_.operands + (format_.rank - 1) * (3 + format_.operands);
  const std::size_t end = words_.size() + sizes * (format_.wide ? 2 : 1);
  if (!axes.empty())
    for (const int64_t stride : axes[0].strides) put_size(stride);
  for (std::size_t d = axes.size(); d-- > 1;) {
    const std::uint64_t size = axes[d].size;
    const int shift = static_cast<int>(std::bit_width(size - 1));
    put_size(axes[d].size);
    put_size(format_.wide ? 0 : (((std::uint64_t{1} << shift) - size) << 32) / size + 1);
    put_size(shift);
    for (const int64_t stride : axes[d].strides) put_size(stride);
  }
  words_.resize(end);
}

std::span<std::byte> Arguments::scalars() {
  if (has_64_bits_ && words_.size() % 2 != 0) words_.push_back(0);
  return std::as_writable_bytes(std::span(words_.data(), words_.size()));
}

void Arguments::declare(const char* type, Name name, const char* suffix) {
  if (declarations_ != nullptr) declarations_->scalars += fmt::format("  {} {}{};\n", type, spelled(name), suffix);
}

void Arguments::put64(std::uint64_t value) {
  static_assert(std::endian::native == std::endian::little);
  has_64_bits_ = true;
  if (words_.size() % 2 != 0) words_.push_back(0);
  words_.push_back(static_cast<std::uint32_t>(value));
  words_.push_back(static_cast<std::uint32_t>(value >> 32));
}

void Arguments::put_size(int64_t value) {
  if (format_.wide) return put64(value);
  words_.push_back(static_cast<std::uint32_t>(value));
}

std::string portable_source(const char* name, const Format& format, const Arguments::Declarations& declarations,
                            bool spilled, const std::string& functions, const std::string& body) {
  return fill(kFrame, {{"bits", format.wide ? "64" : "32"},
                       {"rank", std::to_string(format.rank)},
                       {"operands", std::to_string(format.operands)},
                       {"lanes", std::to_string(format.lanes)},
                       {"divide", format.wide ? "(n / axis.size)" : kDivideByMultiplying},
                       {"library", library_for(functions + body, format.lanes)},
                       {"functions", functions},
                       {"scalars", declarations.scalars},
                       {"spill", spilled ? "#define a (*scalars)" : ""},
                       {"name", name},
                       {"buffers", declarations.buffers},
                       {"last", spilled ? "GLOBAL const Scalars* scalars" : "const Scalars a"},
                       {"body", body}});
}

}  // namespace plait::gpu
