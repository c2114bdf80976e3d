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
  [[nodiscard]] DType dtype() const noexcept;
  /// Where the elements lie.
  [[nodiscard]] Device device() const noexcept;
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const noexcept;
  /// The number of bytes.
  [[nodiscard]] std::int64_t nbytes() const noexcept;

  /// Whether both are the same storage.
  friend bool operator==(const Storage& a, const Storage& b) noexcept { return a.buffer_ == b.buffer_; }

 private:
  friend class Tensor;
  explicit Storage(std::shared_ptr<detail::Buffer> buffer) noexcept : buffer_(std::move(buffer)) {}
  std::shared_ptr<detail::Buffer> buffer_;
};

}  // namespace plait
