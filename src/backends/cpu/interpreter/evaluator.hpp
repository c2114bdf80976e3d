#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "backends/cpu/interpreter/plan.hpp"

/// `bytes` of stack, aligned to a cache line, until the end of the block. It spares a Program any allocation.
#define PLAIT_SCRATCH(bytes) (static_cast<std::byte*>(__builtin_alloca_with_align((bytes) + 1, 512)))

namespace plait::cpu {

/// One thread's means of running a Plan. A tile is a range of places in the row-major order of the Program's shape.
class Evaluator {
 public:
  /// `scratch` has the Plan's `scratch_bytes`.
  Evaluator(const Plan& plan, std::byte* scratch);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() {
    if (plan_.exceeds_caches) jit::finish_streaming();
  }

  /// From now on, the last dimension is only its `width` indices from `first`.
  void narrow(int64_t first, int64_t width);

  /// Runs every step on `count` elements, at most the Plan's `tile`, and stores the outputs.
  void run(int64_t start, int64_t count);

  /// The same for a Plan whose ports are all dense, with these addresses in place of theirs.
  void run_on(std::byte* const* ports, int64_t count);

  /// The elements of the last tile that reduction number `i` folds.
  const void* folded(std::size_t i) const { return addresses_[plan_.folded[i]]; }

 private:
  /// What is known of a Port that has a buffer.
  struct Strided {
    const Port* port;
    std::byte* buffer;
    std::byte* panel;
    int64_t panel_size;  // in elements: whole rows, or 0 if a panel would not help
    int64_t shift;       // to the first element that `narrow` left
    int64_t run;         // how many elements at a time are contiguous; 0 if it is never used in place
    int64_t period;      // after how many elements it repeats, being broadcast over the leading dimensions
    // The buffer holds `held` elements from `held_from` in that period, or the panel those from `held_from`.
    int64_t held_from, held;
    bool moves;  // between memory and the buffer, in this tile
  };

  std::span<const int64_t> shape() const { return {shape_, plan_.program.shape.size()}; }
  /// Points each strided port at its tile. Says whether any has to be gathered, and whether any scattered.
  std::pair<bool, bool> locate(int64_t start, int64_t count);
  /// Where the tile lies in the panel of `state`, which is first moved there if need be.
  std::byte* find_in_panel(Strided& state, int64_t start, int64_t count);
  void transfer(int64_t start, int64_t count, bool stores);
  void prefetch(int64_t start, int64_t count) const;
  void execute(int64_t start, int64_t count);
  void call(const Generated& generated, int64_t start, int64_t count) const;

  const Plan& plan_;
  void** addresses_;        // of each value's current tile
  int64_t next_start_ = 0;  // where the last tile ended
  int64_t first_column_ = 0;
  InlineVector<Strided, Program::kMostInputs + Program::kMostOutputs> strided_;
  int64_t shape_[max_rank];
};

}  // namespace plait::cpu
