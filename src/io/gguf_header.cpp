#include <bit>
#include <cstring>

#include "io/fault.hpp"
#include "io/gguf.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

class GgufParser {
 public:
  GgufParser(const RandomInput& file, bool keeps_lists) : file_(file), keeps_lists_(keeps_lists) {}

  GgufHeader parse() {
    read_version();
    const auto tensors = number<std::uint64_t>(), keys = number<std::uint64_t>();
    if (tensors > kMostGgufTensors)
      fail<Fault>("it claims {} tensors, over the limit of {}", tensors, kMostGgufTensors);
    count_values(keys);
    GgufHeader header;
    for (std::uint64_t i = 0; i < keys; ++i) {
      const std::string key = name();
      if (!header.metadata.emplace(key, value(number<std::uint32_t>(), 0)).second)
        fail<Fault>("the key '{}' appears twice", excerpt(key));
    }
    for (std::uint64_t i = 0; i < tensors; ++i) header.entries.push_back(entry());
    const std::uint64_t alignment = gguf_alignment(header.metadata);
    header.start = position_ + -position_ % alignment;
    return header;
  }

 private:
  /// Valid until the next call.
  std::string_view take(std::uint64_t count) {
    constexpr std::uint64_t kPiece = 64 << 10;
    if (count > file_.size() - position_)
      fail<Fault>("it is cut off: {} bytes of the header are due, but {} remain", count, file_.size() - position_);
    if (position_ + count > kLongestGgufHeader)
      fail<Fault>("its header is over the limit of {} bytes", kLongestGgufHeader);
    if (position_ + count > window_start_ + window_.size()) {
      window_start_ = position_;
      window_.resize(std::min(std::max(count, kPiece), file_.size() - position_));
      file_.read_at(position_, window_);
    }
    return std::string_view(window_).substr(std::exchange(position_, position_ + count) - window_start_, count);
  }

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string text() { return std::string(take(number<std::uint64_t>())); }

  std::string name() {
    std::string read = text();
    if (!is_utf8(read)) fail<Fault>("the name '{}' is not UTF-8", excerpt(read));
    return read;
  }

  void read_version() {
    if (const std::string_view start = take(std::min<std::uint64_t>(file_.size(), 8)); !start.starts_with(kGgufMagic))
      fail_as_foreign(start, "a .gguf file", "it does not start with 'GGUF'");
    position_ = kGgufMagic.size();
    const auto version = number<std::uint32_t>();
    if (version != 0 && (version & 0xffffff) == 0) fail<Fault>("it is big-endian; convert it with gguf-convert-endian");
    if (version != 2 && version != 3) fail<Fault>("it is of version {} of GGUF, and plait reads 2 and 3", version);
  }

  void count_values(std::uint64_t count) {
    if (count > kMostGgufValues - values_)
      fail<Fault>("its metadata has over {} values, which is the limit", kMostGgufValues);
    values_ += count;
  }

  MetadataValue value(std::uint32_t type, int depth) {
    if (type > static_cast<std::uint32_t>(GgufValue::f64))
      fail<Fault>("its metadata has a value of the unknown type {}", type);
    switch (static_cast<GgufValue>(type)) {
      case GgufValue::u8: return number<std::uint8_t>();
      case GgufValue::i8: return number<std::int8_t>();
      case GgufValue::u16: return number<std::uint16_t>();
      case GgufValue::i16: return number<std::int16_t>();
      case GgufValue::u32: return number<std::uint32_t>();
      case GgufValue::i32: return number<std::int32_t>();
      case GgufValue::u64: return number<std::uint64_t>();
      case GgufValue::i64: return number<std::int64_t>();
      case GgufValue::f32: return double{number<float>()};
      case GgufValue::f64: return number<double>();
      case GgufValue::flag: return number<std::uint8_t>() != 0;
      case GgufValue::text: return text();
      default: return list(depth + 1);
    }
  }

  MetadataValue::List list(int depth) {
    if (depth > kDeepestGgufList)
      fail<Fault>("its metadata has lists over {} deep, which is the limit", kDeepestGgufList);
    const auto type = number<std::uint32_t>();
    const auto count = number<std::uint64_t>();
    count_values(count);
    MetadataValue::List values;
    if (keeps_lists_) values.reserve(std::min(count, file_.size() - position_));
    for (std::uint64_t i = 0; i < count; ++i)
      if (MetadataValue item = value(type, depth); keeps_lists_) values.push_back(std::move(item));
    return values;
  }

  GgufHeader::Entry entry() {
    GgufHeader::Entry read{name(), {}, 0, 0};
    const auto rank = number<std::uint32_t>();
    if (rank > max_rank)
      fail<Fault>("tensor '{}' has {} dimensions, over the limit of {}", excerpt(read.name), rank, max_rank);
    for (std::uint32_t d = 0; d < rank; ++d) read.shape.insert_at(0, number<std::int64_t>());
    read.type = number<std::uint32_t>();
    read.offset = number<std::uint64_t>();
    return read;
  }

  const RandomInput& file_;
  const bool keeps_lists_;
  std::string window_;
  std::uint64_t window_start_ = 0, position_ = 0, values_ = 0;
};

}  // namespace

GgufHeader read_gguf_header(const RandomInput& file, bool keeps_lists) { return GgufParser(file, keeps_lists).parse(); }

std::uint64_t gguf_alignment(const Metadata& metadata) {
  constexpr std::uint64_t kUsual = 32, kLargest = 1 << 24;
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return kUsual;
  const auto* const given = std::get_if<std::int64_t>(&found->second.variant());
  const std::uint64_t alignment = given != nullptr ? *given : 0;
  if (!std::has_single_bit(alignment) || alignment > kLargest)
    fail<Fault>("general.alignment is not a power of two, up to {}", kLargest);
  return alignment;
}

}  // namespace plait::io
