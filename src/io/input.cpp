#include "io/input.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "io/fault.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

namespace plait::io {
namespace {

constexpr int kEndedEarly = -1;

/// Returns 0, an `errno` or `kEndedEarly`.
int try_to_read(int descriptor, std::uint64_t position, std::span<char> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(position));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count == 0 ? kEndedEarly : errno;
    position += count;
    bytes = bytes.subspan(count);
  }
  return 0;
}

void check_read(int result) {
  if (result == kEndedEarly) fail<Fault>("the file was cut off while it was being read");
  if (result != 0) fail_with_errno("cannot read the file", result);
}

std::uint64_t regular_size(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_with_errno("cannot examine the file");
  if (S_ISDIR(status.st_mode)) fail_with_errno("cannot read the file", EISDIR);
  if (!S_ISREG(status.st_mode)) fail<Fault>("it is a pipe or a device, not a regular file");
  if (status.st_size == 0) fail<Fault>("the file is empty");
  return status.st_size;
}

}  // namespace

void Input::require(std::uint64_t count, const char* what) const {
  if (count > remaining())
    fail<Fault>("it is cut off: {} bytes of {} are due, but {} remain", count, what, remaining());
}

void Input::read(std::span<char> bytes, const char* what, Decoder decode) {
  require(bytes.size(), what);
  if (!bytes.empty()) fill(bytes, decode);
  position_ += bytes.size();
}

std::string Input::read_text(std::uint64_t count, const char* what) {
  require(count, what);
  std::string text(count, '\0');
  read(text, what);
  return text;
}

std::uint64_t Input::read_unsigned(std::size_t width, const char* what) {
  std::uint64_t value = 0;
  read({reinterpret_cast<char*>(&value), width}, what);
  return value;
}

void InputText::fill(std::span<char> bytes, Decoder decode) {
  text_.copy(bytes.data(), bytes.size(), position_);
  if (decode != nullptr) decode(bytes);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const std::filesystem::path& path, bool is_mapped)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), "cannot open the file") {
  size_ = regular_size(descriptor_.get());
  if (is_mapped) InputFile::map();
}

bool InputFile::map() {
  if (mapping_) return true;
  // Without MAP_NORESERVE, a file that is larger than the memory would be refused.
  void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor_.get(), 0);
  if (start == MAP_FAILED) fail_with_errno("cannot map the file");
  mapping_.reset(static_cast<char*>(start), [size = size_](char* mapped) { munmap(mapped, size); });
  return true;
}

std::shared_ptr<char> InputFile::take_mapped(std::uint64_t count, std::size_t alignment) {
  if (!mapping_ || position_ % alignment != 0) return nullptr;
  return {mapping_, mapping_.get() + std::exchange(position_, position_ + count)};
}

void InputFile::read_at(std::uint64_t position, std::span<char> bytes) const {
  check_read(try_to_read(descriptor_.get(), position, bytes));
}

// Most of the time goes into faulting in fresh memory and copying from the page cache, and threads share both.
void InputFile::fill(std::span<char> bytes, Decoder decode) {
  // Two threads that fault in one huge page would both clear it.
  const std::size_t share = bytes.size() >= kHugePage ? kHugePage : kPiece;
  std::atomic<int> failure = 0;
  parallel_for((bytes.size() + share - 1) / share, [&](std::size_t task) {
    const std::size_t end = std::min((task + 1) * share, bytes.size());
    for (std::size_t begin = task * share; begin < end && failure == 0; begin += kPiece) {
      const std::span<char> piece = bytes.subspan(begin, std::min(kPiece, end - begin));
      if (const int error = try_to_read(descriptor_.get(), position_ + begin, piece); error != 0) {
        failure = error;
      } else if (decode != nullptr) {
        decode(piece);
      }
    }
  });
  check_read(failure);
}

void fail_as_foreign(std::string_view start, std::string_view expected, std::string_view otherwise) {
  std::string_view cause = otherwise;
  if (start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    cause = "it is a pickle; if torch.save wrote it, give it the suffix .pt";
  } else if (start.starts_with(kNpyMagic)) {
    cause = "it is a .npy file; give it that suffix";
  } else if (start.starts_with("GGUF")) {
    cause = "it is a .gguf file; give it that suffix";
  } else if (start.starts_with("PK\3\4")) {
    cause = "it is a zip archive; if it is a .npz or a .pt file, give it that suffix";
  } else if (start.starts_with("version ")) {
    cause = "it looks like a Git LFS pointer; fetch the file with `git lfs pull`";
  }
  fail<Fault>("it is not {}: {}", expected, cause);
}

}  // namespace plait::io
