#include "io/streams.hpp"

#include <algorithm>
#include <cstdio>
#include <ios>

#include "io/fault.hpp"

namespace plait::io {

InputStream::InputStream(std::streambuf& stream)
    : stream_(stream), start_(stream.pubseekoff(0, std::ios::cur, std::ios::in)) {
  const std::streamoff end = start_ < 0 ? start_ : std::streamoff(stream.pubseekoff(0, std::ios::end, std::ios::in));
  if (end < 0) fail<Fault>("the stream cannot seek; read it into memory first");
  if (end == 0) fail<Fault>("the stream is empty; a save to its path makes a new file, which must be opened again");
  if (end <= start_) fail<Fault>("the stream is at its end; seek to where the file starts");
  cursor_ = size_ = end - start_;
}

void InputStream::move_to(std::uint64_t position) const {
  if (position == cursor_) return;
  const std::streamoff target = start_ + static_cast<std::streamoff>(position);
  if (stream_.pubseekoff(target, std::ios::beg, std::ios::in) != target) fail<Fault>("the stream failed to seek");
  cursor_ = position;
}

void InputStream::read_at(std::uint64_t position, std::span<char> bytes) const {
  move_to(position);
  const std::streamsize count = stream_.sgetn(bytes.data(), std::ssize(bytes));
  cursor_ += count;
  if (count != std::ssize(bytes)) fail<Fault>("the stream was cut off while it was being read");
}

void InputStream::fill(std::span<char> bytes, Decoder decode) {
  for (std::size_t begin = 0; begin < bytes.size(); begin += kPiece) {
    const std::span<char> piece = bytes.subspan(begin, std::min(kPiece, bytes.size() - begin));
    read_at(position_ + begin, piece);
    if (decode != nullptr) decode(piece);
  }
}

void InputStream::finish() const { move_to(position_); }

void OutputStream::write(std::span<const char> bytes) {
  if (!bytes.empty() && stream_.sputn(bytes.data(), std::ssize(bytes)) != std::ssize(bytes))
    fail<Fault>("the stream did not take all that was written to it");
  position_ += std::ssize(bytes);
  size_ = std::max(size_, position_);
}

void OutputStream::seek(std::int64_t offset, int whence) {
  const std::int64_t target = offset + (whence == SEEK_CUR ? position_ : whence == SEEK_END ? size_ : 0);
  if (stream_.pubseekoff(target - position_, std::ios::cur, std::ios::out) < 0)
    fail<Fault>("the stream cannot seek, as writing a .npz file needs");
  position_ = target;
}

void OutputStream::commit() {
  if (stream_.pubsync() != 0) fail<Fault>("the stream cannot be flushed");
}

}  // namespace plait::io
