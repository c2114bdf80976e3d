#include "limits/shortage.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker chooses these names
extern "C" {
void* __real_malloc(std::size_t bytes);
void __real_free(void* memory);
void* __real_mmap(void* address, std::size_t bytes, int protection, int flags, int file, off_t offset);
int __real_munmap(void* address, std::size_t bytes);
}

namespace plait::test {
namespace {

std::atomic<bool> is_short = false;
std::atomic<bool> refused = false;
std::atomic<Scarce> scarce = Scarce::everything;
std::atomic<std::int64_t> left = 0;
std::atomic<std::int64_t> held = 0;

bool refuses(Scarce kind) {
  if (!is_short || (scarce != kind && scarce != Scarce::everything)) return false;
  const std::int64_t before = left--;
  if (before > 0 || (before < 0 && scarce == Scarce::one_object)) return false;
  refused = true;
  errno = ENOMEM;
  return true;
}

void* counted_malloc(Scarce kind, std::size_t bytes) {
  void* memory = refuses(kind) ? nullptr : __real_malloc(bytes);
  held += memory != nullptr ? 1 : 0;
  return memory;
}

void counted_free(void* memory) {
  held -= memory != nullptr ? 1 : 0;
  __real_free(memory);
}

}  // namespace

Shortage::Shortage(Scarce kind, std::int64_t granted) {
  scarce = kind;
  left = granted;
  refused = false;
  is_short = true;
}

Shortage::~Shortage() { is_short = false; }

bool has_refused() { return refused; }
std::int64_t memory_held() { return held; }

extern "C" {
void* __wrap_malloc(std::size_t bytes) { return counted_malloc(Scarce::buffers, bytes); }
void __wrap_free(void* memory) { counted_free(memory); }

void* __wrap_mmap(void* address, std::size_t bytes, int protection, int flags, int file, off_t offset) {
  void* const failed = MAP_FAILED;  // NOLINT(performance-no-int-to-ptr)
  void* memory = refuses(Scarce::buffers) ? failed : __real_mmap(address, bytes, protection, flags, file, offset);
  if (memory != failed) held += static_cast<std::int64_t>(bytes);
  return memory;
}

int __wrap_munmap(void* address, std::size_t bytes) {
  held -= static_cast<std::int64_t>(bytes);
  return __real_munmap(address, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace plait::test

void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  return plait::test::counted_malloc(plait::test::Scarce::one_object, bytes);
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { plait::test::counted_free(memory); }
void operator delete(void* memory, std::size_t) noexcept { plait::test::counted_free(memory); }
