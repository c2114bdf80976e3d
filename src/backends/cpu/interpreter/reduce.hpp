#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/interpreter/plan.hpp"
#include "backends/cpu/memory.hpp"

// A reduction sees its Program as the row-major `[outer, length, inner]`, and folds along `length`. Those three sizes,
// and with them the order of every addition, follow from the shape and the reduced set alone: not from strides, the
// steps, the size of a tile or the number of threads.

namespace plait::cpu {

/// For `inner` of 1.
void reduce_rows(const Plan& plan, int64_t outer, int64_t length);
void reduce_columns(const Plan& plan, int64_t outer, int64_t length, int64_t inner);

/// Room for `count` running results of each of a Plan's reductions.
class Accumulators {
 public:
  static std::size_t bytes(const Plan& plan, int64_t count) { return plan.folded.size() * 2 * stride(count); }

  Accumulators(const Plan& plan, int64_t count, std::byte* memory)
      : plan_(plan), memory_(memory), stride_(stride(count)) {}

  DType dtype(std::size_t reduction) const { return plan_.values[plan_.folded[reduction]].dtype; }
  Reduce kind(std::size_t reduction) const { return plan_.program.reductions[reduction].kind; }
  const FoldLoops& loops(std::size_t reduction) const { return plan_.loops.fold[kind(reduction)][dtype(reduction)]; }

  Folded at(std::size_t reduction, int64_t index) const {
    std::byte* values = memory_ + reduction * 2 * stride_;
    return {values + index * element_size(dtype(reduction)), reinterpret_cast<int64_t*>(values + stride_) + index};
  }

  /// In every reduction, folds the `count` results from `other` into those from `index`.
  void merge(int64_t index, int64_t other, int64_t count) const {
    for (std::size_t i = 0; i < plan_.folded.size(); ++i) loops(i).merge(at(i, index), at(i, other), count);
  }

 private:
  /// Values and places each have this many bytes, a whole number of cache lines.
  static std::size_t stride(int64_t count) { return (count + 7) / 8 * 64; }

  const Plan& plan_;
  std::byte* memory_;
  std::size_t stride_;
};

/// Where results go. A long `length` is cut into chunks for threads to share; their results are kept, and then merged
/// pairwise. With one chunk, results are stored as they come and nothing is allocated.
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
