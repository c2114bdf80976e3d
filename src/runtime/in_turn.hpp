#pragma once

namespace plait {

/// Calls `destroy(object)`: now, or if the thread is already within such a call, once that has returned. Objects that
/// can own each other in chains of any length are freed through this, so that the stack does not grow with the chain.
void destroy_in_turn(void* object, void (*destroy)(void*)) noexcept;

}  // namespace plait
