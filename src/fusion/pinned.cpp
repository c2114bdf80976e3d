#include "fusion/pinned.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "fusion/pass.hpp"
#include "runtime/observers.hpp"
#include "runtime/spare_memory.hpp"
#include "runtime/thread_local.hpp"
#include "runtime/timeline.hpp"

namespace plait::fusion {
namespace {

constexpr int64_t kMostExcess = int64_t{16} << 20;
// A survey visits every pending node, so the growth between two surveys rises with their number.
constexpr int64_t kLeastGrowth = int64_t{4} << 20;
constexpr int64_t kGrowthPerNode = 4096;

/// A pending result that someone holds, and how many bytes computing it would free.
struct Gain {
  Ref<Buffer> result;
  int64_t bytes = 0;
};

int64_t count_readers(const Buffer& buffer) {
  int64_t count = 0;
  for (const Input* input = buffer.readers; input != nullptr; input = input->next) ++count;
  return count;
}

/// If only pending work holds `buffer`, charges `bytes` to its readers in equal shares and returns true.
bool charge_readers(const Buffer& buffer, int64_t bytes) {
  const int64_t readers = count_readers(buffer);
  if (readers == 0 || buffer.references() > readers) return false;
  for (const Input* input = buffer.readers; input != nullptr; input = input->next)
    work_of(*input->reader).pinned += bytes / readers;
  return true;
}

/// Lists the gains, oldest first. The caller owns the list, since it must not be destroyed under the lock.
void survey(DeviceType type, Buffer* spared, std::vector<Gain>& gains) {
  const std::lock_guard lock(graph().mutex);
  Backlog& backlog = backlog_of(type);
  backlog.surveyed = backlog.count.load();
  // A walk marks the nodes that it reaches.
  const bool spares = spared != nullptr && spared->is_pending() && !nodes_under(*spared).empty();
  for (Pending* work = backlog.oldest; work != nullptr; work = work->newer) work->pinned = 0;
  for (const Pending* work = backlog.oldest; work != nullptr; work = work->newer) {
    for (const Input& input : work->inputs) {
      const Buffer* operand = input.array.buffer.get();
      if (operand != nullptr && operand->readers == &input && !operand->is_pending())
        charge_readers(*operand, operand->bytes());
    }
  }
  // Operands are older than their readers, so each node has all its charges by its turn.
  for (const Pending* work = backlog.oldest; work != nullptr; work = work->newer) {
    Buffer& node = *work->node;
    if (charge_readers(node, work->pinned + kNodeBytes)) continue;
    const int64_t gain = work->pinned - static_cast<int64_t>(node.bytes());
    if (gain <= 0 || work->busy_in == graph().era || (spares && work->walk == graph().walks)) continue;
    Gain& entry = gains.emplace_back();
    if (node.try_retain()) entry = {Ref<Buffer>::adopt(&node), gain};
  }
}

/// Whatever stops it here is met again by whoever needs the result.
bool try_to_compute(Buffer& result) noexcept {
  try {
    return evaluate_unless_busy(result);
  } catch (const std::exception&) {
    return false;
  }
}

/// If the gains add up to more than `bound`, takes them until half of that is left. Returns whether it took any.
bool settle(DeviceType type, int64_t bound, Buffer* spared) noexcept {
  // What it computes takes memory too.
  PLAIT_QUICK_THREAD_LOCAL thread_local bool is_settling = false;
  if (std::exchange(is_settling, true)) return false;
  std::vector<Gain> gains;
  try {
    survey(type, spared, gains);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a part of the list will do
  }
  int64_t excess = 0;
  for (const Gain& gain : gains) excess += gain.bytes;
  const int64_t goal = excess > bound ? bound / 2 : excess;
  bool has_freed = false;
  for (Gain& gain : gains) {
    const Ref<Buffer> result = std::move(gain.result);
    if (!result || excess <= goal || !try_to_compute(*result)) continue;
    excess -= gain.bytes;
    has_freed = true;
  }
  is_settling = false;
  return has_freed;
}

[[maybe_unused]] const auto pinned_handler = free_pinned_memory = free_all_pinned;

}  // namespace

void prepare_to_grow(Device device, std::size_t bytes, Buffer* spared) noexcept {
  Backlog& backlog = backlog_of(device.type());
  const int64_t nodes = backlog.count.load(std::memory_order_relaxed);
  if (nodes == 0) return;
  const auto added = static_cast<int64_t>(std::min<std::size_t>(bytes, INT64_MAX >> 16));
  const int64_t due = std::max(kLeastGrowth, kGrowthPerNode * std::min(nodes, backlog.surveyed.load()));
  if (backlog.growth.fetch_add(added, std::memory_order_relaxed) + added < due) return;
  backlog.growth = 0;
  settle(device.type(), kMostExcess, spared);
}

bool free_all_pinned(DeviceType type) noexcept {
  // One result may make room for another, or leave it the sole holder of a storage. Other threads may keep adding more.
  constexpr int kMostRounds = 8;
  int rounds = 0;
  while (rounds < kMostRounds && settle(type, 0, nullptr)) ++rounds;
  return rounds > 0;
}

void compute_held(DeviceType type) {
  std::vector<Ref<Buffer>> results;
  {
    const std::lock_guard lock(graph().mutex);
    const Backlog& backlog = backlog_of(type);
    results.reserve(backlog.count);
    for (const Pending* work = backlog.oldest; work != nullptr; work = work->newer) {
      Buffer& node = *work->node;
      if (node.references() > count_readers(node) && node.try_retain()) results.push_back(Ref<Buffer>::adopt(&node));
    }
  }
  for (const Ref<Buffer>& result : results) try_to_compute(*result);
}

void give_memory(Buffer& buffer, Buffer* spared) {
  prepare_to_grow(buffer.device(), buffer.bytes(), spared);
  buffer.fill(making_room(buffer.device(), [&] { return backend_of(buffer.device()).allocate(buffer.bytes()); }));
  if (is_observed())
    timeline::note_memory(buffer.device(), buffer.bytes(), buffer.is_pending() ? work_of(buffer).event : 0);
}

}  // namespace plait::fusion

// Out of line, or the flattened `allocate` would take in a copy of every pass.
[[gnu::noinline]] void plait::detail::Buffer::take_memory() { fusion::give_memory(*this); }
