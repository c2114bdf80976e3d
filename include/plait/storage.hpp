#pragma once

#include <cstdint>
#include <memory>

#include <plait/device.hpp>
#include <plait/dtype.hpp>

namespace plait {
namespace detail {
class Buffer;
}

/// The run of elements that a tensor and its views share. Copies refer to the same run, and keep it alive.
class PLAIT_API Storage {
 public:
  /// The type of the elements.
  [[nodiscard]] DType dtype() const noexcept { return dtype_; }
  /// Where the elements lie.
  [[nodiscard]] Device device() const noexcept;
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept;
  /// The number of bytes.
  [[nodiscard]] std::int64_t nbytes() const noexcept;
  /// The same bytes as elements of `dtype`; any that are left over belong to no element. Throws StorageError for
  /// borrowed memory that is not aligned for it.
  [[nodiscard]] Storage view(DType dtype) const;

  /// Whether both are the same bytes, in whatever dtype.
  friend bool operator==(const Storage& a, const Storage& b) noexcept { return a.buffer_ == b.buffer_; }

 private:
  friend class Tensor;
  Storage(std::shared_ptr<detail::Buffer> buffer, DType dtype) noexcept : buffer_(std::move(buffer)), dtype_(dtype) {}
  std::shared_ptr<detail::Buffer> buffer_;
  DType dtype_;
};

}  // namespace plait
