#include "backends/gpu/disk_cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <vector>

#include <fmt/format.h>

namespace plait::gpu {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kExtension = ".kernel";

fs::path from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// An entry is this and then the value. It holds the whole key, so two keys with one digest cannot be confused.
std::string header(std::string_view key, std::string_view value) {
  return fmt::format("{} {}\n{}", digest(value), key.size(), key);
}

}  // namespace

std::string digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

void write_atomically(const fs::path& path, std::string_view contents) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  // A process id would not do: containers that share a folder also share ids.
  std::random_device random;
  const fs::path draft = fmt::format("{}.{:08x}{:08x}", path.string(), random(), random());
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (file) fs::rename(draft, path, error);
  if (!file || error) fs::remove(draft, error);
}

fs::path DiskCache::default_folder() {
  if (const fs::path own = from_environment("PLAIT_CACHE_DIR"); !own.empty()) return own / "kernels";
  if (const fs::path xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "plait/kernels";
  if (const fs::path home = from_environment("HOME"); !home.empty()) return home / ".cache/plait/kernels";
  return {};
}

DiskCache::DiskCache(fs::path folder, std::uintmax_t most_bytes)
    : folder_(std::move(folder)), most_bytes_(most_bytes) {}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::ostringstream stream;
  stream << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string entry = stream.str();
  std::string value = entry.substr(std::min(header(key, "").size(), entry.size()));
  if (!entry.starts_with(header(key, value))) return std::nullopt;
  std::error_code error;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);  // trimming spares what was used last
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) {
  if (folder_.empty()) return;
  const std::string entry = header(key, value).append(value);
  write_atomically(path_of(key), entry);
  if (entry.size() < bytes_until_trim_) {
    bytes_until_trim_ -= entry.size();
  } else {
    trim();
    bytes_until_trim_ = most_bytes_ / 8;
  }
}

fs::path DiskCache::path_of(std::string_view key) const { return folder_ / digest(key).append(kExtension); }

// Leaves an eighth free, so that the folder need not be listed again until that much has been written.
void DiskCache::trim() const {
  struct File {
    fs::file_time_type used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator it(folder_, error); !error && it != fs::directory_iterator(); it.increment(error)) {
    // Drafts count too: a process that was killed leaves one behind.
    if (it->path().extension() != kExtension && it->path().stem().extension() != kExtension) continue;
    std::error_code gone;
    File file{it->last_write_time(gone), it->file_size(gone), it->path()};
    if (!gone) files.push_back(std::move(file));
  }
  std::sort(files.begin(), files.end(), [](const File& a, const File& b) { return a.used > b.used; });
  std::uintmax_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > most_bytes_ - most_bytes_ / 8) fs::remove(file.path, error);
  }
}

}  // namespace plait::gpu
