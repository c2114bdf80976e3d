#include "backends/gpu/arguments.hpp"

#include <bit>
#include <cassert>
#include <cstring>

#include <fmt/format.h>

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

// Out of line, so that the calls around it stay cheap for a launch that declares nothing.
[[gnu::noinline]] void append(std::string& to, const char* pattern, const char* type, Name name, const char* suffix) {
  const std::string spelled = name.number < 0 ? name.text : fmt::format("{}{}", name.text, name.number);
  to += fmt::format(fmt::runtime(pattern), type, spelled, suffix);
}

/// Writes `values` in 64 or 32 bits each, and returns their end.
std::uint32_t* put(std::uint32_t* to, bool wide, std::span<const int64_t> values) {
  if (!wide) return std::copy(values.begin(), values.end(), to);
  std::memcpy(to, values.data(), values.size_bytes());
  return to + 2 * values.size();
}

}  // namespace

int rank_class(std::size_t unmerged, std::size_t merged) {
  const std::size_t rank = std::max(std::clamp<std::size_t>(unmerged, 1, 8), merged);
  return static_cast<int>((rank + 3) / 4 * 4);
}

void Arguments::buffer(Name name, const char* type, void* memory) {
  if (declarations_ != nullptr) append(declarations_->buffers, "GLOBAL {}* {}{}, ", type, name, "");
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
  put(extend(1, true), true, {&offset, 1});
}

void Arguments::constant(Name name, DType compute, Constant value) {
  if (declarations_ != nullptr) declare(value_type(compute).c_str(), name);
  std::memcpy(extend(1, element_size(compute) == 8), &value, element_size(compute));
}

void Arguments::number(Name name, std::uint32_t value) {
  declare("u32", name);
  *extend(1, false) = value;
}

void Arguments::size(Name name, int64_t value) {
  declare("Size", name);
  put(extend(1, format_.wide), format_.wide, {&value, 1});
}

void Arguments::pack(const Pack& pack) {
  size("columns", pack.columns);
  declare("Size", "step", "[OPERANDS]");
  put(extend(format_.operands, format_.wide), format_.wide, pack.steps);
}

void Arguments::space(Name name, const Axes& axes) {
  assert(axes.size() <= format_.rank);
  declare("Space", name);
  const bool wide = format_.wide;
  const std::size_t sizes = 1 + format_.operands + (format_.rank - 1) * (3 + format_.operands);
  std::uint32_t* next = extend(sizes, wide);
  std::fill_n(next, wide ? 2 * sizes : sizes, 0);
  if (axes.empty()) return;
  const int64_t inner_rank = static_cast<int64_t>(axes.size()) - 1;
  next = put(put(next, wide, {&inner_rank, 1}), wide, axes[0].strides);
  for (std::size_t d = inner_rank; d > 0; --d) {
    const int64_t size = axes[d].size;
    const auto shift = static_cast<int64_t>(std::bit_width<std::uint64_t>(size - 1));
    const int64_t divisor[] = {size, wide ? 0 : (((int64_t{1} << shift) - size) << 32) / size + 1, shift};
    next = put(put(next, wide, divisor), wide, axes[d].strides);
  }
}

std::span<std::byte> Arguments::scalars() {
  extend(0, has_64_bits_);
  return std::as_writable_bytes(std::span(words_.data(), used_));
}

void Arguments::declare(const char* type, Name name, const char* suffix) {
  if (declarations_ != nullptr) append(declarations_->scalars, "  {} {}{};\n", type, name, suffix);
}

std::uint32_t* Arguments::extend(std::size_t count, bool wide) {
  const std::size_t first = wide ? used_ + used_ % 2 : used_;
  const std::size_t end = first + (wide ? 2 * count : count);
  if (end > words_.size()) words_.resize(end);
  used_ = end;
  has_64_bits_ |= wide;
  return words_.data() + first;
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
