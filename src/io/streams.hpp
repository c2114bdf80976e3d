#pragma once

// A file that starts wherever a stream stands. Buffers are used directly, since a stream would swallow their
// exceptions.

#include <streambuf>

#include "io/input.hpp"
#include "io/output.hpp"

namespace plait::io {

/// Runs to the end of the stream, which must be able to seek.
class InputStream final : public RandomInput {
 public:
  explicit InputStream(std::streambuf& stream);

  void read_at(std::uint64_t position, std::span<char> bytes) const override;
  /// Leaves the stream where reading in order has got to.
  void finish() const;

 private:
  void fill(std::span<char> bytes, Decoder decode) override;
  void move_to(std::uint64_t position) const;

  std::streambuf& stream_;
  std::streamoff start_;
  /// Where the stream stands, counted from `start_`.
  mutable std::uint64_t cursor_ = 0;
};

class OutputStream final : public Output {
 public:
  explicit OutputStream(std::streambuf& stream) : stream_(stream) {}

  void write(std::span<const char> bytes) override;
  void seek(std::int64_t offset, int whence) override;
  std::int64_t position() const override { return position_; }
  void commit() override;

 private:
  std::streambuf& stream_;
  std::int64_t position_ = 0;
  std::int64_t size_ = 0;
};

}  // namespace plait::io
