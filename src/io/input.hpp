#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <memory>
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
  std::uint64_t position() const { return position_; }
  std::uint64_t remaining() const { return size_ - position_; }

  /// Throws Fault, naming `what` was to be read, if fewer than `count` bytes remain.
  void require(std::uint64_t count, const char* what) const;
  /// Calls `decode`, if there is one, on each piece while it is still in the cache.
  void read(std::span<char> bytes, const char* what, Decoder decode = nullptr);
  std::string read_text(std::uint64_t count, const char* what);
  /// Of `width` bytes, little-endian.
  std::uint64_t read_unsigned(std::size_t width, const char* what);
  /// Passes over the next `count` bytes, which must remain, and gives them in place, if they are mapped and so aligned.
  virtual std::shared_ptr<char> take_mapped(std::uint64_t /*count*/, std::size_t /*alignment*/) { return nullptr; }

 protected:
  /// Fits in L2, and holds whole elements.
  static constexpr std::size_t kPiece = std::size_t{256} << 10;

  explicit Input(std::uint64_t size = 0) : size_(size) {}
  virtual void fill(std::span<char> bytes, Decoder decode) = 0;

  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

class InputText final : public Input {
 public:
  explicit InputText(std::string text) : Input(text.size()), text_(std::move(text)) {}

 private:
  void fill(std::span<char> bytes, Decoder decode) override;

  std::string text_;
};

/// Bytes that can be read in any order.
class RandomInput : public Input {
 public:
  /// Reads bytes that lie within the input, wherever reading in order has got to.
  virtual void read_at(std::uint64_t position, std::span<char> bytes) const = 0;
  /// Has `take_mapped` give bytes from now on, and returns whether it will.
  virtual bool map() { return false; }
  /// Has reading in order go on from a `position` within the input.
  void seek(std::uint64_t position) { position_ = position; }
};

/// A regular file that is not empty. Unless told it is only read, so that one which shrinks is an error and not a
/// signal.
class InputFile final : public RandomInput {
 public:
  explicit InputFile(const std::filesystem::path& path, bool is_mapped = false);

  void read_at(std::uint64_t position, std::span<char> bytes) const override;
  bool map() override;
  std::shared_ptr<char> take_mapped(std::uint64_t count, std::size_t alignment) override;

 private:
  void fill(std::span<char> bytes, Decoder decode) override;

  Descriptor descriptor_;
  /// Of the whole file. Writes to it are private.
  std::shared_ptr<char> mapping_;
};

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Throws Fault for something that should have been `expected`, saying what its first bytes suggest that it is.
[[noreturn]] void fail_as_foreign(std::string_view start, std::string_view expected, std::string_view otherwise);

}  // namespace plait::io
