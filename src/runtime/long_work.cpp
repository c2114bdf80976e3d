#include "runtime/long_work.hpp"

#include <atomic>

namespace plait::detail {
namespace {

std::atomic<void (*)() noexcept> long_work_listener = nullptr;

}  // namespace

void set_long_work_listener(void (*listener)() noexcept) noexcept { long_work_listener = listener; }

void announce_long_work() noexcept {
  if (const auto listener = long_work_listener.load(std::memory_order_relaxed)) listener();
}

}  // namespace plait::detail
