// libzip pulls each member's bytes, and pushes the archive's, through callbacks.

#include <algorithm>
#include <deque>
#include <exception>
#include <optional>

#include <fmt/ranges.h>

#include "io/fault.hpp"
#include "io/npz.hpp"

namespace plait::io {
namespace {

/// Answers libzip's commands, and keeps an exception from passing through it.
class ZipSource {
 public:
  explicit ZipSource(std::exception_ptr& failure) : failure_(failure) {}
  ZipSource(const ZipSource&) = delete;
  ZipSource& operator=(const ZipSource&) = delete;
  virtual ~ZipSource() = default;

  zip_source_t* create() {
    zip_source_t* source = zip_source_function_create(call, this, nullptr);
    if (source == nullptr) throw std::bad_alloc();
    return source;
  }

 protected:
  virtual zip_int64_t answer(zip_source_cmd_t command, std::span<char> data) = 0;

  static zip_int64_t state_size(std::span<char> data, std::uint64_t size) {
    auto* status = reinterpret_cast<zip_stat_t*>(data.data());
    status->size = size;
    status->valid |= ZIP_STAT_SIZE;
    return sizeof(zip_stat_t);
  }

 private:
  static zip_int64_t call(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& self = *static_cast<ZipSource*>(state);
    if (command == ZIP_SOURCE_ERROR) {
      zip_error_t error{};
      zip_error_init_with_code(&error, ZIP_ER_INTERNAL);
      return zip_error_to_data(&error, data, length);
    }
    try {
      return self.answer(command, {static_cast<char*>(data), length});
    } catch (...) {
      if (!self.failure_) self.failure_ = std::current_exception();
      return -1;
    }
  }

  std::exception_ptr& failure_;
};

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
  ArchiveSink(std::exception_ptr& failure, Replacement& file) : ZipSource(failure), file_(file) {}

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

  Replacement& file_;
};

/// Returns the member's index.
zip_uint64_t add_member(zip_t* archive, const std::string& name, ZipSource& contents) {
  const std::string member = name + std::string(kMemberSuffix);
  if (member.size() > UINT16_MAX)
    fail<ValueError>("save: a name of {} bytes is too long for a zip archive; use .safetensors", name.size());
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte < ' '; }))
    fail<ValueError>("save: a name in a zip archive cannot hold a control character, as {:?} does", name);
  zip_source_t* source = contents.create();
  const zip_int64_t index = zip_file_add(archive, member.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index >= 0) return index;
  zip_source_free(source);
  if (zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_MEMORY) throw std::bad_alloc();
  fail<ValueError>("save: the name {:?} is not UTF-8", name);
}

}  // namespace

void write_npz(Replacement& file, const TensorDict& tensors, bool compress) {
  // libzip writes nothing for an archive without members, which is an end record with every count at zero.
  constexpr char kEmptyArchive[22] = "PK\5\6";
  if (tensors.empty()) return file.write(kEmptyArchive);

  std::exception_ptr failure;
  ArchiveSink sink(failure, file);
  std::deque<MemberSource> members;
  zip_source_t* output = sink.create();
  Archive archive(zip_open_from_source(output, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
  if (!archive) {
    zip_source_free(output);
    throw std::bad_alloc();
  }
  const auto check = [&](int result) {
    if (failure) std::rethrow_exception(failure);
    if (result != 0) fail<Fault>("cannot write the archive: {}", zip_strerror(archive.get()));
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
