#include "io/archive_source.hpp"

#include <algorithm>

#include "io/npz.hpp"

namespace plait::io {
namespace {

std::string trailer_for(const RandomInput& file) {
  // In zip64, a second record of this size comes just before the last.
  constexpr std::size_t kLocatorBytes = 20;
  constexpr std::size_t kRecordBytes = kEmptyArchive.size();
  constexpr std::size_t kSearched = kLocatorBytes + kRecordBytes + UINT16_MAX + 1;
  if (file.size() < kRecordBytes) return {};
  std::string tail(std::min<std::uint64_t>(file.size(), kSearched), '\0');
  file.read_at(file.size() - tail.size(), tail);

  const std::string_view signature = kEmptyArchive.substr(0, 4);
  const std::size_t last_place = tail.size() - kRecordBytes;
  const std::size_t last = tail.rfind(signature, last_place);
  if (last == std::string::npos || last == tail.find(signature)) return {};
  const std::size_t first = last - std::min(last, kLocatorBytes);
  std::string trailer = std::string(kSearched, '\0') + tail.substr(first, last + kRecordBytes - first);
  std::fill_n(trailer.rbegin(), 2, '\0');  // the length of the comment, which is left out
  return trailer;
}

}  // namespace

ArchiveSource::ArchiveSource(std::exception_ptr& failure, const RandomInput& file)
    : ZipSource(failure), file_(file), trailer_(trailer_for(file)) {}

zip_int64_t ArchiveSource::answer(zip_source_cmd_t command, std::span<char> data) {
  const std::uint64_t size = file_.size() + trailer_.size();
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT: return state_size(data, size);
    case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position_);
    case ZIP_SOURCE_SEEK: {
      zip_error_t error{};
      const zip_int64_t target = zip_source_seek_compute_offset(position_, size, data.data(), data.size(), &error);
      if (target < 0) return -1;
      position_ = target;
      return 0;
    }
    case ZIP_SOURCE_READ: return static_cast<zip_int64_t>(read(data));
    default: return 0;
  }
}

std::size_t ArchiveSource::read(std::span<char> bytes) {
  last_read_ = {position_, bytes.size()};
  std::size_t count = 0;
  if (position_ < file_.size()) {
    count = std::min<std::uint64_t>(bytes.size(), file_.size() - position_);
    read_file(bytes.first(count));
  }
  if (count < bytes.size())
    count += trailer_.copy(&bytes[count], bytes.size() - count, position_ + count - file_.size());
  position_ += count;
  return count;
}

void ArchiveSource::read_file(std::span<char> bytes) {
  constexpr std::size_t kWindowBytes = 4096;
  if (bytes.size() >= kWindowBytes) return file_.read_at(position_, bytes);
  if (position_ < window_start_ || position_ + bytes.size() > window_start_ + window_.size()) {
    window_start_ = position_;
    window_.resize(std::min<std::uint64_t>(kWindowBytes, file_.size() - position_));
    file_.read_at(position_, window_);
  }
  window_.copy(bytes.data(), bytes.size(), position_ - window_start_);
}

}  // namespace plait::io
