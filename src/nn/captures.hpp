#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <mutex>
#include <span>

#include <plait/detail/module_parts.hpp>

namespace plait::detail {

/// Guards what modules and closures note about each other. Nothing is destroyed while it is held.
[[nodiscard]] std::unique_lock<std::mutex> lock_modules();

using Address = std::uintptr_t;
inline Address address_of(const void* object) { return reinterpret_cast<Address>(object); }

inline Address load_word(const std::byte* place) {
  Address word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}
inline void store_word(std::byte* place, Address word) { std::memcpy(place, &word, sizeof word); }

/// The words of all closures that may be pointers, by value. C++ has no other way to reach a captured `this`.
class Captures {
 public:
  /// Moves the pointers into the `size` bytes at `from` to the same places at `to`. Needs the lock.
  static void relocate(Address from, Address to, std::size_t size) noexcept;
  /// Replaces each pointer of one closure by what `counterpart` gives for it.
  static void redirect(Closure& closure, const std::function<Address(Address)>& counterpart);
  static std::span<std::byte> bytes_of(Closure& closure) { return closure.bytes_; }

 private:
  static void rewrite(Closure& closure, Closure::Word& word, Address value) noexcept;
};

}  // namespace plait::detail
