#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/interpreter/plan.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/simd/folds.hpp"
#include "runtime/memory.hpp"

// A pass of a reduction sees its Program as the row-major `[outer, length, inner]`, and folds along `length`. For a
// floating sum or product the passes, those three sizes, and with them the order of every addition, follow from the
// shape and the reduced set alone: not from strides, the steps, the size of a tile or the number of threads.

namespace plait::cpu {

/// A row shorter than this spends more on folding a vector's lanes together than on its elements.
inline constexpr int64_t kShortRow = 16;
/// What a thread's running results may take of its stack before strips are made narrower.
inline constexpr std::size_t kMostRoom = 128 * 1024;

/// Many small folds are done side by side, a lane each.
constexpr bool folds_side_by_side(int64_t outer, int64_t length, int64_t inner) {
  return outer >= kShortRow && length * inner < (inner == 1 ? kShortRow : Plan::kShortestTile);
}

/// Whether any of its results depends on the order in which elements are combined.
bool keeps_order(const Program& program);
/// Cuts `width` columns into strips of at most `widest`, a power of two, so that with `bands` of them each thread has
/// the same share.
int64_t strip_width(const Plan& plan, int64_t width, int64_t widest, int64_t bands);

void reduce_in_one_pass(Program& program);
/// For `inner` of 1.
void reduce_rows(const Plan& plan, int64_t outer, int64_t length);
void reduce_columns(const Plan& plan, int64_t outer, int64_t length, int64_t inner);
/// Whether it only finds an extreme of bools, for which `search_rows` does as `reduce_rows`.
bool can_stop_early(const Plan& plan);
void search_rows(const Plan& plan, int64_t outer, int64_t length);

inline const FoldKernel& kernel_of(const Plan& plan, std::size_t reduction) {
  if (plan.folds_squares) return plan.loops.folds->sum_of_squares[plan.values[plan.folded[0]].dtype];
  return (*plan.loops.folds)[plan.program.reductions[reduction].kind][plan.values[plan.folded[reduction]].dtype];
}

/// Room for `count` running results of each of a Plan's reductions.
class Accumulators {
 public:
  static std::size_t bytes(const Plan& plan, int64_t count) { return plan.folded.size() * Sizes(plan, count).each; }

  Accumulators(const Plan& plan, int64_t count, std::byte* memory)
      : plan_(plan), memory_(memory), sizes_(plan, count) {}

  Reduce kind(std::size_t reduction) const { return plan_.program.reductions[reduction].kind; }
  DType dtype(std::size_t reduction) const { return kernel(reduction).accumulator; }
  /// The kernel that folds elements, and the one that folds its results.
  const FoldKernel& kernel(std::size_t reduction) const { return kernel_of(plan_, reduction); }
  const FoldKernel& merger(std::size_t reduction) const { return fold_kernel(kind(reduction), dtype(reduction)); }

  Folded at(std::size_t reduction, int64_t index) const {
    std::byte* values = memory_ + reduction * sizes_.each;
    auto* places = is_arg(kind(reduction)) ? reinterpret_cast<int64_t*>(values + sizes_.values) + index : nullptr;
    return {values + index * element_size(dtype(reduction)), places};
  }

  /// In every reduction, folds the `count` results from `other` into those from `index`.
  void merge(int64_t index, int64_t other, int64_t count) const {
    for (std::size_t i = 0; i < plan_.folded.size(); ++i) kernel(i).merge(at(i, index), at(i, other), count);
  }

 private:
  /// The bytes of a reduction's values, and of those with their places: whole cache lines.
  struct Sizes {
    Sizes(const Plan& plan, int64_t count) {
      int64_t size = 0;
      bool has_places = false;
      for (std::size_t i = 0; i < plan.folded.size(); ++i) {
        size = std::max<int64_t>(size, element_size(kernel_of(plan, i).accumulator));
        has_places |= is_arg(plan.program.reductions[i].kind);
      }
      values = round_up(count * size, kCacheLine);
      each = values + (has_places ? round_up(count * int64_t{sizeof(int64_t)}, kCacheLine) : 0);
    }
    std::size_t values, each;
  };

  const Plan& plan_;
  std::byte* memory_;
  Sizes sizes_;
};

/// Where results go. A long `length` is cut into chunks for threads to share; their results are kept, and then merged
/// with their neighbours, pairwise. With one chunk, results are stored as they come and nothing is allocated.
class Results {
 public:
  Results(const Plan& plan, int64_t outputs, int64_t chunks);

  /// Takes `count` results of every reduction, from `index` of `from`, as those of `chunk` from `output` on.
  void put(const Accumulators& from, int64_t index, int64_t count, int64_t chunk, int64_t output) const;
  /// To be called once every result has been put.
  void finish() const;

 private:
  void store(const Accumulators& from, int64_t index, int64_t count, int64_t output) const;

  const Plan& plan_;
  int64_t outputs_, chunks_;
  Scratch<std::byte> memory_;
  Accumulators kept_;
};

}  // namespace plait::cpu
