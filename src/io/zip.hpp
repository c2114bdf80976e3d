#pragma once

// What reading and writing an archive through libzip share.

#include <cstdint>
#include <exception>
#include <memory>
#include <span>

#include <zip.h>

namespace plait::io {

struct DiscardArchive {
  void operator()(zip_t* archive) const { zip_discard(archive); }
};
using Archive = std::unique_ptr<zip_t, DiscardArchive>;

/// Answers libzip's commands. An exception must not pass through libzip, so the first one is left in `failure`.
class ZipSource {
 public:
  explicit ZipSource(std::exception_ptr& failure) : failure_(failure) {}
  ZipSource(const ZipSource&) = delete;
  ZipSource& operator=(const ZipSource&) = delete;
  virtual ~ZipSource() = default;

  zip_source_t* create();
  /// The archive whose bytes these are, or null if they are not one.
  Archive open(int flags);

 protected:
  virtual zip_int64_t answer(zip_source_cmd_t command, std::span<char> data) = 0;

  /// Answers ZIP_SOURCE_STAT.
  static zip_int64_t state_size(std::span<char> data, std::uint64_t size);

 private:
  static zip_int64_t call(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command);

  std::exception_ptr& failure_;
};

/// Throws std::bad_alloc if that is what `error` amounts to.
void check_zip_memory(const zip_error_t* error);

}  // namespace plait::io
