#include "fusion/nans.hpp"

#include <mutex>
#include <unordered_map>
#include <vector>

#include "fusion/fusion.hpp"
#include "runtime/observers.hpp"
#include "runtime/spin_lock.hpp"

namespace plait::fusion {
namespace {

/// The reference keeps another storage from taking the address. It must not be dropped under the lock, since freeing
/// borrowed memory runs its owner's code.
struct Spoilt {
  Ref<Buffer> storage;
  std::shared_ptr<const NanSource> source;
};

struct SpoiltStorages {
  /// Moves those that the program has let go of to `dropped`, as often as that takes constant time for each.
  void sweep(std::vector<Spoilt>& dropped) {
    if (all.size() <= 2 * size_after_sweep) return;
    dropped.reserve(all.size());
    for (auto entry = all.begin(); entry != all.end();) {
      const bool is_dead = entry->second.storage->references() == 1;
      if (is_dead) dropped.push_back(std::move(entry->second));
      entry = is_dead ? all.erase(entry) : std::next(entry);
    }
    size_after_sweep = all.size();
  }

  SpinLock mutex;
  std::unordered_map<const Buffer*, Spoilt> all;
  std::size_t size_after_sweep = 0;
};

SpoiltStorages& spoilt_storages() {
  static auto* const instance = new SpoiltStorages;
  return *instance;
}

constinit std::atomic<bool> is_checking_for_nan = true;
constinit std::atomic<std::uint64_t> calls_made = 0;

}  // namespace

std::shared_ptr<Call> new_call(std::string_view name, std::shared_ptr<const CallSite> site) {
  return std::make_shared<Call>(Call{std::string(name), std::move(site), ++calls_made});
}

bool checks_for_nan() noexcept { return is_checking_for_nan.load(std::memory_order_relaxed); }

void set_anomaly_mode(bool on, bool check_nan) {
  is_checking_for_nan = check_nan;
  set_observed_by(Observer::anomalies, on);
  if (on && check_nan) return;
  std::unordered_map<const Buffer*, Spoilt> dropped;
  const std::lock_guard lock(spoilt_storages().mutex);
  dropped.swap(spoilt_storages().all);
  spoilt_storages().size_after_sweep = 0;
}

bool has_nan(const Array& x) {
  if (!is_floating_point(x.dtype()) || x.numel() == 0 || x.device().is_meta() || x.buffer->is_encoded()) return false;
  evaluate(*x.buffer);
  const Argument twice[] = {{&x, {}}, {&x, {}}};
  const Array marks = map("isnan", {Op::ne, x.dtype(), bool_}, twice);
  bool found = false;
  to_host(reduce(Reduce::max, marks, all_dims(marks.rank()), {}, bool_, bool_), &found);
  return found;
}

std::shared_ptr<const NanSource> nan_source_of(const Array& x) {
  SpoiltStorages& storages = spoilt_storages();
  const std::lock_guard lock(storages.mutex);
  const auto found = storages.all.find(x.buffer.get());
  return found != storages.all.end() ? found->second.source : nullptr;
}

void set_nan_source(const Array& x, std::shared_ptr<const NanSource> source) {
  SpoiltStorages& storages = spoilt_storages();
  std::vector<Spoilt> dropped;
  const std::lock_guard lock(storages.mutex);
  // `x` keeps its own storage alive meanwhile.
  if (!source) return void(storages.all.erase(x.buffer.get()));
  storages.all[x.buffer.get()] = {x.buffer, std::move(source)};
  storages.sweep(dropped);
}

}  // namespace plait::fusion
