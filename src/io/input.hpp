#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "io/descriptor.hpp"

namespace plait::io {

static_assert(std::endian::native == std::endian::little, "files are read and written as memory lies");

/// Changes whole elements in place, from a file's form to memory's.
using Decoder = void (*)(std::span<char> elements);

/// A known number of bytes, read in order.
class Input {
 public:
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  virtual ~Input() = default;

  std::uint64_t size() const { return size_; }
  std::uint64_t remaining() const { return size_ - position_; }

  /// Throws Fault, naming `what` was to be read, if fewer than `count` bytes remain.
  void require(std::uint64_t count, const char* what) const;
  /// Calls `decode`, if there is one, on each piece while it is still in the cache.
  void read(std::span<char> bytes, const char* what, Decoder decode = nullptr);
  std::string read_text(std::uint64_t count, const char* what);
  /// Of `width` bytes, little-endian.
  std::uint64_t read_unsigned(std::size_t width, const char* what);

 protected:
  /// Fits in L2, and holds whole elements.
  static constexpr std::size_t kPiece = std::size_t{256} << 10;

  explicit Input(std::uint64_t size = 0) : size_(size) {}
  virtual void fill(std::span<char> bytes, Decoder decode) = 0;

  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

/// A regular file that is not empty. It is read rather than mapped, so that a file which shrinks is an error and not a
/// signal.
class InputFile final : public Input {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Reads bytes that lie within the file, wherever reading in order has got to.
  void read_at(std::uint64_t position, std::span<char> bytes) const;

 private:
  void fill(std::span<char> bytes, Decoder decode) override;

  Descriptor descriptor_;
};

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Throws Fault for something that should have been `expected`, saying what its first bytes suggest that it is.
[[noreturn]] void fail_as_foreign(std::string_view start, std::string_view expected, std::string_view otherwise);

}  // namespace plait::io
