#include "runtime/in_turn.hpp"

#include <new>
#include <utility>

#include <plait/detail/inline_vector.hpp>

#include "runtime/thread_local.hpp"

namespace plait {

void destroy_in_turn(void* object, void (*destroy)(void*)) noexcept {
  using Queue = detail::InlineVector<std::pair<void*, void (*)(void*)>, 32>;
  PLAIT_QUICK_THREAD_LOCAL thread_local Queue* open = nullptr;
  try {
    if (open != nullptr) return open->push_back({object, destroy});
  } catch (const std::bad_alloc&) {
    // A queue that cannot grow gets another inside it.
  }
  Queue queue;
  Queue* const outer = std::exchange(open, &queue);
  destroy(object);
  while (!queue.empty()) {
    const auto [next, destroy_next] = queue.back();
    queue.pop_back();
    destroy_next(next);
  }
  open = outer;
}

}  // namespace plait
