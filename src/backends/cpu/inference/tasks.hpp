#pragma once

// How the direct method shares out its work.

#include <algorithm>

#include "backends/cpu/inference/layers.hpp"

namespace plait::cpu::inference {

/// Of a task, whose inputs for one block of terms stay in L2 while its panels pass.
inline constexpr int64_t kMostRows = 40 * kTileRows;

/// Threads that each take some rows read all the weights. Those that each take some panels read all the input, much of
/// it from the cache of the thread that wrote it.
inline bool is_better_by_panels(const Share& share, int64_t panels, int64_t columns) {
  // What reading a float costs, in multiplications.
  constexpr double kWeight = 2, kInput = 8;
  const auto rows = static_cast<double>(share.rows.size), width = static_cast<double>(columns);
  const auto own_rows = static_cast<double>(round_up(divide_up(share.rows.size, share.workers), 2));
  const double own_width = width * static_cast<double>(divide_up(panels, share.workers)) / static_cast<double>(panels);
  const auto bands = static_cast<double>(divide_up(share.workers, panels));
  return rows / bands * (own_width + kInput) + kWeight * own_width < own_rows * (width + kInput) + kWeight * width;
}

/// A task is some rows by some panels. A thread starts on neighbouring ones, of the kind that is shared out.
class Tasks {
 public:
  Tasks(const Share& share, int64_t panels, int64_t most_panels, bool shares_panels)
      : shares_panels_(shares_panels), rows_(share.rows.size), panels_(panels) {
    // Enough tasks that a thread which starts late, or runs slowly, can be helped.
    constexpr int64_t kTasksEach = 4, kLeastRows = 24;
    const int64_t rows = share.rows.size, workers = share.workers, wanted = workers == 1 ? 1 : workers * kTasksEach;
    int64_t down = divide_up(rows, kMostRows), across = divide_up(panels, most_panels);
    if (shares_panels) {
      across = std::min(panels, round_up(std::max(across, divide_up(wanted, down)), workers));
      down = std::max(down, divide_up(workers, across));
    } else {
      down = round_up(down, workers);
      across = std::min(panels, std::max(across, divide_up(wanted, down)));
      down = round_up(std::max(down, std::min(divide_up(wanted, across), rows / kLeastRows)), workers);
    }
    down_ = std::min(down, divide_up(rows, 2));
    across_ = across;
  }

  int64_t count() const { return down_ * across_; }
  Part rows(int64_t task) const {
    const Part pairs = part(shares_panels_ ? task % down_ : task / across_, down_, divide_up(rows_, 2));
    return {2 * pairs.first, std::min(2 * pairs.size, rows_ - 2 * pairs.first)};
  }
  Part panels(int64_t task) const { return part(shares_panels_ ? task / down_ : task % across_, across_, panels_); }

 private:
  /// The larger parts are spread among the others, so that each thread's add up to as much.
  static Part part(int64_t i, int64_t parts, int64_t total) {
    const int64_t each = total / parts, extra = total % parts;
    return {i * each + i * extra / parts, each + (i + 1) * extra / parts - i * extra / parts};
  }

  bool shares_panels_;
  int64_t rows_, panels_, down_, across_;
};

}  // namespace plait::cpu::inference
