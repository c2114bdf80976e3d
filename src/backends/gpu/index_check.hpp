#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backends/gpu/launcher.hpp"
#include "ir/backend.hpp"

namespace plait::gpu {

struct BadIndex {
  std::string operation;
  std::uint64_t thread;  // the `thread_number` of the caller that gave it
  std::uint64_t number;  // of its selection, among all of the device's
  int64_t index = 0;
  int64_t extent = 0;
};

/// Unlike a thread's id, this is not given to another when the thread has ended.
std::uint64_t thread_number();

/// Follows the indices of a Selection inside a kernel. Each selection is a check, with a record on the device for the
/// first index that is out of range. The host reads the records later, so that selecting never has to wait.
class IndexCheck {
 public:
  /// About as many launches as a driver queues before it makes the host wait anyway.
  static constexpr std::size_t kMostOpen = 1024;

  explicit IndexCheck(Launcher& launcher);

  /// The dimensions of `selection`, with room for `operands` strides.
  static Axes axes(const Selection& selection, std::size_t operands);
  /// Whether `axes`, with the lookups as more of them, need 64-bit indices.
  static bool is_wide(const Selection& selection, const Axes& axes);

  // The operands that `axes` fills in. Those of the lookups follow.
  static constexpr std::size_t kValues = 0;
  static constexpr std::size_t kTable = 1;
  static constexpr std::size_t kLookups = 2;

  /// Defines VALUES and TABLE, and FOLLOW(position, STEP), which moves `position` by the indices at `at[o] + STEP(o)`
  /// and says whether they were all in range.
  static std::string functions(std::size_t lookups);
  /// For the check that was opened last.
  void bind(Arguments& arguments, const Selection& selection) const;

  std::size_t open_count() const { return open_.size(); }
  /// Gives the new check's place among the open ones, of which there must be fewer than `kMostOpen`.
  std::size_t open(const Selection& selection);
  /// Gives the places of the checks that failed, in order, and what each found. Waits for the device if any is open.
  std::vector<std::pair<std::size_t, std::shared_ptr<const BadIndex>>> close_all();

 private:
  struct Record {
    int64_t failed = 0;
    int64_t index = 0;
    int64_t extent = 0;
  };

  void clear(std::size_t count);

  Launcher& launcher_;
  Scratch records_;
  std::vector<BadIndex> open_;  // each lacks its index and extent
  std::uint64_t opened_ = 0;
};

}  // namespace plait::gpu
