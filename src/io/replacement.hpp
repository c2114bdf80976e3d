#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "io/descriptor.hpp"
#include "io/output.hpp"
#include "io/temporaries.hpp"

namespace plait::io {

/// A new file that takes the place of another in one step, or else leaves no trace. It is written beside the file that
/// the path leads to, so a symbolic link stays one. Where the file system allows, it has no name until it is whole.
class Replacement final : public Output {
 public:
  explicit Replacement(const std::filesystem::path& path);
  ~Replacement() override;

  void write(std::span<const char> bytes) override;
  void seek(std::int64_t offset, int whence) override;
  std::int64_t position() const override;
  /// Waits until the contents are on the disk, then renames.
  void commit() override;

 private:
  std::filesystem::path target_;
  /// Held open, in case another thread changes the working directory.
  Descriptor folder_;
  std::optional<Temporary> temporary_;
  std::vector<char> buffer_;
  std::FILE* stream_ = nullptr;
  /// Bytes written since the disk was last set to work.
  std::size_t waiting_ = 0;
};

}  // namespace plait::io
