#include "runtime/memory.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <plait/errors.hpp>

#include "runtime/sanitizer.hpp"

namespace plait::cpu {
namespace {

constexpr std::size_t kKiB = 1 << 10, kMiB = 1 << 20;

class Memory : public testing::Test {
  void SetUp() override { empty_host_cache(); }
  void TearDown() override { empty_host_cache(); }
};

/// Holds `count` buffers at once, without touching them, and releases them all.
void use(std::size_t count, std::size_t bytes) {
  std::vector<void*> buffers(count);
  for (void*& buffer : buffers) buffer = allocate_host(bytes);
  for (void* buffer : buffers) release_host(buffer, bytes);
}

TEST_F(Memory, IsAlignedAndWritableAtEverySize) {
  for (std::size_t power = 1; power <= 8 * kMiB; power *= 2) {
    for (const std::size_t bytes : {power - 1, power, power + 1}) {
      void* memory = allocate_host(bytes);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % kAlignment, 0) << bytes;
      std::memset(memory, 1, bytes);
      release_host(memory, bytes);
    }
  }
}

TEST_F(Memory, AddressSanitizerSeesEachBufferAtItsTrueSize) {
#ifdef PLAIT_ADDRESS_SANITIZER
  for (const std::size_t bytes : {std::size_t{13}, 100 * kKiB + 1, 4 * kMiB}) {
    char* memory = static_cast<char*>(allocate_host(bytes));
    EXPECT_EQ(__asan_region_is_poisoned(memory, bytes), nullptr);
    EXPECT_TRUE(__asan_address_is_poisoned(memory - 1));
    EXPECT_TRUE(__asan_address_is_poisoned(memory + bytes));
    release_host(memory, bytes);
    EXPECT_TRUE(__asan_address_is_poisoned(memory));
  }
#else
  GTEST_SKIP() << "this build has no AddressSanitizer";
#endif
}

TEST_F(Memory, ALargeBufferIsReusedForASimilarSize) {
  if (!kKeepsFreedMemory) GTEST_SKIP() << "this build has no cache";
  for (const std::size_t bytes : {100 * kKiB, 3 * kMiB}) {
    void* first = allocate_host(bytes - 100);
    release_host(first, bytes - 100);
    EXPECT_GE(cached_bytes(), bytes);
    const Scratch<char> second(bytes), third(bytes);
    EXPECT_EQ(second.data(), first);
    EXPECT_NE(third.data(), first);
  }
  empty_host_cache();
  EXPECT_EQ(cached_bytes(), 0);
}

/// Whether a buffer from malloc's heap still has its pages once it was released and `evict` has run.
bool stays_resident_after(void (*evict)()) {
  constexpr std::size_t kBytes = 96 * kKiB;
  char* memory = static_cast<char*>(allocate_host(kBytes));
  const Scratch<char> above(kBytes);  // keeps the heap from shrinking
  std::memset(memory, 1, kBytes);
  char* middle = memory + kBytes / 2;
  char* page = middle - reinterpret_cast<std::uintptr_t>(middle) % sysconf(_SC_PAGESIZE);
  release_host(memory, kBytes);
  evict();
  unsigned char state = 0;
  return mincore(page, 1, &state) == 0 && (state & 1) != 0;
}

TEST_F(Memory, OnlyEmptyingTheCacheTakesPagesFromMalloc) {
  if (!kKeepsFreedMemory) GTEST_SKIP() << "this build has no cache";
  EXPECT_TRUE(stays_resident_after([] {}));
  EXPECT_FALSE(stays_resident_after([] { empty_host_cache(); }));
  EXPECT_TRUE(stays_resident_after([] {
    use(4, cache_limit() / 2);
    EXPECT_EQ(cached_bytes() % kMiB, 0) << "the small buffer should have been pushed out";
  }));
}

TEST_F(Memory, TheCacheIsBounded) {
  if (!kKeepsFreedMemory) GTEST_SKIP() << "this build has no cache";
  use(6, cache_limit() / 4);
  EXPECT_GT(cached_bytes(), 0);
  EXPECT_LE(cached_bytes(), cache_limit());
  use(1, cache_limit() + 1);
  EXPECT_LE(cached_bytes(), cache_limit());
  empty_host_cache();
  use(1100, 64 * kKiB);
  EXPECT_LE(cached_bytes(), 1024 * 64 * kKiB);
}

TEST_F(Memory, SizesNoLongerUsedDoNotPileUp) {
  for (std::size_t bytes = kMiB; bytes <= 32 * kMiB; bytes += kMiB) use(1, bytes);
  EXPECT_LE(cached_bytes(), 64 * kMiB);
}

TEST_F(Memory, OnlyALoopEarnsRoomAboveThePeak) {
  if (!kKeepsFreedMemory) GTEST_SKIP() << "this build has no cache";
  const auto round = [] {
    for (const std::size_t bytes : {16 * kMiB, 12 * kMiB}) use(1, bytes);
    return cached_bytes();
  };
  empty_host_cache();
  EXPECT_EQ(round(), 12 * kMiB);
  round();
  EXPECT_EQ(round(), 28 * kMiB);
}

TEST_F(Memory, AFailureEmptiesTheCacheAndNamesTheSize) {
  for (const std::size_t bytes : {std::size_t{1} << 60, SIZE_MAX}) {
    use(1, kMiB);
    try {
      allocate_host(bytes);
      FAIL() << "nothing was thrown";
    } catch (const StorageError& error) {
      EXPECT_NE(std::string(error.what()).find(std::to_string(bytes)), std::string::npos) << error.what();
    }
    EXPECT_EQ(cached_bytes(), 0);
  }
}

TEST_F(Memory, AChildCanAllocateWhateverAnotherThreadWasDoing) {
  std::atomic<bool> done{false};
  std::thread churn([&] {
    while (!done) const Scratch<char> buffer(2 * kMiB);
  });
  for (int trial = 0; trial < 20; ++trial) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);  // turns a hang into a failure
      *Scratch<char>(2 * kMiB).data() = 1;
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  churn.join();
}

}  // namespace
}  // namespace plait::cpu
