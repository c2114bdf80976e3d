#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/cpu.hpp"

// The precompiled loops that Programs are run with. None touches memory past its count, which is at least 1, and an
// output may lie exactly on an operand of the same element size.

namespace plait::cpu {

/// `out[i] = condition[i] ? a[i] : b[i]`, for a condition of bytes.
using SelectLoop = void (*)(void* out, const void* condition, const void* a, const void* b, std::size_t count);

/// Strides, in elements, of a two-dimensional block.
struct Pitch {
  int64_t row, column;
};

/// Copies a block between places that do not overlap.
using CopyLoop = void (*)(void* out, Pitch out_pitch, const void* in, Pitch in_pitch, int64_t rows, int64_t columns);

/// What one link of a chain does to the running value `v`, with an operand `x`.
enum class LinkOp : std::uint8_t { add, sub, sub_from, mul, div, div_into };

struct Link {
  LinkOp op;
  bool splat;             // `x` is one element
  std::uint16_t operand;  // where `x` is, as an index into a table of addresses
};

/// The least count that a ChainLoop takes.
inline constexpr std::size_t kShortestChain = 128;

/// Takes `first` through `links`, each rounded by itself, without leaving the processor's registers.
using ChainLoop = void (*)(void* out, const void* first, std::span<const Link> links, void* const* addresses,
                           std::size_t count);

/// Results of folding, in a compute type. Only the `arg` kinds use `places`.
struct Folded {
  std::byte* values;
  int64_t* places;
};

/// A row is folded a block at a time, and then the blocks' results are folded as one more block.
inline constexpr int64_t kBlock = 256;
inline constexpr int64_t kMostBlocks = 64;
inline constexpr int64_t kLongestRow = kBlock * kMostBlocks;

struct FoldLoops {
  /// Folds each row of the dense `[rows, length]`; `length` is at most kLongestRow. Places count from the row's start.
  void (*rows)(Folded out, const void* in, int64_t rows, int64_t length);
  /// Folds the rows of the dense `[rows, width]` into `out`, in order, or over it if `fresh`. The first has `place`.
  void (*columns)(Folded out, const void* in, int64_t rows, int64_t width, int64_t place, bool fresh);
  /// Folds `other` into `out`, element by element.
  void (*merge)(Folded out, Folded other, int64_t count);
};

/// An array indexed by an enumeration.
template <class Enum, std::size_t N, class T>
struct Table {
  T& operator[](Enum key) { return items[static_cast<std::size_t>(key)]; }
  const T& operator[](Enum key) const { return items[static_cast<std::size_t>(key)]; }
  T items[N];
};
template <class T>
using ByDType = Table<DType, kDTypeCount, T>;

/// The loops of one SIMD target.
struct Kernels {
  const char* target;
  /// By the dtype of the operands: every compute type, and bool and uint8 for the bitwise operations. Comparisons write
  /// bool.
  Table<Op, kOpCount, ByDType<Table<Splat, 3, DenseLoop>>> map;
  /// `[from][to]`: between compute types, between a dtype and its compute type, and a few shortcuts.
  ByDType<ByDType<DenseLoop>> convert;
  /// By compute type. The last two indices say whether `a` and `b` are single elements.
  ByDType<SelectLoop[2][2]> select;
  ByDType<CopyLoop> copy;
  /// For float32 and float64.
  ByDType<ChainLoop> chain;
  /// By compute type.
  Table<Reduce, static_cast<std::size_t>(Reduce::argmax) + 1, ByDType<FoldLoops>> fold;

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

}  // namespace plait::cpu
