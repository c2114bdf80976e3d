#include "io/files.hpp"

#include <istream>
#include <ostream>

namespace plait {
namespace {

using io::File;
using io::on_file;
using Path = std::filesystem::path;

[[noreturn]] void fail_other_contents(const char* operation, const File& file, bool holds_one, bool is_flat) {
  fail<ValueError>("{}: '{}' holds {}", operation, file.path.native(),
                   holds_one ? "one tensor; use load"
                   : is_flat ? "a dictionary; use load_dict"
                             : "more than tensors by name; use load_checkpoint");
}

/// Undefined unless the contents are one tensor.
Tensor only_tensor(const io::Contents& contents) {
  return contents.state ? contents.state->graph.root->tensor : contents.tensor;
}

Tensor load_tensor(const File& file, const LoadOptions& options) {
  return on_file("load", file, [&] {
    const std::optional<FileFormat> named = file_format(file.path);
    if (named == FileFormat::npz || named == FileFormat::safetensors || named == FileFormat::gguf)
      fail_other_contents("load", file, false, true);
    io::Contents contents = io::read_file(file, options);
    if (Tensor tensor = only_tensor(contents); tensor.defined()) return tensor;
    fail_other_contents("load", file, false, io::tensors_in(std::move(contents)).has_value());
  });
}

TensorDict load_tensors(const File& file, const LoadOptions& options) {
  return on_file("load", file, [&] {
    if (file_format(file.path) == FileFormat::npy) fail_other_contents("load_dict", file, true, false);
    io::Contents contents = io::read_file(file, options);
    const bool holds_one = only_tensor(contents).defined();
    if (std::optional<TensorDict> tensors = io::tensors_in(std::move(contents))) return std::move(*tensors);
    fail_other_contents("load_dict", file, holds_one, false);
  });
}

Metadata load_metadata_of(const File& file) {
  return on_file("load_metadata", file, [&] { return io::read_metadata(file); });
}

}  // namespace

io::File::File(const char* operation, const std::ios& stream) : File(stream.rdbuf()) {
  if (stream.fail()) fail<FileError>("{}: the stream is not open, or has failed", operation);
}

std::optional<FileFormat> file_format(const Path& path) {
  std::string name = path.native();
  // Not tolower, which follows the locale.
  for (char& letter : name)
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  if (name.ends_with(".npy")) return FileFormat::npy;
  if (name.ends_with(".npz")) return FileFormat::npz;
  if (name.ends_with(".safetensors")) return FileFormat::safetensors;
  if (name.ends_with(".gguf")) return FileFormat::gguf;
  if (name.ends_with(".pt")) return FileFormat::pt;
  return std::nullopt;
}

void save(const Tensor& tensor, const Path& path, const SaveOptions& options) {
  io::save_tensor(tensor, path, options);
}

void save(const Tensor& tensor, std::ostream& stream, const SaveOptions& options) {
  io::save_tensor(tensor, {"save", stream}, options);
}

void save(const TensorDict& tensors, const Path& path, const SaveOptions& options) {
  io::save_tensors(tensors, path, options);
}

void save(const TensorDict& tensors, std::ostream& stream, const SaveOptions& options) {
  io::save_tensors(tensors, {"save", stream}, options);
}

Tensor load(const Path& path, const LoadOptions& options) { return load_tensor(path, options); }
Tensor load(std::istream& stream, const LoadOptions& options) { return load_tensor({"load", stream}, options); }

TensorDict load_dict(const Path& path, const LoadOptions& options) { return load_tensors(path, options); }

TensorDict load_dict(std::istream& stream, const LoadOptions& options) {
  return load_tensors({"load_dict", stream}, options);
}

Metadata load_metadata(const Path& path) { return load_metadata_of(path); }
Metadata load_metadata(std::istream& stream) { return load_metadata_of({"load_metadata", stream}); }

}  // namespace plait
