#include <algorithm>
#include <optional>

#include "io/archive_source.hpp"
#include "io/fault.hpp"
#include "io/npz.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

[[noreturn]] void fail_to_unzip(zip_error_t* error) {
  check_zip_memory(error);
  fail<Fault>("it is damaged: {}", zip_error_strerror(error));
}

Archive open_archive(ArchiveSource& source, InputFile& file) {
  const std::string start = read_npy_start(file);
  // Not ZIP_CHECKCONS, with which libzip 1.7 refuses the archives that macOS makes.
  if (Archive archive = source.open(ZIP_RDONLY)) {
    // Zeros after four chance bytes look like the end of an empty archive, and a file may be cut off just there.
    if (zip_get_num_entries(archive.get(), 0) > 0 || kEmptyArchive.starts_with(start)) return archive;
  }
  if (!std::string_view("PK").starts_with(start.substr(0, 2)))
    fail_as_foreign(start, "a .npz file", "it is not a zip archive");
  fail<Fault>("it is cut off or damaged: the directory at the end of the archive is missing or inconsistent");
}

/// Left to itself, libzip takes a name with a control character for code page 437, and draws the character as a symbol.
zip_stat_t describe_member(zip_t* archive, std::size_t index) {
  zip_stat_t member{};
  for (const zip_flags_t encoding : {ZIP_FL_ENC_RAW, ZIP_FL_ENC_GUESS}) {
    if (zip_stat_index(archive, index, encoding, &member) != 0) fail_to_unzip(zip_get_error(archive));
    if (is_utf8(member.name)) return member;
  }
  fail<Fault>("the name '{}' is not UTF-8", excerpt(member.name));
}

/// The archive's directory, once it is known that the file can hold all that it claims.
std::vector<zip_stat_t> list_members(zip_t* archive, std::uint64_t file_size) {
  // At best, deflate spends two bits on a run of 258 bytes.
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  std::uint64_t unclaimed = file_size;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const zip_stat_t& member = members[i] = describe_member(archive, i);
    if (member.encryption_method != ZIP_EM_NONE) fail<Fault>("member '{}' is encrypted", excerpt(member.name));
    const bool is_stored = member.comp_method == ZIP_CM_STORE;
    if (!is_stored && member.comp_method != ZIP_CM_DEFLATE)
      fail<Fault>("member '{}' is compressed by zip method {}; zip it again with deflate, as NumPy does",
                  excerpt(member.name), member.comp_method);
    if (member.comp_size > unclaimed)
      fail<Fault>("member '{}' claims {} bytes of the archive, but only {} are left for it", excerpt(member.name),
                  member.comp_size, unclaimed);
    unclaimed -= member.comp_size;
    if (is_stored ? member.size != member.comp_size : member.size / kBestDeflateRatio > member.comp_size)
      fail<Fault>("member '{}' claims {} bytes, which its {} in the archive cannot give", excerpt(member.name),
                  member.size, member.comp_size);
  }
  return members;
}

class MemberInput final : public Input {
 public:
  MemberInput(zip_t* archive, const zip_stat_t& member)
      : Input(member.size), file_(zip_fopen_index(archive, member.index, 0)) {
    if (file_ == nullptr) fail_to_unzip(zip_get_error(archive));
  }
  ~MemberInput() override { zip_fclose(file_); }

  /// Throws Fault if the member ends too early, as far as a moment's reading can show.
  void check_some_more() {
    constexpr std::uint64_t kMostChecked = std::uint64_t{64} << 20;
    while (remaining() > 0 && position_ < kMostChecked)
      read_text(std::min<std::uint64_t>(remaining(), kPiece), "elements");
  }

  /// libzip compares the checksum only when it is asked for more than there is.
  void check_end() {
    char extra = 0;
    if (unzip({&extra, 1}) != 0) fail<Fault>("it holds more than the {} bytes that it claims", size_);
  }

 private:
  std::size_t unzip(std::span<char> bytes) {
    const zip_int64_t count = zip_fread(file_, bytes.data(), bytes.size());
    if (count < 0) fail_to_unzip(zip_file_get_error(file_));
    return count;
  }

  void fill(std::span<char> bytes, Decoder decode) override {
    for (std::size_t begin = 0; begin < bytes.size(); begin += kPiece) {
      const std::span<char> piece = bytes.subspan(begin, std::min(kPiece, bytes.size() - begin));
      if (unzip(piece) != piece.size()) fail<Fault>("it is cut off: it holds less than the {} bytes it claims", size_);
      if (decode != nullptr) decode(piece);
    }
  }

  zip_file_t* file_;
};

/// Nothing for what else an archive may hold: folders, notes, and the `._` files in which macOS keeps attributes.
std::optional<Tensor> read_member(zip_t* archive, const zip_stat_t& member, Device device) {
  const std::string_view name = member.name;
  MemberInput input(archive, member);
  const std::string start = read_npy_start(input);
  if (!start.starts_with(kNpyMagic)) {
    if (name.ends_with(".pkl")) fail<Fault>("it is a pickle, which is refused because loading one can run any code");
    if (!name.ends_with(kMemberSuffix) || name.substr(name.rfind('/') + 1).starts_with("._")) return std::nullopt;
  }
  try {
    Tensor tensor = read_npy(input, start, device);
    input.check_end();
    return tensor;
  } catch (const StorageError&) {
    // Only inflating a member shows whether its size is true, and a false one is the file's fault.
    input.check_some_more();
    throw;
  }
}

TensorDict read_members(zip_t* archive, const std::vector<zip_stat_t>& members, Device device) {
  TensorDict tensors;
  for (const zip_stat_t& member : members) {
    std::optional<Tensor> tensor;
    try {
      tensor = read_member(archive, member, device);
    } catch (const Fault& fault) {
      fail<Fault>("member '{}': {}", excerpt(member.name), fault.what());
    }
    if (!tensor) continue;
    std::string name = member.name;
    if (name.ends_with(kMemberSuffix)) name.resize(name.size() - kMemberSuffix.size());
    if (tensors.contains(name)) fail<Fault>("the name '{}' appears twice", excerpt(name));
    tensors.set(std::move(name), std::move(*tensor));
  }
  if (tensors.empty() && !members.empty())
    fail<Fault>("the archive holds no array, only other files such as '{}'", excerpt(members.back().name));
  return tensors;
}

}  // namespace

TensorDict read_npz(InputFile& file, Device device) {
  std::exception_ptr failure;
  ArchiveSource source(failure, file);
  const Archive archive = open_archive(source, file);
  try {
    return read_members(archive.get(), list_members(archive.get(), file.size()), device);
  } catch (const Fault&) {
    // What libzip takes for damage may be a failing disk.
    if (failure) std::rethrow_exception(failure);
    throw;
  }
}

}  // namespace plait::io
