#include "data/prefetcher.hpp"

#include <algorithm>
#include <system_error>

#include "core/fail.hpp"
#include "runtime/own_thread.hpp"

namespace plait::data {

Prefetcher::Prefetcher(Load load, std::int64_t count, int workers, std::int64_t ahead)
    : load_(std::move(load)), count_(count), slots_(std::min(ahead, count)) {
  const auto wanted = static_cast<std::size_t>(std::min<std::int64_t>(workers, count));
  threads_.reserve(wanted);
  try {
    while (threads_.size() < wanted) threads_.push_back(start_thread("plait-loader", [this] { work(); }));
  } catch (const std::exception& error) {
    stop();
    fail<Error>("DataLoader: cannot start {} workers: {}", wanted, error.what());
  }
}

Loaded Prefetcher::take() {
  if (threads_.empty()) return attempt(taken_++);
  std::unique_lock lock(mutex_);
  std::optional<Loaded>& slot = slots_[taken_ % slots_.size()];
  has_loaded_.wait(lock, [&] { return slot.has_value(); });
  Loaded loaded = std::exchange(slot, std::nullopt).value_or(Loaded{});
  ++taken_;
  has_room_.notify_one();
  return loaded;
}

Loaded Prefetcher::attempt(std::int64_t number) const noexcept {
  try {
    return {load_(number), nullptr};
  } catch (...) {
    return {{}, std::current_exception()};
  }
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_room_.wait(lock, [&] { return stops_ || begun_ - taken_ < std::ssize(slots_); });
    if (stops_ || begun_ == count_) return;
    const std::int64_t number = begun_++;
    lock.unlock();
    Loaded loaded = attempt(number);
    lock.lock();
    slots_[number % slots_.size()] = std::move(loaded);
    has_loaded_.notify_one();
  }
}

void Prefetcher::stop() noexcept {
  {
    const std::lock_guard lock(mutex_);
    stops_ = true;
  }
  has_room_.notify_all();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

}  // namespace plait::data
