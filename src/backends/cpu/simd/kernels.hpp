#pragma once

#include <cstddef>
#include <cstdint>

#include "core/limits.hpp"
#include "ir/program.hpp"

// The precompiled loops that Programs are run with. None touches memory past its count, which is at least 1, and an
// output may lie exactly on an operand of the same element size.

namespace plait::cpu {

inline constexpr int64_t kCacheLine = 64;

/// `out[i] = op(a[i], b[i])`; a unary operation ignores `b`. Nothing is read or written past `count` elements.
using DenseLoop = void (*)(void* out, const void* a, const void* b, std::size_t count);

/// Which operand of a DenseLoop points at a single Constant instead of an array.
enum class Splat : std::uint8_t { none, first, second };

using TernaryLoop = void (*)(void* out, const void* a, const void* b, const void* c, std::size_t count);

/// Strides, in elements, of a two-dimensional block.
struct Pitch {
  int64_t row, column;
};

/// Copies a block between places that do not overlap.
using CopyLoop = void (*)(void* out, Pitch out_pitch, const void* in, Pitch in_pitch, int64_t rows, int64_t columns);

/// Half of a pair of steps: what it does to the running value with one more operand, an array or a single element.
enum class Link : std::uint8_t { add, add_splat, mul, mul_splat, sub, sub_from, sub_from_splat, div, div_splat, none };

/// A row is folded a block at a time, and then the blocks' results are folded as one more block.
inline constexpr int64_t kBlock = 256;
inline constexpr int64_t kMostBlocks = 64;
inline constexpr int64_t kLongestRow = kBlock * kMostBlocks;
/// The most columns that are folded together: few enough that their running results stay in the first-level cache.
inline constexpr int64_t kMostColumns = 1024;

struct Folds;

/// An array indexed by an enumeration.
template <class Enum, std::size_t N, class T>
struct Table {
  T& operator[](Enum key) { return items[static_cast<std::size_t>(key)]; }
  const T& operator[](Enum key) const { return items[static_cast<std::size_t>(key)]; }
  T items[N];
};
template <class T>
using ByDType = Table<DType, kDTypeCount, T>;
template <class T>
using ByLink = Table<Link, static_cast<std::size_t>(Link::none) + 1, T>;

/// The loops of one SIMD target.
struct Kernels {
  const char* target;
  /// Whether the processor has what generated loops need.
  bool runs_generated;
  /// By the dtype of the operands: every compute type, and what `narrow` has for two arrays. Comparisons write bool.
  Table<Op, kOpCount, ByDType<Table<Splat, 3, DenseLoop>>> map;
  /// Loops, if any, for dtypes that are not compute types. The result and a splat have that dtype too.
  Table<Op, kOpCount, ByDType<Table<Splat, 3, DenseLoop>>> narrow;
  /// `[from][to]`: between compute types, between a dtype and its compute type, and on some targets most other pairs.
  ByDType<ByDType<DenseLoop>> convert;
  /// `a[i] ? b[i] : c[i]` for bytes `a`, for every compute type and on some targets every integer dtype. The last two
  /// indices say whether `b` and `c` are splats.
  ByDType<TernaryLoop[2][2]> select;
  /// Takes `a` through one link with `b` and another with `c`. Null for a pair that has no loop.
  ByDType<ByLink<ByLink<TernaryLoop>>> pair;
  ByDType<CopyLoop> copy;
  const Folds* folds;

  /// The dtype that a cast reaches next, in one conversion, on its way from `from` to `to`.
  DType next_conversion(DType from, DType to) const {
    if (convert[from][to] != nullptr) return to;
    return compute_type(from) != from ? compute_type(from) : compute_type(to);
  }
};

/// The loops of the best target that Highway now says this processor runs.
Kernels choose_kernels();

/// Chosen once. Only tests, which go through the targets, assign to it.
inline Kernels& kernels() {
  static Kernels chosen = choose_kernels();
  return chosen;
}

/// The loop for operands and a result that are all `dtype`, or null if that takes more than one.
inline DenseLoop dense_loop(Op op, DType dtype, Splat splat) noexcept {
  // A comparison changes the dtype, and a Constant is wider than a narrow element.
  if (is_comparison(op) || (splat != Splat::none && element_size(dtype) < 4)) return nullptr;
  return kernels().map[op][dtype][splat];
}

}  // namespace plait::cpu
