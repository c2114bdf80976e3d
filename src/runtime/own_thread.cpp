#include "runtime/own_thread.hpp"

#include <algorithm>
#include <cfenv>
#include <memory>
#include <system_error>

#include "runtime/signals.hpp"

namespace plait {
namespace {

// The default follows `ulimit -s`, and with musl is 128 KiB.
constexpr std::size_t kLeastStack = std::size_t{2} << 20;

struct Start {
  const char* name;
  std::function<void()> body;
};

void* run_thread(void* argument) {
  const std::unique_ptr<Start> start(static_cast<Start*>(argument));
#ifdef __linux__
  pthread_setname_np(pthread_self(), start->name);
#endif
  std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr)
  start->body();
  return nullptr;
}

}  // namespace

pthread_t start_thread(const char* name, std::function<void()> body) {
  auto* const start = new Start{name, std::move(body)};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  std::size_t stack = 0;
  pthread_attr_getstacksize(&attributes, &stack);
  pthread_attr_setstacksize(&attributes, std::max(stack, kLeastStack));

  // The thread inherits the mask, so there is no moment at which it could take a signal.
  const sigset_t blocked = signals_for_the_program();
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run_thread, start);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);

  if (error == 0) return thread;
  delete start;
  throw std::system_error(error, std::generic_category(), "cannot start a thread");
}

}  // namespace plait
