#pragma once

#include <cstddef>

namespace plait::cpu {

inline constexpr std::size_t kAlignment = 64;

/// Memory aligned to kAlignment. Throws StorageError if there is none, even after emptying the cache and
/// settling pending work.
void* allocate(std::size_t bytes);
/// `bytes` is what was asked of `allocate`.
void release(void* memory, std::size_t bytes) noexcept;

void empty_cache() noexcept;
/// How much released memory is being kept for reuse.
std::size_t cached_bytes() noexcept;
/// The most that `cached_bytes` can be.
std::size_t cache_limit() noexcept;

/// Uninitialised working memory from `allocate`. Making one can throw, so do it outside `parallel_for`.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count)
      : bytes_(count * sizeof(T)), data_(count == 0 ? nullptr : static_cast<T*>(allocate(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != nullptr) release(data_, bytes_);
  }

  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace plait::cpu
