// libzip pulls each member's bytes, and pushes the archive's, through callbacks.

#include <algorithm>
#include <deque>
#include <exception>
#include <optional>

#include "io/fault.hpp"
#include "io/npz.hpp"
#include "io/utf8.hpp"
#include "io/zip.hpp"

namespace plait::io {
namespace {

class MemberSource final : public ZipSource {
 public:
  MemberSource(std::exception_ptr& failure, const Tensor& tensor) : ZipSource(failure), contents_(tensor) {}

 private:
  zip_int64_t answer(zip_source_cmd_t command, std::span<char> data) override {
    const Tensor& elements = contents_.elements;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return state_size(data, contents_.preamble.size() + elements.numel() * elements.element_size());
      case ZIP_SOURCE_OPEN:
        pieces_.emplace(elements);
        unread_ = contents_.preamble;
        return 0;
      case ZIP_SOURCE_READ: return read(data);
      case ZIP_SOURCE_CLOSE: pieces_.reset(); return 0;
      default: return 0;
    }
  }

  zip_int64_t read(std::span<char> data) {
    if (unread_.empty() && pieces_) unread_ = pieces_->next();
    const std::size_t count = std::min(data.size(), unread_.size());
    std::copy_n(unread_.data(), count, data.data());
    unread_ = unread_.subspan(count);
    return static_cast<zip_int64_t>(count);
  }

  NpyContents contents_;
  std::optional<Pieces> pieces_;
  std::span<const char> unread_;
};

class ArchiveSink final : public ZipSource {
 public:
  ArchiveSink(std::exception_ptr& failure, Output& file) : ZipSource(failure), file_(file) {}

 private:
  zip_int64_t answer(zip_source_cmd_t command, std::span<char> data) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return state_size(data, 0);
      case ZIP_SOURCE_WRITE: file_.write(data); return std::ssize(data);
      case ZIP_SOURCE_TELL_WRITE: return file_.position();
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = reinterpret_cast<const zip_source_args_seek_t*>(data.data());
        file_.seek(seek->offset, seek->whence);
        return 0;
      }
      default: return 0;
    }
  }

  Output& file_;
};

[[noreturn]] void fail_to_zip(zip_t* archive) {
  check_zip_memory(zip_get_error(archive));
  fail<Fault>("cannot write the archive: {}", zip_strerror(archive));
}

/// Returns the member's index.
zip_uint64_t add_member(zip_t* archive, const std::string& name, ZipSource& contents) {
  const std::string member = name + std::string(kMemberSuffix);
  if (member.size() > UINT16_MAX)
    fail<ValueError>("save: a name of {} bytes is too long for a zip archive; use .safetensors", name.size());
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; }))
    fail<ValueError>("save: a name in a zip archive cannot hold a control character, as '{}' does", excerpt(name));
  check_utf8(name);
  zip_source_t* source = contents.create();
  const zip_int64_t index = zip_file_add(archive, member.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index >= 0) return index;
  zip_source_free(source);
  fail_to_zip(archive);
}

}  // namespace

void write_npz(Output& file, const TensorDict& tensors, bool compress) {
  // libzip writes nothing for an archive without members.
  if (tensors.empty()) return file.write(kEmptyArchive);

  std::exception_ptr failure;
  ArchiveSink sink(failure, file);
  std::deque<MemberSource> members;
  Archive archive = sink.open(ZIP_CREATE | ZIP_TRUNCATE);
  if (!archive) fail<Fault>("cannot start the archive");
  const auto check = [&](int result) {
    if (failure) std::rethrow_exception(failure);
    if (result != 0) fail_to_zip(archive.get());
  };

  // zlib's usual level, and 1 January 1980 as the date, so that the same tensors give the same bytes.
  constexpr zip_uint32_t kLevel = 6;
  constexpr zip_uint16_t kDate = 1 << 5 | 1;
  for (const auto& [name, tensor] : tensors) {
    const zip_uint64_t index = add_member(archive.get(), name, members.emplace_back(failure, tensor));
    check(zip_set_file_compression(archive.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, kLevel));
    check(zip_file_set_dostime(archive.get(), index, 0, kDate, 0));
  }
  // Closing does the writing, and frees the archive only if it succeeds.
  zip_t* closing = archive.release();
  const int result = zip_close(closing);
  if (result != 0) archive.reset(closing);
  check(result);
}

}  // namespace plait::io
