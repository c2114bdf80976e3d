// libzip can neither align a member, as mapping the file needs, nor write without seeking. Since nothing here is
// compressed, the archive is only a few headers around the elements.

#include <algorithm>

#include "io/checksum.hpp"
#include "io/elements.hpp"
#include "io/little_endian.hpp"
#include "io/pickle.hpp"
#include "io/pt.hpp"

namespace plait::io {
namespace {

class AlignedZipWriter {
 public:
  explicit AlignedZipWriter(Output& file) : file_(file) {}

  void add(const std::string& name, std::string_view contents) {
    begin(name, contents.size());
    write_contents(contents);
    end();
  }

  void add(const std::string& name, const Tensor& elements) {
    begin(name, elements.numel() * elements.element_size());
    Pieces pieces(elements);
    for (auto piece = pieces.next(); !piece.empty(); piece = pieces.next()) write_contents(piece);
    end();
  }

  void finish() {
    const std::uint64_t start = written_;
    write(directory_);
    // PyTorch too always writes the records of zip64.
    write(record("PK\6\6", {{44, 8}, {kVersion, 2}, {kVersion, 2}, {0, 8}, {count_, 8}, {count_, 8}}) +
          record("", {{directory_.size(), 8}, {start, 8}}) + record("PK\6\7", {{0, 4}, {written_, 8}, {1, 4}}));
    const std::uint64_t count = std::min<std::uint64_t>(count_, UINT16_MAX);
    write(record("PK\5\6", {{0, 4}, {count, 2}, {count, 2}, narrow(directory_.size()), narrow(start), {0, 2}}));
  }

 private:
  struct Field {
    std::uint64_t value;
    std::size_t width;
  };

  static constexpr std::uint64_t kVersion = 45;
  static constexpr std::uint64_t kZip64 = 1;

  static std::string record(std::string bytes, std::initializer_list<Field> fields) {
    for (const Field& field : fields) append_little_endian(bytes, field.value, field.width);
    return bytes;
  }

  /// The greatest value says that the true one is in a field of zip64.
  static bool is_wide(std::uint64_t value) { return value >= UINT32_MAX; }
  static Field narrow(std::uint64_t value) { return {std::min<std::uint64_t>(value, UINT32_MAX), 4}; }

  /// What both of a member's headers start with.
  static std::string common_fields() {
    constexpr std::uint64_t kChecksumFollows = 8;
    constexpr std::uint64_t kDate = 1 << 5 | 1;  // 1 January 1980, so that the same state gives the same bytes
    return record("", {{kVersion, 2}, {kChecksumFollows, 2}, {0, 4}, {kDate, 2}});
  }

  void write(std::span<const char> bytes) {
    file_.write(bytes);
    written_ += bytes.size();
  }

  void begin(const std::string& name, std::uint64_t size) {
    constexpr std::uint64_t kAlignment = 64;
    constexpr std::uint64_t kHeaderBytes = 30;
    name_ = "archive/" + name;
    start_ = written_;
    size_ = size;
    checksum_ = 0;
    std::string extra = is_wide(size) ? record("", {{kZip64, 2}, {16, 2}, {0, 8}, {0, 8}}) : "";
    const std::uint64_t padding = -(start_ + kHeaderBytes + name_.size() + extra.size() + 4) % kAlignment;
    extra += record("FB", {{padding, 2}}).append(padding, '\0');
    const Field unknown = narrow(is_wide(size) ? size : 0);
    write(record("PK\3\4" + common_fields(), {{0, 4}, unknown, unknown, {name_.size(), 2}, {extra.size(), 2}}) + name_ +
          extra);
  }

  void write_contents(std::span<const char> bytes) {
    // Small enough to be still in the cache when it is written.
    constexpr std::size_t kStep = std::size_t{4} << 20;
    for (std::size_t done = 0; done < bytes.size(); done += kStep) {
      const std::span<const char> step = bytes.subspan(done, std::min(kStep, bytes.size() - done));
      checksum_ = checksum_of(step, checksum_);
      write(step);
    }
  }

  void end() {
    const Field size{size_, is_wide(size_) ? 8U : 4U};
    write(record("PK\7\10", {{checksum_, 4}, size, size}));
    std::string wide = is_wide(size_) ? record("", {size, size}) : "";
    if (is_wide(start_)) append_little_endian(wide, start_, 8);
    const std::string extra = wide.empty() ? "" : record("", {{kZip64, 2}, {wide.size(), 2}}) + wide;
    directory_ += record("PK\1\2", {{kVersion, 2}}) + common_fields();
    directory_ += record("", {{checksum_, 4}, narrow(size_), narrow(size_), {name_.size(), 2}, {extra.size(), 2}});
    directory_ += record("", {{0, 6}, {0, 4}, narrow(start_)}) + name_ + extra;
    ++count_;
  }

  Output& file_;
  std::uint64_t written_ = 0;
  std::string directory_;
  std::uint64_t count_ = 0;

  // Of the member that is being written.
  std::string name_;
  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
  std::uint32_t checksum_ = 0;
};

}  // namespace

void write_pt(Output& file, const Pickled& pickled) {
  AlignedZipWriter archive(file);
  archive.add("data.pkl", pickled.bytes);
  archive.add("byteorder", std::string_view("little"));
  for (std::size_t key = 0; key < pickled.storages.size(); ++key)
    archive.add("data/" + std::to_string(key), pickled.storages[key]);
  archive.add("version", std::string_view("3\n"));
  archive.finish();
}

}  // namespace plait::io
