#include "io/zip_reader.hpp"

#include <algorithm>

#include "io/npz.hpp"
#include "io/utf8.hpp"

namespace plait::io {

ZipReader::ZipReader(RandomInput& file, std::string_view expected) : file_(file), source_(failure_, file) {
  open(expected);
  list_members();
}

void ZipReader::fail_to_unzip(zip_error_t* error) const {
  // What libzip takes for damage may be a failing disk.
  if (failure_) std::rethrow_exception(failure_);
  check_zip_memory(error);
  fail<Fault>("it is damaged: {}", zip_error_strerror(error));
}

void ZipReader::open(std::string_view expected) {
  const std::string start = read_npy_start(file_);
  // Not ZIP_CHECKCONS, with which libzip 1.7 refuses the archives that macOS makes.
  archive_ = source_.open(ZIP_RDONLY);
  // Zeros after four chance bytes look like the end of an empty archive, and a file may be cut off just there.
  if (archive_ && (zip_get_num_entries(archive_.get(), 0) > 0 || kEmptyArchive.starts_with(start))) return;
  if (!std::string_view("PK").starts_with(start.substr(0, 2)))
    fail_as_foreign(start, expected, "it is not a zip archive");
  fail<Fault>("it is cut off or damaged: the directory at the end of the archive is missing or inconsistent");
}

// Left to itself, libzip takes a name with a control character for code page 437, and draws the character as a symbol.
zip_stat_t ZipReader::describe_member(std::size_t index) const {
  zip_stat_t member{};
  for (const zip_flags_t encoding : {ZIP_FL_ENC_RAW, ZIP_FL_ENC_GUESS}) {
    if (zip_stat_index(archive_.get(), index, encoding, &member) != 0) fail_to_unzip(zip_get_error(archive_.get()));
    if (is_utf8(member.name)) return member;
  }
  fail<Fault>("the name '{}' is not UTF-8", excerpt(member.name));
}

void ZipReader::list_members() {
  // At best, deflate spends two bits on a run of 258 bytes.
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  members_.resize(zip_get_num_entries(archive_.get(), 0));
  std::uint64_t unclaimed = file_.size();
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const zip_stat_t& member = members_[i] = describe_member(i);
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
}

// libzip does not say where a member starts, but asks for that byte when it is asked for the first.
std::optional<std::uint64_t> ZipReader::position_of(const zip_stat_t& member) {
  if (member.comp_method != ZIP_CM_STORE || member.size == 0) return std::nullopt;
  MemberInput input(*this, member);
  input.read_unsigned(1, "a member");
  const auto [position, count] = source_.last_read();
  if (count != 1) return std::nullopt;
  if (position > file_.size() || member.size > file_.size() - position)
    fail<Fault>("it is cut off: member '{}' ends beyond the file", excerpt(member.name));
  return position;
}

MemberInput::MemberInput(const ZipReader& archive, const zip_stat_t& member)
    : Input(member.size), archive_(archive), file_(zip_fopen_index(archive.archive_.get(), member.index, 0)) {
  if (file_ == nullptr) archive.fail_to_unzip(zip_get_error(archive.archive_.get()));
}

void MemberInput::check_some_more() {
  constexpr std::uint64_t kMostChecked = std::uint64_t{64} << 20;
  while (remaining() > 0 && position_ < kMostChecked)
    read_text(std::min<std::uint64_t>(remaining(), kPiece), "elements");
}

void MemberInput::check_end() {
  char extra = 0;
  if (unzip({&extra, 1}) != 0) fail<Fault>("it holds more than the {} bytes that it claims", size_);
}

std::size_t MemberInput::unzip(std::span<char> bytes) {
  const zip_int64_t count = zip_fread(file_, bytes.data(), bytes.size());
  if (count < 0) archive_.fail_to_unzip(zip_file_get_error(file_));
  return count;
}

void MemberInput::fill(std::span<char> bytes, Decoder decode) {
  for (std::size_t begin = 0; begin < bytes.size(); begin += kPiece) {
    const std::span<char> piece = bytes.subspan(begin, std::min(kPiece, bytes.size() - begin));
    if (unzip(piece) != piece.size()) fail<Fault>("it is cut off: it holds less than the {} bytes it claims", size_);
    if (decode != nullptr) decode(piece);
  }
}

}  // namespace plait::io
