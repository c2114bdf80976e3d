#include "dataset.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace dataset {
namespace {

namespace fs = std::filesystem;

/// An IDX file of bytes: its type and rank, then each size, all as big-endian 32-bit words, then the elements.
class IdxFile {
 public:
  IdxFile(fs::path path, std::uint32_t rank) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    constexpr std::uint32_t kUnsignedBytes = 0x800;
    if (!file_) fail(std::strerror(errno));
    if (read_word() != kUnsignedBytes + rank) fail(fmt::format("not an IDX file of bytes with rank {}", rank));
    while (sizes_.size() < rank) sizes_.push_back(read_word());
  }

  [[nodiscard]] std::int64_t size(std::size_t dim) const { return sizes_[dim]; }

  /// The rest of the file, which must be `count` bytes. Memory follows what is really there, not what the header says.
  std::vector<std::uint8_t> read_elements(std::size_t count) {
    constexpr unsigned kChunk = 1 << 20;
    std::vector<std::uint8_t> bytes;
    // Reading on to the end makes zlib verify its checksum.
    for (unsigned got = kChunk; got == kChunk && bytes.size() <= count;) {
      const std::size_t start = bytes.size();
      bytes.resize(start + kChunk);
      got = read_up_to(&bytes[start], kChunk);
      bytes.resize(start + got);
    }
    if (bytes.size() < count) fail(fmt::format("cut off after {} of {} bytes of data", bytes.size(), count));
    if (bytes.size() > count) fail(fmt::format("holds more than the {} bytes of data that its header gives", count));
    return bytes;
  }

  [[noreturn]] void fail(std::string_view reason) const {
    throw std::runtime_error(fmt::format("{}: {}", path_.string(), reason));
  }

 private:
  unsigned read_up_to(std::uint8_t* bytes, unsigned count) {
    const int got = gzread(file_.get(), bytes, count);
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail(std::strerror(errno));
    if (status == Z_BUF_ERROR) fail("the compressed data is cut off");
    if (status != Z_OK) fail("the compressed data is corrupt");
    return got;
  }

  std::uint32_t read_word() {
    std::array<std::uint8_t, 4> bytes{};
    if (read_up_to(bytes.data(), bytes.size()) < bytes.size()) fail("cut off in its header");
    std::uint32_t word = 0;
    for (const std::uint8_t byte : bytes) word = word << 8 | byte;
    return word;
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<std::int64_t> sizes_;
};

IdxFile open_idx(const fs::path& folder, const std::string& name, std::uint32_t rank) {
  // Some unpackers take the name with a dot from inside the archive.
  for (const char separator : {'-', '.'}) {
    for (const char* suffix : {"", ".gz"}) {
      const fs::path path = folder / fmt::format("{}{}idx{}-ubyte{}", name, separator, rank, suffix);
      if (fs::is_regular_file(path)) return {path, rank};
    }
  }
  throw std::runtime_error(
      fmt::format("cannot find {}-idx{}-ubyte[.gz] in {}; install Debian's dataset-fashion-mnist, or name the "
                  "folder that holds Fashion-MNIST's four files with --data",
                  name, rank, folder.string()));
}

}  // namespace

Images read(const fs::path& folder, const std::string& part) {
  IdxFile images = open_idx(folder, part + "-images", 3);
  IdxFile labels = open_idx(folder, part + "-labels", 1);
  const std::int64_t count = images.size(0);
  if (count == 0) images.fail("holds no images");
  if (images.size(1) != kSide || images.size(2) != kSide) {
    images.fail(fmt::format("its images are {}x{}, not {}x{}", images.size(1), images.size(2), kSide, kSide));
  }
  if (labels.size(0) != count) labels.fail(fmt::format("has {} labels for {} images", labels.size(0), count));

  Images result{images.read_elements(count * kPixels), labels.read_elements(count)};
  for (const int label : result.labels) {
    if (label >= kClasses) labels.fail(fmt::format("has the label {}, but classes go up to {}", label, kClasses - 1));
  }
  return result;
}

}  // namespace dataset
