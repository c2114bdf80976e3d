#pragma once

#include <cstddef>

namespace plait {

/// A vector that straddles two cache lines costs two loads.
inline constexpr std::size_t kAlignment = 64;
inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Memory aligned to kAlignment. Throws StorageError if there is none, even after emptying the cache and
/// settling pending work.
void* allocate_host(std::size_t bytes);
/// `bytes` is what was asked of `allocate_host`.
void release_host(void* memory, std::size_t bytes) noexcept;

/// What `attempt(bytes)` gives, which is null if memory has run out. It makes room and throws as `allocate_host` does.
void* allocate_insistently(void* (*attempt)(std::size_t), std::size_t bytes);
/// Whole pages from the system, which start at a huge one. Null if there are none.
void* map_huge_pages(std::size_t bytes);
/// Hands back the pages that lie wholly within the range. Those of a mapped file are read from it again when needed.
void drop_pages(void* memory, std::size_t bytes);

/// Packed weights go too.
void empty_host_cache() noexcept;
/// How much released memory is being kept for reuse.
std::size_t cached_bytes() noexcept;
/// The most that `cached_bytes` can be.
std::size_t cache_limit() noexcept;

/// Uninitialised working memory from `allocate_host`. Making one can throw, so do it outside `parallel_for`.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count)
      : bytes_(count * sizeof(T)), data_(count == 0 ? nullptr : static_cast<T*>(allocate_host(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != nullptr) release_host(data_, bytes_);
  }

  T* data() const { return data_; }

 private:
  std::size_t bytes_;
  T* data_;
};

}  // namespace plait
