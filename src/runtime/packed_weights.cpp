#include "runtime/packed_weights.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/memory.hpp"

namespace plait {
namespace {

/// What an entry itself counts as, so that their number is bounded too.
constexpr std::size_t kEntryBytes = 4096;
constexpr std::size_t kUnset = SIZE_MAX;

/// Without a form, it notes that one was wanted.
struct Entry {
  std::shared_ptr<const PackedWeight> packed;
  std::size_t bytes = kEntryBytes;
  std::uint64_t last_use = 0;
};

using Entries = std::map<std::pair<std::uintptr_t, PackedForms::Key>, Entry>;

struct Store {
  Entries::iterator erase(Entries::iterator entry) {
    bytes -= entry->second.bytes;
    return entries.erase(entry);
  }

  /// Evicts entries that were last used before `time`, as far as it takes. A model that is too large uses its weights
  /// in a cycle, where evicting the least recently used would evict each just before its turn.
  bool make_room(std::size_t wanted, std::uint64_t time) {
    const std::size_t limit = packed_weight_limit();
    if (wanted > limit) return false;
    for (auto entry = entries.begin(); bytes > limit - wanted && entry != entries.end();)
      entry = entry->second.last_use < time ? erase(entry) : std::next(entry);
    return bytes <= limit - wanted;
  }

  /// Notes that have never become forms must not keep new weights out.
  bool make_room_for_note() {
    constexpr std::uint64_t kLongAgo = 1 << 16;
    return make_room(kEntryBytes, std::max(clock, kLongAgo) - kLongAgo);
  }

  std::mutex mutex;
  Entries entries;
  std::size_t bytes = 0;
  std::uint64_t clock = 0;
};

Store& store() {
  // Never destroyed, so that tensors with static lifetime can be freed at exit.
  static Store* const instance = new Store;
  return *instance;
}

/// If the lock was held at the fork, the entries may be half changed and are given up. Holding it across the fork
/// instead would have to be ordered against the graph's lock.
void recover_in_child() {
  if (store().mutex.try_lock()) return store().mutex.unlock();
  new (&store()) Store;
}

// The store is made first, so that no fork can catch a thread making it.
[[maybe_unused]] const int guards_the_store = (store(), pthread_atfork(nullptr, nullptr, recover_in_child));

constinit std::atomic<std::size_t> limit_in_bytes = kUnset;

std::uintptr_t identity(const PackedForms* forms) { return reinterpret_cast<std::uintptr_t>(forms); }

}  // namespace

PackedForms::Found PackedForms::find(const Key& key, std::size_t bytes) {
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  auto place = all.entries.find({identity(this), key});
  const bool was_wanted = place != all.entries.end();
  if (!was_wanted) {
    if (!all.make_room_for_note()) return {};
    place = all.entries.try_emplace({identity(this), key}).first;
    all.bytes += kEntryBytes;
    is_listed_.store(true, std::memory_order_relaxed);
  }
  Entry& entry = place->second;
  const std::uint64_t last_use = std::exchange(entry.last_use, ++all.clock);
  if (entry.packed) return {entry.packed};
  return {nullptr, was_wanted, all.make_room(bytes, last_use)};
}

std::shared_ptr<const PackedWeight> PackedForms::keep(const Key& key, std::shared_ptr<const PackedWeight> packed,
                                                      std::size_t bytes) {
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  const auto place = all.entries.find({identity(this), key});
  // Without its note, the storage may have been written since it was read.
  if (place == all.entries.end()) return packed;
  Entry& entry = place->second;
  if (entry.packed) return entry.packed;
  if (all.bytes + bytes > packed_weight_limit()) return packed;
  entry.bytes += bytes;
  all.bytes += bytes;
  return entry.packed = std::move(packed);
}

void PackedForms::drop_listed() noexcept {
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  Key least;
  least.fill(INT64_MIN);
  auto entry = all.entries.lower_bound({identity(this), least});
  while (entry != all.entries.end() && entry->first.first == identity(this)) entry = all.erase(entry);
  is_listed_.store(false, std::memory_order_relaxed);
}

void drop_packed_weights() noexcept {
  Store& all = store();
  const std::lock_guard lock(all.mutex);
  all.entries.clear();
  all.bytes = 0;
}

std::size_t packed_weight_bytes() {
  const std::lock_guard lock(store().mutex);
  return store().bytes;
}

std::size_t packed_weight_limit() {
  if (limit_in_bytes.load(std::memory_order_relaxed) == kUnset) {
    const char* setting = std::getenv("PLAIT_PACKED_MIB");
    const std::size_t mebibytes = setting != nullptr ? std::strtoull(setting, nullptr, 10) : 0;
    limit_in_bytes = setting != nullptr ? std::min(mebibytes, kUnset >> 22) << 20 : cache_limit();
  }
  return limit_in_bytes.load(std::memory_order_relaxed);
}

void set_packed_weight_limit(std::size_t bytes) {
  limit_in_bytes = bytes;
  drop_packed_weights();
}

std::int64_t& weights_packed() {
  thread_local std::int64_t count = 0;
  return count;
}

}  // namespace plait
