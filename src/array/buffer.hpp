#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include <plait/device.hpp>
#include <plait/dtype.hpp>

#include "core/ref.hpp"
#include "runtime/packed_weights.hpp"

namespace plait {
class Encoded;

namespace fusion {

struct Input;
struct Pending;
}  // namespace fusion

namespace detail {

/// A storage: a run of bytes that is either filled or still pending. A filled one never becomes pending again.
class Buffer {
 public:
  /// Each Buffer has this much room for the tensor that first wraps it. Small CPU elements follow in the same block, so
  /// that a small operation costs one allocation.
  static constexpr std::size_t kGuestBytes = 240;

  /// Filled, with unspecified elements.
  static Ref<Buffer> allocate(DType dtype, std::int64_t size, Device device);
  /// The same on the CPU, in memory from `allocate_lasting`.
  static Ref<Buffer> lasting(DType dtype, std::int64_t size);
  /// Has no memory until `fill` gives it some.
  static Ref<Buffer> unfilled(DType dtype, std::int64_t size, Device device);
  /// Over memory that its owner may write at any time, and that `deleter` gives back.
  static Ref<Buffer> foreign(DType dtype, std::int64_t size, Device device, void* memory,
                             std::function<void()> deleter);

  /// Stands for the elements of `matrix`. It is pending for ever, and evaluating it throws TypeError.
  static Ref<Buffer> encoding(DType dtype, std::int64_t size, Device device, std::shared_ptr<Encoded> matrix);

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  /// The dtype that this was made in, which pending work computes. An Array may read it as another.
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  std::size_t bytes() const { return bytes_; }
  /// Valid once this is not pending.
  void* memory() const { return memory_; }
  bool is_pending() const { return pending.load(std::memory_order_acquire) != nullptr; }
  bool is_encoded() const { return owner_ == Owner::encoded; }
  /// Of one that is.
  const std::shared_ptr<Encoded>& encoded() const {
    return *std::launder(reinterpret_cast<const std::shared_ptr<Encoded>*>(this + 1));
  }
  /// Throws TypeError if the device lacks `dtype`, and StorageError if borrowed memory is not aligned for it.
  void check_readable_as(DType dtype) const;

  /// Takes over `memory`, which came from the device's backend.
  void fill(void* memory) { memory_ = memory; }

  /// The guest room, if the caller holds the only reference and nobody has had it. A guest keeps its host alive even
  /// after moving to other data, so only a small Buffer takes one.
  void* claim_guest_room() {
    return owner_ == Owner::block && references() == 1 && !std::exchange(guest_taken_, true) ? guest_ : nullptr;
  }

  std::uint32_t references() const { return references_.load(std::memory_order_acquire); }
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  /// For a Buffer found through a list of readers, which does not own it. Fails if it is being destroyed.
  bool try_retain() noexcept;
  void release() noexcept {
    if (drop_reference()) destroy();
  }

  /// To be called after each write.
  void count_write() noexcept {
    ++version;
    packed.drop();
  }

  /// Counts writes, so that autograd can tell that a saved value was overwritten.
  std::atomic<std::uint64_t> version = 0;
  /// How many others may write to the memory behind plait's back.
  std::atomic<std::int64_t> exports = 0;

  /// Of foreign memory; set before the Buffer is shared.
  bool read_only = false;
  /// Never used while there are `exports`.
  PackedForms packed;

  // These two change only under the graph's lock.
  std::atomic<fusion::Pending*> pending = nullptr;
  /// The head of the list of pending inputs that read this.
  std::atomic<fusion::Input*> readers = nullptr;

 private:
  enum class Owner : std::uint8_t { block, backend, lasting, foreign, encoded };

  Buffer(DType dtype, std::int64_t size, Device device, Owner owner, std::uint32_t block_bytes)
      : dtype_(dtype), owner_(owner), device_(device), block_bytes_(block_bytes), bytes_(size * element_size(dtype)) {}
  ~Buffer() = default;

  static Ref<Buffer> make(DType dtype, std::int64_t size, Device device, Owner owner, std::size_t trailing_bytes);

  // The sole owner of a filled Buffer needs no atomic write: nobody else can find it.
  bool drop_reference() noexcept {
    return (!is_pending() && references() == 1) || references_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  void destroy() noexcept;
  // The fusion layer defines these three, since it knows what is pending.
  static fusion::Pending& endless_work();
  void take_memory();
  void destroy_pending() noexcept;
  void free() noexcept;
  void free_own_block() noexcept;

  std::atomic<std::uint32_t> references_ = 1;
  DType dtype_;
  Owner owner_;
  bool guest_taken_ = false;
  Device device_;
  std::uint32_t block_bytes_;
  std::size_t bytes_;
  void* memory_ = nullptr;
  alignas(16) std::byte guest_[kGuestBytes];
};

}  // namespace detail

using detail::Buffer;

/// Throws TypeError if `device` cannot work in `dtype`.
void check_supported(Device device, DType dtype);

}  // namespace plait
