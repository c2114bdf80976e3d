#pragma once

// Deferral lets any call set off any amount of work, so only the library can tell an interpreter when to give up its
// global lock.

namespace plait::detail {

/// Sets the function that a thread calls before it works or waits for long. It may be called under plait's locks, so it
/// must not block.
void set_long_work_listener(void (*listener)() noexcept) noexcept;

void announce_long_work() noexcept;

}  // namespace plait::detail
