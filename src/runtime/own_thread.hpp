#pragma once

#include <pthread.h>

#include <functional>

namespace plait {

/// Starts a thread of plait's own, which the caller joins or detaches. Whatever the caller has set, it takes none of
/// the program's signals, traps no floating-point exception, and has enough stack. `name` has at most 15 characters.
/// Throws std::system_error if the system refuses.
pthread_t start_thread(const char* name, std::function<void()> body);

}  // namespace plait
