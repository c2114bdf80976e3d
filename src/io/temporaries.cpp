#include "io/temporaries.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <memory>

namespace plait::io {
namespace {

// A name is `.plait-PID-SERIAL-LOCKS.tmp`. LOCKS is missing if the saver holds none, as those of version 0.1 did not.
constexpr std::string_view kTemporaryStart = ".plait-";
constexpr std::string_view kTemporaryEnd = ".tmp";

/// Where no lock can tell, a saver is dead once it has written nothing for so long.
constexpr std::time_t kLongestSilence = 24 * 60 * 60;

/// Names the running kernel and its mount of the folder, within which every process sees every lock. Another host or
/// mount may not. Empty if that is unknown.
std::string lock_domain(int folder) {
  std::array<char, 36> boot{};
  const int source = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
  if (source < 0) return {};
  const bool has_boot = read(source, boot.data(), boot.size()) == std::ssize(boot);
  close(source);
  struct stat status {};
  if (!has_boot || fstat(folder, &status) != 0) return {};
  return fmt::format("-{}.{:x}", std::string_view(boot.data(), boot.size()), status.st_dev);
}

std::string path_of_descriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

bool are_one_file(const struct stat& a, const struct stat& b) { return a.st_dev == b.st_dev && a.st_ino == b.st_ino; }

struct TemporaryName {
  unsigned pid = 0;
  std::string_view domain;
};

std::optional<TemporaryName> parse_name(std::string_view name) {
  if (!name.starts_with(kTemporaryStart) || !name.ends_with(kTemporaryEnd)) return std::nullopt;
  const char* const end = name.data() + name.size() - kTemporaryEnd.size();
  TemporaryName parsed;
  std::uint64_t serial = 0;
  const auto first = std::from_chars(name.data() + kTemporaryStart.size(), end, parsed.pid);
  if (first.ec != std::errc() || *first.ptr != '-') return std::nullopt;
  const auto second = std::from_chars(first.ptr + 1, end, serial);
  if (second.ec != std::errc() || (second.ptr != end && *second.ptr != '-')) return std::nullopt;
  parsed.domain = {second.ptr, end};
  return parsed;
}

/// Whether a process of this host has the file open, or exists and does not let us see.
bool may_have_open(unsigned pid, const struct stat& file) {
  std::error_code error;
  std::filesystem::directory_iterator at(fmt::format("/proc/{}/fd", pid), error);
  if (error) return error != std::errc::no_such_file_or_directory;
  for (; !error && at != std::filesystem::directory_iterator(); at.increment(error))
    if (struct stat open{}; stat(at->path().c_str(), &open) == 0 && are_one_file(open, file)) return true;
  return false;
}

void remove_if_abandoned(int folder, const char* name, const TemporaryName& parsed, std::time_t now) {
  struct stat status {};
  if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode)) return;
  const bool shares_locks = !parsed.domain.empty() && parsed.domain == lock_domain(folder);
  if (!shares_locks && (status.st_mtime > now - kLongestSilence || may_have_open(parsed.pid, status))) return;
  const int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  if (flock(file, LOCK_SH | LOCK_NB) == 0 || (!shares_locks && errno != EWOULDBLOCK)) unlinkat(folder, name, 0);
  close(file);
}

/// How many saves into a folder are still to pass before it is read again. Folders may share a count.
std::atomic<std::int64_t>& saves_to_skip(const struct stat& folder) {
  static std::array<std::atomic<std::int64_t>, 61> counts{};
  return counts[folder.st_ino % counts.size()];
}

}  // namespace

Temporary::Temporary(int folder, mode_t mode) : folder_(folder) {
  if (try_unnamed(mode)) return;
  while (!try_named(mode)) file_.reset();
}

Temporary::~Temporary() {
  if (!name_.empty()) unlinkat(folder_, name_.c_str(), 0);
}

std::string Temporary::new_name() const {
  // From the clock, because processes in different containers have the same numbers.
  static std::atomic<std::uint64_t> count = 0;
  const std::uint64_t serial = std::chrono::system_clock::now().time_since_epoch().count() + count++;
  return fmt::format("{}{}-{}{}{}", kTemporaryStart, getpid(), serial, locks_ ? lock_domain(folder_) : "",
                     kTemporaryEnd);
}

bool Temporary::try_unnamed([[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  const int descriptor = openat(folder_, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor < 0) return false;
  file_.emplace(descriptor, kCannotCreate);
  // It can get a name only through /proc.
  if (struct stat status{}; stat(path_of_descriptor(descriptor).c_str(), &status) == 0) {
    locks_ = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
    return true;
  }
  file_.reset();
#endif
  return false;
}

bool Temporary::try_named(mode_t mode) {
  std::string name = new_name();
  const int descriptor = openat(folder_, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0 && errno == EEXIST) return false;
  file_.emplace(descriptor, kCannotCreate);
  if (locks_ && flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    locks_ = errno == EWOULDBLOCK;
    unlinkat(folder_, name.c_str(), 0);
    return false;
  }
  // Another saver may have found it in the moment before it was locked.
  if (struct stat status{}; fstat(descriptor, &status) == 0 && status.st_nlink == 0 &&
                            faccessat(folder_, name.c_str(), F_OK, 0) != 0 && errno == ENOENT)
    return false;
  name_ = std::move(name);
  return true;
}

void Temporary::rename_to(const char* name) {
  constexpr const char* kCannotReplace = "cannot replace the file";
  const bool was_unnamed = name_.empty();
  // A link cannot take the place of a file.
  while (name_.empty()) {
    std::string link = new_name();
    if (linkat(AT_FDCWD, path_of_descriptor(descriptor()).c_str(), folder_, link.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      name_ = std::move(link);
    } else if (errno != EEXIST) {
      fail_with_errno(kCannotReplace);
    }
  }
  if (renameat(folder_, name_.c_str(), folder_, name) != 0) fail_with_errno(kCannotReplace);
  name_.clear();
  // The count of links has changed since the contents went to the disk.
  if (was_unnamed) fsync(descriptor());
}

void remove_abandoned(int folder, const Temporary& fresh) {
  // Reading a large folder at each save would make filling it take quadratic time.
  constexpr std::int64_t kNamesPerSave = 256;
  struct stat place {};
  struct stat now {};
  if (fstat(folder, &place) != 0 || fstat(fresh.descriptor(), &now) != 0 || saves_to_skip(place)-- > 0) return;
  const int readable = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (readable < 0) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(readable), closedir);
  if (!listing) {
    close(readable);
    return;
  }
  std::int64_t names = 0;
  for (const dirent* entry = nullptr; (entry = readdir(listing.get())) != nullptr; ++names)
    if (const std::optional<TemporaryName> parsed = parse_name(entry->d_name))
      remove_if_abandoned(folder, entry->d_name, *parsed, now.st_mtime);
  saves_to_skip(place) = names / kNamesPerSave;
}

}  // namespace plait::io
