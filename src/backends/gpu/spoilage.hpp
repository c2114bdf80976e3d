#pragma once

#include <bitset>
#include <memory>
#include <unordered_map>
#include <vector>

#include "backends/gpu/index_check.hpp"
#include "backends/gpu/region.hpp"

namespace plait::gpu {

/// What some memory was computed from: checks whose outcome is still on the device, and a bad index that is known.
struct Doubt {
  std::bitset<IndexCheck::kMostOpen> checks;
  std::shared_ptr<const BadIndex> fault;

  explicit operator bool() const { return fault != nullptr || checks.any(); }
  Doubt& operator|=(const Doubt& other);
};

/// Knows which device memory a bad index has spoilt, or may have. The host passes doubts from the inputs of each launch
/// to its outputs, and asks the device about them only when doubtful memory is read, so that launches need not wait.
class Spoilage {
 public:
  explicit Spoilage(IndexCheck& check) : check_(check) {}

  /// Whether all memory is known to be sound, and so stays so until the next selection.
  bool is_clear() const { return marks_.empty(); }

  /// Keeps the bookkeeping bounded, and leaves room to open a check. It may wait for the device, which outdates every
  /// Doubt that the caller holds.
  void make_room();

  Doubt of(void* memory, const Region& region) const;
  void overwrite(void* memory, Region region, const Doubt& doubt);
  void forget(void* memory) noexcept { marks_.erase(memory); }

  /// Throws IndexError if the region is spoilt. Waits for the device only if it is in doubt.
  void verify(void* memory, const Region& region);
  /// Throws IndexError if the calling thread has given a bad index that nothing has been thrown for. May wait.
  void report_own();

 private:
  /// A write. Of an allocation's marks the newest come last, and hide what they cover.
  struct Mark {
    Region region;
    Doubt doubt;
  };
  using Marks = std::vector<Mark>;

  /// Turns every open check into a fault or nothing.
  void settle();
  static void tidy(Marks& marks);
  void remember(const std::shared_ptr<const BadIndex>& fault);

  IndexCheck& check_;
  std::unordered_map<void*, Marks> marks_;
  bool is_crowded_ = false;
  std::vector<std::shared_ptr<const BadIndex>> unreported_;
};

}  // namespace plait::gpu
