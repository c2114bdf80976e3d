#pragma once

// Whether anyone is watching operations. It is one word for the whole process, since both watch all threads.

#include <atomic>
#include <cstdint>

namespace plait {

enum class Observer : std::uint8_t { profiler = 1, anomalies = 2 };

namespace detail {
inline constinit std::atomic<std::uint8_t> observers = 0;
}  // namespace detail

[[gnu::always_inline]] inline bool is_observed() noexcept {
  return detail::observers.load(std::memory_order_relaxed) != 0;
}

inline bool is_observed_by(Observer observer) noexcept {
  return (detail::observers.load(std::memory_order_relaxed) & static_cast<std::uint8_t>(observer)) != 0;
}

inline void set_observed_by(Observer observer, bool on) noexcept {
  const auto bit = static_cast<std::uint8_t>(observer);
  on ? detail::observers |= bit : detail::observers &= ~bit;
}

}  // namespace plait
