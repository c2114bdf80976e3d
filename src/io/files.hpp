#pragma once

// The reading and writing beneath the public functions for files and checkpoints.

#include <new>
#include <streambuf>

#include <plait/checkpoint.hpp>

#include "io/fault.hpp"
#include "io/pt.hpp"
#include "runtime/long_work.hpp"

namespace plait::io {

/// A path, or a stream.
struct File {
  File(std::filesystem::path path) : path(std::move(path)) {}
  explicit File(std::streambuf* stream) : path("<stream>"), stream(stream) {}
  /// Throws FileError if the stream has failed.
  File(const char* operation, const std::ios& stream);

  std::filesystem::path path;
  std::streambuf* stream = nullptr;
};

/// Returns `work()`, and puts the operation and the path before any cause that it throws.
template <class F>
auto naming_file(const char* operation, const File& file, const F& work) {
  const std::string& path = file.path.native();
  try {
    return work();
  } catch (const Fault& fault) {
    fail<FileError>("{}: '{}': {}", operation, path, fault.what());
  } catch (const std::system_error& error) {
    throw FileSystemError(fmt::format("{}: '{}': {}", operation, path, error.what()), error.code());
  } catch (const StorageError& error) {
    fail<StorageError>("{}: '{}': {}", operation, path, error.what());
  } catch (const std::bad_alloc&) {
    fail<StorageError>("{}: '{}': out of memory", operation, path);
  }
}

/// The same, for work that opens the file.
template <class F>
auto on_file(const char* operation, const File& file, const F& work) {
  if (file.path.native().find('\0') != std::string::npos)
    fail<ValueError>("{}: the path holds a null character", operation);
  detail::announce_long_work();
  return naming_file(operation, file, work);
}

/// What a file holds. Shards count as one `.safetensors` file.
struct Contents {
  FileFormat format;
  /// Of a `.npy` file.
  Tensor tensor = {};
  TensorDict tensors = {};
  Metadata metadata = {};
  /// Of a `.pt` file.
  std::optional<PtContents> state = {};
};

// Call these within `on_file`.

/// Opens the file once, so that all is of one save.
Contents read_file(const File& file, const LoadOptions& options);
/// The content tells the format, unless the suffix has `named` one other than `.pt`. A `path` leads to any other parts.
Contents read_contents(RandomInput& file, std::optional<FileFormat> named, const LoadOptions& options,
                       const std::filesystem::path* path = nullptr);
Metadata read_metadata(const File& file);
/// Nothing unless the contents are a dictionary from names to tensors.
std::optional<TensorDict> tensors_in(Contents contents);

// These call it themselves.

FileFormat format_to_save(const File& file, const SaveOptions& options);

void save_tensor(const Tensor& tensor, const File& file, const SaveOptions& options);
void save_tensors(const TensorDict& tensors, const File& file, const SaveOptions& options);
/// To a `.pt` file.
void save_graph(const Graph& graph, const File& file, const SaveOptions& options);

struct LoadedCheckpoint {
  Checkpoint checkpoint;
  /// False for a file of tensors that no `save_checkpoint` can have written, or of none.
  bool is_checkpoint;
};

void write_checkpoint(const Checkpoint& checkpoint, const File& file, const SaveOptions& options);
LoadedCheckpoint read_checkpoint(const File& file, const LoadOptions& options);

}  // namespace plait::io
