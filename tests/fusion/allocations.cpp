#include "fusion/allocations.hpp"

#include <cstdlib>
#include <new>

namespace {
thread_local std::int64_t calls = 0;
}

std::int64_t plait::test::allocations() { return calls; }

void* operator new(std::size_t bytes) {
  ++calls;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
