#pragma once

// How the work of a convolution is shared out.

#include <algorithm>

#include "backends/cpu/matmul/kernels.hpp"
#include "backends/cpu/partition.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu::conv {

/// What a vector may read or write past the end of working memory.
inline constexpr int64_t kSlack = gemm::kMostLanes;

/// The fewest elements that repay waking a thread to copy them.
inline constexpr double kElementsPerWorker = 1 << 14;
/// The same, for the multiplications of a product.
inline constexpr double kMultiplicationsPerWorker = 1 << 18;

/// From one of Winograd's 16 matrices to the next: an odd number of cache lines, so that they do not share a set.
inline int64_t point_step(int64_t size) { return round_up(size, 2 * kSlack) + kSlack; }

struct Part {
  int64_t first;
  int64_t size;
};

/// `total` things in at most `wanted` parts, as even as they can be when each starts at a multiple of `unit`.
class Split {
 public:
  Split(int64_t total, int64_t wanted, int64_t unit)
      : count(std::min(wanted, divide_up(total, unit))),
        most(divide_up(divide_up(total, unit), count) * unit),
        total_(total),
        unit_(unit) {}
  /// Into parts of at most `limit`; if that takes several, as many for each of `workers`.
  static Split among(int workers, int64_t total, int64_t limit, int64_t unit) {
    return {total, total <= limit ? 1 : round_up(divide_up(total, limit), workers), unit};
  }

  Part operator[](int64_t i) const { return {start(i), std::min(start(i + 1), total_) - start(i)}; }

  int64_t count;
  /// A multiple of `unit` that no part exceeds.
  int64_t most;

 private:
  int64_t start(int64_t i) const {
    const int64_t units = divide_up(total_, unit_);
    return (units / count * i + std::min(units % count, i)) * unit_;
  }

  int64_t total_;
  int64_t unit_;
};

/// Calls `f(worker, task)` for each task, as `parallel_ranges` does.
template <class F>
void parallel_tasks(int workers, int64_t count, const F& f) {
  parallel_ranges(static_cast<int>(std::min<int64_t>(workers, count)), count,
                  [&](int worker, int64_t begin, int64_t end) {
                    for (int64_t task = begin; task < end; ++task) f(worker, task);
                  });
}

/// Working memory of `count` elements, and slack, for each of `workers`.
template <class T>
class PerWorker {
 public:
  PerWorker(int workers, int64_t count) : step_(round_up(count, kSlack) + kSlack), memory_(workers * step_) {}

  T* operator[](int worker) const { return memory_.data() + worker * step_; }

 private:
  int64_t step_;
  Scratch<T> memory_;
};

/// `size` long sums, which are `blocks` tasks. If those are few, the `terms` are sliced too, by the shape alone.
class PartialSums {
 public:
  PartialSums(float* totals, int64_t size, int64_t blocks, int64_t terms)
      : slices(terms, std::max<int64_t>(std::min(kTasks / blocks, terms / 2), 1), 1),
        totals_(totals),
        size_(size),
        others_((slices.count - 1) * size) {}

  float* of_slice(int64_t slice) const { return slice == 0 ? totals_ : others_.data() + (slice - 1) * size_; }
  /// Adds the other slices to the first, in order.
  void add_up() const;

  Split slices;

 private:
  static constexpr int64_t kTasks = 16;

  float* totals_;
  int64_t size_;
  Scratch<float> others_;
};

}  // namespace plait::cpu::conv
