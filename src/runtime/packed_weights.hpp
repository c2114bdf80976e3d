#pragma once

// The cache of weights in the forms that kernels have packed them into. It is bounded, and `empty_cache` and a failed
// allocation empty it. Any thread may use it.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace plait {

/// What a kernel has made of a weight.
struct PackedWeight {
  virtual ~PackedWeight() = default;
};

/// The packed forms of one storage, which drops them when it is written, lent or freed.
class PackedForms {
 public:
  /// Which elements were packed, and how.
  using Key = std::array<std::int64_t, 10>;

  struct Found {
    std::shared_ptr<const PackedWeight> packed;
    /// If there is none: whether it has been asked for before, and whether the cache would take it.
    bool was_wanted = false, has_room = false;
  };

  /// `bytes` is the size of the form. To make room, it evicts forms that have not been used since this was last wanted.
  Found find(const Key& key, std::size_t bytes);
  /// Returns the form to use, which is another if a thread was quicker.
  std::shared_ptr<const PackedWeight> keep(const Key& key, std::shared_ptr<const PackedWeight> packed,
                                           std::size_t bytes);

  /// Notes a use that has no need of a form, as that of a product with a few rows.
  void count_plain_use() noexcept {
    const std::uint8_t uses = plain_uses_.load(std::memory_order_relaxed);
    if (uses < kManyPlainUses) plain_uses_.store(uses + 1, std::memory_order_relaxed);
  }
  /// Whether there have been many since this was last asked.
  bool has_had_many_plain_uses() noexcept {
    const std::uint8_t uses = plain_uses_.load(std::memory_order_relaxed);
    if (uses > 0) plain_uses_.store(0, std::memory_order_relaxed);
    return uses >= kManyPlainUses;
  }

  void drop() noexcept {
    if (is_listed_.load(std::memory_order_relaxed)) [[unlikely]]
      drop_listed();
  }

 private:
  static constexpr std::uint8_t kManyPlainUses = 8;

  void drop_listed() noexcept;

  std::atomic<bool> is_listed_ = false;
  std::atomic<std::uint8_t> plain_uses_ = 0;
};

void drop_packed_weights() noexcept;
std::size_t packed_weight_bytes();
/// That of the allocator's cache, unless the environment has PLAIT_PACKED_MIB.
std::size_t packed_weight_limit();
void set_packed_weight_limit(std::size_t bytes);

/// How many whole weights the calling thread has packed, kept or not.
std::int64_t& weights_packed();

}  // namespace plait
