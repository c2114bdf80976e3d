// Keeps each loop for the life of the process, in a table that takes no lock and so survives a fork.

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "backends/cpu/jit/assemble.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu::jit {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// Most loops take one page, so this bounds them to about 16 MiB. A model has a few dozen.
constexpr int kMostLoops = 4096;

/// Pages that are written and then run, and never allow both.
class Code {
 public:
  // Delegating has the pages given back if assembling throws.
  explicit Code(Recipe recipe) : Code() {
    const Assembled assembled = assemble(recipe, static_cast<std::byte*>(pages_));
    keep(round_up(assembled.bytes, sysconf(_SC_PAGESIZE)));
    if (bytes_ == 0) return;
    if (mprotect(pages_, bytes_, PROT_READ | PROT_EXEC) == 0) {
      loop_ = reinterpret_cast<Loop>(static_cast<std::byte*>(pages_) + assembled.entry);
    } else if (errno != ENOMEM) {
      least_elements() = kNever;
    }
  }
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code() { keep(0); }

  Loop loop() const { return loop_; }

 private:
  Code() : pages_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (pages_ == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  }

  void keep(std::size_t bytes) {
    if (bytes < bytes_) munmap(static_cast<std::byte*>(pages_) + bytes, bytes_ - bytes);
    bytes_ = bytes;
  }

  std::size_t bytes_ = kMostCodeBytes;
  void* pages_;
  Loop loop_ = nullptr;
};

struct Entry {
  Entry(std::string_view key, Recipe recipe) : key(key), code(recipe) {}

  std::string key;
  Code code;
};

// Twice as many places as loops keep searches short, and leave room for threads that pass the limit together.
std::array<std::atomic<const Entry*>, std::size_t{2} * kMostLoops> table;
std::atomic<int> loops{0};

std::atomic<int64_t> least = [] {
  const char* setting = std::getenv("PLAIT_JIT");
  return setting != nullptr && std::string_view(setting) == "0" ? kNever : kSmallElements;
}();

}  // namespace

std::atomic<int64_t>& least_elements() { return least; }

Loop loop_for(Recipe recipe) {
  static_assert(std::has_unique_object_representations_v<Step>);
  const std::string_view key(reinterpret_cast<const char*>(recipe.data()), recipe.size_bytes());
  std::unique_ptr<Entry> made;
  for (std::size_t place = std::hash<std::string_view>()(key);; ++place) {
    std::atomic<const Entry*>& slot = table[place % table.size()];
    const Entry* entry = slot.load(std::memory_order_acquire);
    if (entry == nullptr) {
      if (loops.load(std::memory_order_relaxed) >= kMostLoops) return nullptr;
      try {
        if (!made) made = std::make_unique<Entry>(key, recipe);
      } catch (const std::bad_alloc&) {
        return nullptr;  // the interpreter needs no memory
      }
      if (slot.compare_exchange_strong(entry, made.get())) {
        ++loops;
        entry = made.release();
      }
    }
    if (entry->key == key) return entry->code.loop();
  }
}

}  // namespace plait::cpu::jit
