#pragma once

#include <cstdint>
#include <span>

namespace plait::io {

/// Where a file's bytes go.
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  virtual void write(std::span<const char> bytes) = 0;
  /// As `fseek`.
  virtual void seek(std::int64_t offset, int whence) = 0;
  virtual std::int64_t position() const = 0;
  /// Is called once all has been written.
  virtual void commit() = 0;
};

}  // namespace plait::io
