#include "io/replacement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <utility>

#include "io/fault.hpp"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCannotWrite = "cannot write the file";

// A folder may allow new files and yet not be readable.
#ifdef O_PATH
constexpr int kFolderAccess = O_PATH;
#else
constexpr int kFolderAccess = O_RDONLY;
#endif

/// Where `path` leads, even if nothing is there yet.
fs::path follow_links(const fs::path& path) {
  constexpr int kMostLinks = 40;
  fs::path target = "." / path;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  fail_with_errno(kCannotWrite, ELOOP);
}

/// The status of the file to be replaced, if there is one.
std::optional<struct stat> replaceable(const fs::path& target) {
  struct stat status {};
  if (stat(target.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_with_errno(kCannotWrite);
    return std::nullopt;
  }
  if (S_ISDIR(status.st_mode)) fail_with_errno(kCannotWrite, EISDIR);
  if (!S_ISREG(status.st_mode)) fail<Fault>("it is a pipe or a device, not a regular file");
  // Renaming asks only the folder's permission, and would replace a file that its owner has made read-only.
  if (faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) fail_with_errno(kCannotWrite);
  return status;
}

/// Under an access control list, the group's bits of the mode are a mask, and alone could give the group more.
void inherit_access_list(int descriptor, const fs::path& old) {
  constexpr const char* kName = "system.posix_acl_access";
  std::vector<char> list(std::max<ssize_t>(getxattr(old.c_str(), kName, nullptr, 0), 0));
  if (list.empty()) {
    fremovexattr(descriptor, kName);
  } else if (const ssize_t size = getxattr(old.c_str(), kName, list.data(), list.size()); size > 0) {
    fsetxattr(descriptor, kName, list.data(), size, 0);
  }
}

/// Keeps what it may: only root can give a file away, and some file systems have no permissions.
void inherit_access(int descriptor, const struct stat& old, const fs::path& path) {
  const bool has_group =
      fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
  // Another group gets no more than everyone had.
  const mode_t group = has_group ? old.st_mode & S_IRWXG : (old.st_mode & S_IRWXO) << 3;
  fchmod(descriptor, (old.st_mode & (S_IRWXU | S_IRWXO)) | group);
  if (has_group) inherit_access_list(descriptor, path);
}

/// Makes a rename last. It has already taken effect, so a failure here is not a failed save.
void sync_folder(int folder) {
  const int descriptor = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

Replacement::Replacement(const fs::path& path)
    : target_(follow_links(path)),
      folder_(open(target_.parent_path().c_str(), kFolderAccess | O_DIRECTORY | O_CLOEXEC), kCannotCreate),
      buffer_(std::size_t{256} << 10) {
  const std::optional<struct stat> old = replaceable(target_);
  const int descriptor = temporary_.emplace(folder_.get(), old ? 0600 : 0666).descriptor();
  if (old) inherit_access(descriptor, *old, target_);
  remove_abandoned(folder_.get(), *temporary_);
  // Closing reports the last errors of some file systems, and must not give up the temporary's lock.
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) fail_with_errno(kCannotWrite);
  stream_ = fdopen(copy, "wb");
  if (stream_ == nullptr) {
    const int error = errno;
    close(copy);
    fail_with_errno(kCannotWrite, error);
  }
  std::setvbuf(stream_, buffer_.data(), _IOFBF, buffer_.size());
}

Replacement::~Replacement() {
  if (stream_ != nullptr) std::fclose(stream_);
}

void Replacement::write(std::span<const char> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size())
    fail_with_errno(kCannotWrite);
  // The disk then works while the rest is written, and `commit` has little to wait for.
  constexpr std::size_t kMostWaiting = std::size_t{8} << 20;
  if ((waiting_ += bytes.size()) < kMostWaiting) return;
  waiting_ = 0;
  sync_file_range(fileno(stream_), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void Replacement::seek(std::int64_t offset, int whence) {
  if (fseeko(stream_, offset, whence) != 0) fail_with_errno(kCannotWrite);
}

std::int64_t Replacement::position() const {
  const off_t position = ftello(stream_);
  if (position < 0) fail_with_errno(kCannotWrite);
  return position;
}

void Replacement::commit() {
  if (std::fflush(stream_) != 0) fail_with_errno(kCannotWrite);
  // EINVAL is from a file system that has no way to synchronise.
  if (fsync(fileno(stream_)) != 0 && errno != EINVAL) fail_with_errno(kCannotWrite);
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_with_errno(kCannotWrite);
  temporary_->rename_to(target_.filename().c_str());
  sync_folder(folder_.get());
}

}  // namespace plait::io
