#pragma once

#include <algorithm>
#include <cstddef>

#include "core/layout.hpp"
#include "core/rounding.hpp"

// How threads walk over tensors. The host arranges the dimensions afresh for each launch and the kernel takes them as
// arguments, so one kernel serves every layout.
namespace plait::gpu {

/// One number for each operand. An operand is a tensor, or any other quantity that is linear in the coordinates.
using PerOperand = InlineVector<int64_t, 12>;

struct Axis {
  Axis(int64_t size, std::size_t operands) : size(size) { strides.resize(operands); }
  Axis(int64_t size, const PerOperand& strides) : size(size), strides(strides) {}

  int64_t size;
  PerOperand strides;
};

/// The outermost first.
using Axes = InlineVector<Axis, 4>;

/// The elements that one thread takes at once: they lie along an axis of `columns` elements, `steps` apart.
struct Pack {
  int64_t columns;
  PerOperand steps;
};

// How much it costs to walk an operand out of order.
inline constexpr int64_t kReadWeight = 1;
inline constexpr int64_t kWriteWeight = 2;

/// The lanes that make a pack of the widest elements 16 bytes, which is the widest access.
constexpr int lanes_for(std::size_t element_bytes) { return std::min(static_cast<int>(16 / element_bytes), 8); }

int64_t count(const Axes& axes);

/// Whether the count, and the distance between any two elements of an operand, fit in 31 bits.
bool fits_31_bits(const Axes& axes);

/// Drops axes of size 1, and joins neighbours that every operand walks as one. Row-major order is kept.
void merge(Axes& axes);

/// Whether neighbours along `a` lie closer in memory than those along `b`.
bool is_denser(const Axis& a, const Axis& b, const PerOperand& weights);

/// Moves the densest axes innermost, and merges.
void sort_by_density(Axes& axes, const PerOperand& weights);

/// Makes the innermost axis count packs of `lanes` elements. The last operand becomes the column of a pack's start.
Pack pack_innermost(Axes& axes, std::size_t operands, int lanes);

}  // namespace plait::gpu
