#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace plait::gpu {

/// Compiled kernels, kept between processes. The cache only ever saves time, so whatever goes wrong with a file is a
/// miss and never an error. Any number of processes may share a folder.
class DiskCache {
 public:
  static constexpr std::uintmax_t kDefaultBytes = std::uintmax_t{256} << 20;

  /// `kernels` under PLAIT_CACHE_DIR, XDG_CACHE_HOME/plait or ~/.cache/plait; empty if none of them is set.
  static std::filesystem::path default_folder();

  /// With an empty `folder` nothing is kept.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t most_bytes = kDefaultBytes);

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value);

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void trim() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
  std::uintmax_t bytes_until_trim_ = 0;
};

/// Sixteen hexadecimal digits that depend on all of `text`, and are the same in every process.
std::string digest(std::string_view text);

/// Writes a file, and its folder if need be, so that nobody sees it half written. Does nothing if it cannot.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace plait::gpu
