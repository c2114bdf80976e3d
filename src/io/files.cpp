#include "io/files.hpp"

#include <algorithm>

#include <plait/runtime.hpp>

#include "io/npz.hpp"
#include "io/safetensors.hpp"

namespace plait {
namespace {

using io::on_file;
using Path = std::filesystem::path;

FileFormat format_of(const Path& path) {
  if (const std::optional<FileFormat> format = file_format(path)) return *format;
  fail<io::Fault>(
      "the suffix must be .npy for a tensor, or .npz or .safetensors for a dictionary of them; pickles, such as .pt "
      "files, are never read or written");
}

void check_options(const Path& path, FileFormat format, const SaveOptions& options) {
  if (!options.metadata.empty() && format != FileFormat::safetensors)
    fail<ValueError>("save: '{}' cannot hold metadata; use .safetensors", path.native());
  if (options.compress && format != FileFormat::npz)
    fail<ValueError>("save: '{}' cannot be compressed; use .npz", path.native());
}

}  // namespace

std::optional<FileFormat> file_format(const Path& path) {
  std::string name = path.native();
  // Not tolower, which follows the locale.
  for (char& letter : name)
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  if (name.ends_with(".npy")) return FileFormat::npy;
  if (name.ends_with(".npz")) return FileFormat::npz;
  if (name.ends_with(".safetensors")) return FileFormat::safetensors;
  return std::nullopt;
}

void save(const Tensor& tensor, const Path& path, const SaveOptions& options) {
  on_file("save", path, [&] {
    if (format_of(path) != FileFormat::npy)
      fail<ValueError>("save: '{}' holds a dictionary; give the tensor a name in one, or use .npy", path.native());
    check_options(path, FileFormat::npy, options);
    if (!tensor.defined()) fail<ValueError>("save: the tensor is undefined");
    const io::NpyContents contents(tensor);
    io::Replacement file(path);
    file.write(contents.preamble);
    io::write_elements(file, contents.elements);
    file.commit();
  });
}

void save(const TensorDict& tensors, const Path& path, const SaveOptions& options) {
  on_file("save", path, [&] {
    const FileFormat format = format_of(path);
    if (format == FileFormat::npy)
      fail<ValueError>("save: '{}' holds one tensor; for a dictionary use .npz or .safetensors", path.native());
    check_options(path, format, options);
    for (const auto& [name, tensor] : tensors)
      if (!tensor.defined()) fail<ValueError>("save: the tensor '{}' is undefined", excerpt(name));
    io::Replacement file(path);
    if (format == FileFormat::npz) {
      io::write_npz(file, tensors, options.compress);
    } else {
      io::write_safetensors(file, tensors, options.metadata);
    }
    file.commit();
  });
}

Tensor load(const Path& path, const LoadOptions& options) {
  return on_file("load", path, [&] {
    if (format_of(path) != FileFormat::npy)
      fail<ValueError>("load: '{}' holds a dictionary; use load_dict", path.native());
    io::InputFile file(path);
    return io::read_npy(file, io::read_npy_start(file), options.device.value_or(get_default_device()));
  });
}

io::Dictionary io::read_dictionary(const Path& path, const LoadOptions& options) {
  const FileFormat format = format_of(path);
  if (format == FileFormat::npy) fail<ValueError>("load_dict: '{}' holds one tensor; use load", path.native());
  const Device device = options.device.value_or(get_default_device());
  InputFile file(path);
  if (format == FileFormat::npz) return {read_npz(file, device)};
  SafetensorsHeader header = read_safetensors_header(file);
  return {read_safetensors(file, header.entries, device), std::move(header.metadata)};
}

TensorDict load_dict(const Path& path, const LoadOptions& options) {
  return on_file("load", path, [&] { return io::read_dictionary(path, options).tensors; });
}

Metadata load_metadata(const Path& path) {
  return on_file("load_metadata", path, [&] {
    if (format_of(path) != FileFormat::safetensors)
      fail<ValueError>("load_metadata: '{}' cannot hold metadata; only .safetensors can", path.native());
    io::InputFile file(path);
    return io::read_safetensors_header(file).metadata;
  });
}

}  // namespace plait
