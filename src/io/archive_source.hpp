#pragma once

#include <string>

#include "io/input.hpp"
#include "io/zip.hpp"

namespace plait::io {

/// Gives libzip a file to read.
///
/// A zip archive ends with a record that points to its directory. libzip reads a directory for everything in the last
/// 64 KiB that looks like such a record, which takes minutes if a few megabytes have thousands. NumPy takes only the
/// last. So where there are several, libzip is shown the file, then 64 KiB of zeros, then that record again.
class ArchiveSource final : public ZipSource {
 public:
  ArchiveSource(std::exception_ptr& failure, const RandomInput& file);

  /// The position and the count of the bytes that libzip last asked for.
  std::pair<std::uint64_t, std::size_t> last_read() const { return last_read_; }

 private:
  zip_int64_t answer(zip_source_cmd_t command, std::span<char> data) override;
  std::size_t read(std::span<char> bytes);
  /// Reads 4 KiB or more at a time, since libzip asks for headers a field at a time.
  void read_file(std::span<char> bytes);

  const RandomInput& file_;
  std::string trailer_;
  std::uint64_t position_ = 0;
  std::pair<std::uint64_t, std::size_t> last_read_;
  std::string window_;
  std::uint64_t window_start_ = 0;
};

}  // namespace plait::io
