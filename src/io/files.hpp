#pragma once

// The reading and writing beneath the public functions for files and checkpoints.

#include <new>

#include <plait/checkpoint.hpp>

#include "io/fault.hpp"
#include "runtime/long_work.hpp"

namespace plait::io {

/// Returns `work()`, and puts the operation and the path before any cause that it throws.
template <class F>
auto on_file(const char* operation, const std::filesystem::path& path, const F& work) {
  if (path.native().find('\0') != std::string::npos) fail<ValueError>("{}: the path holds a null character", operation);
  detail::announce_long_work();
  try {
    return work();
  } catch (const Fault& fault) {
    fail<FileError>("{}: '{}': {}", operation, path.native(), fault.what());
  } catch (const std::system_error& error) {
    throw FileSystemError(fmt::format("{}: '{}': {}", operation, path.native(), error.what()), error.code());
  } catch (const StorageError& error) {
    fail<StorageError>("{}: '{}': {}", operation, path.native(), error.what());
  } catch (const std::bad_alloc&) {
    fail<StorageError>("{}: '{}': out of memory", operation, path.native());
  }
}

struct Dictionary {
  TensorDict tensors;
  Metadata metadata = {};
};

/// Opens the file once, so that both halves are of one save. Call it within `on_file`.
Dictionary read_dictionary(const std::filesystem::path& path, const LoadOptions& options);

struct LoadedCheckpoint {
  Checkpoint checkpoint;
  /// False for a file of tensors that no `save_checkpoint` can have written, or of none.
  bool is_checkpoint;
};

LoadedCheckpoint read_checkpoint(const std::filesystem::path& path, const LoadOptions& options);

}  // namespace plait::io
