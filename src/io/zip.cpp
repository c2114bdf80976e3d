#include "io/zip.hpp"

#include <new>

namespace plait::io {

zip_source_t* ZipSource::create() {
  zip_source_t* source = zip_source_function_create(call, this, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  return source;
}

Archive ZipSource::open(int flags) {
  zip_source_t* source = create();
  zip_error_t error{};
  Archive archive(zip_open_from_source(source, flags, &error));
  if (!archive) zip_source_free(source);
  if (failure_) std::rethrow_exception(failure_);
  if (!archive) check_zip_memory(&error);
  return archive;
}

zip_int64_t ZipSource::state_size(std::span<char> data, std::uint64_t size) {
  auto* status = reinterpret_cast<zip_stat_t*>(data.data());
  status->size = size;
  status->valid |= ZIP_STAT_SIZE;
  return sizeof(zip_stat_t);
}

zip_int64_t ZipSource::call(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto& self = *static_cast<ZipSource*>(state);
  if (command == ZIP_SOURCE_ERROR) {
    zip_error_t error{};
    zip_error_set(&error, self.failure_ ? ZIP_ER_INTERNAL : ZIP_ER_INCONS, 0);
    return zip_error_to_data(&error, data, length);
  }
  try {
    return self.answer(command, {static_cast<char*>(data), length});
  } catch (...) {
    if (!self.failure_) self.failure_ = std::current_exception();
    return -1;
  }
}

void check_zip_memory(const zip_error_t* error) {
  constexpr int kZlibOutOfMemory = -4;
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY || (code == ZIP_ER_ZLIB && zip_error_code_system(error) == kZlibOutOfMemory))
    throw std::bad_alloc();
}

}  // namespace plait::io
