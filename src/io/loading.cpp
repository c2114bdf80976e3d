// Tells what a file is, and has it read.

#include <algorithm>
#include <cstring>

#include "io/choice.hpp"
#include "io/files.hpp"
#include "io/gguf.hpp"
#include "io/npz.hpp"
#include "io/safetensors.hpp"
#include "io/shards.hpp"
#include "io/streams.hpp"
#include "io/zip_reader.hpp"

namespace plait::io {
namespace {

enum class Content : std::uint8_t { npy, zip, safetensors, gguf, pickle, index, unknown };

std::string start_of(const RandomInput& file) {
  // Far enough for the mark of a tar archive.
  constexpr std::uint64_t kBytes = 262;
  std::string start(std::min(kBytes, file.size()), '\0');
  file.read_at(0, start);
  return start;
}

Content content_of(std::string_view start) {
  // This comes first, since the length of its header may look like the start of any other.
  if (start.size() > 8 && start.substr(4, 4) == std::string_view("\0\0\0\0", 4) && start[8] == '{')
    return Content::safetensors;
  if (start.starts_with(kNpyMagic)) return Content::npy;
  if (start.starts_with(kGgufMagic)) return Content::gguf;
  if (start.starts_with("PK")) return Content::zip;
  if (start.starts_with('\x80')) return Content::pickle;
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && start[first] == '{' ? Content::index : Content::unknown;
}

bool tells_format(std::optional<FileFormat> named) { return named && named != FileFormat::pt; }

Contents read_one_array(RandomInput& file, const LoadOptions& options) {
  if (options.names) fail<ValueError>("load: a .npy file holds one tensor, and no names to choose from");
  return {.format = FileFormat::npy, .tensor = read_npy(file, read_npy_start(file), options)};
}

Contents read_archive(RandomInput& file, bool must_be_npz, const LoadOptions& options) {
  ZipReader archive(file, must_be_npz ? "a .npz file" : "a file of tensors");
  if (!must_be_npz && is_pt_archive(archive)) return {.format = FileFormat::pt, .state = read_pt(archive, options)};
  Contents contents{.format = FileFormat::npz, .tensors = read_npz(archive, options)};
  file.seek(file.size());
  return contents;
}

Contents read_with_header(RandomInput& file, const LoadOptions& options) {
  SafetensorsHeader header = read_safetensors_header(file);
  TensorDict tensors = read_safetensors(file, header, options);
  Choice(options).check_all_in(tensors);
  return {.format = FileFormat::safetensors, .tensors = std::move(tensors), .metadata = std::move(header.metadata)};
}

}  // namespace

Contents read_contents(RandomInput& file, std::optional<FileFormat> named, const LoadOptions& options,
                       const std::filesystem::path* path) {
  const auto read_model = [&] {
    return Contents{.format = FileFormat::gguf, .tensors = read_gguf(file, path, options)};
  };
  if (named == FileFormat::gguf) return read_model();
  if (named == FileFormat::npy) return read_one_array(file, options);
  if (named == FileFormat::npz) return read_archive(file, true, options);
  if (named == FileFormat::safetensors) return read_with_header(file, options);
  const std::string start = start_of(file);
  switch (content_of(start)) {
    case Content::npy: return read_one_array(file, options);
    case Content::zip: return read_archive(file, false, options);
    case Content::safetensors: return read_with_header(file, options);
    case Content::gguf: return read_model();
    case Content::pickle: return {.format = FileFormat::pt, .state = read_old_pt(file, options)};
    case Content::index: fail<Fault>("it is JSON; an index of shards is loaded by its own path");
    default:
      fail_as_foreign(start, "a file of tensors",
                      start.ends_with("ustar")
                          ? "it is a tar archive, as PyTorch wrote before 2017; save it again"
                          : "it does not start as a .pt, .safetensors, .gguf, .npy or .npz file does");
  }
}

Contents read_file(const File& file, const LoadOptions& options) {
  if (file.stream != nullptr) {
    if (options.mmap) fail<ValueError>("load: mmap needs a path, not a stream or a file object");
    InputStream input(*file.stream);
    Contents contents = read_contents(input, std::nullopt, options);
    input.finish();
    return contents;
  }
  const std::optional<FileFormat> named = file_format(file.path);
  if (std::error_code missing; !named && std::filesystem::is_directory(file.path, missing))
    return {.format = FileFormat::safetensors, .tensors = read_folder(file.path, options)};
  InputFile input(file.path, options.mmap);
  if (!tells_format(named) && content_of(start_of(input)) == Content::index)
    return {.format = FileFormat::safetensors, .tensors = read_shards(input, file.path, options)};
  return read_contents(input, named, options, &file.path);
}

Metadata read_metadata(const File& file) {
  const auto fail_without = [&] {
    fail<ValueError>("load_metadata: '{}' cannot hold metadata; only .safetensors and .gguf can", file.path.native());
  };
  const std::optional<FileFormat> named = file_format(file.path);
  if (tells_format(named) && named != FileFormat::safetensors && named != FileFormat::gguf) fail_without();
  const auto read = [&](RandomInput&& input) {
    if (tells_format(named) ? named == FileFormat::gguf : content_of(start_of(input)) == Content::gguf)
      return read_gguf_metadata(input, file.stream != nullptr ? nullptr : &file.path);
    if (!tells_format(named) && content_of(start_of(input)) != Content::safetensors) fail_without();
    return read_safetensors_header(input).metadata;
  };
  return file.stream != nullptr ? read(InputStream(*file.stream)) : read(InputFile(file.path));
}

std::optional<TensorDict> tensors_in(Contents contents) {
  if (contents.format == FileFormat::npy) return std::nullopt;
  if (!contents.state) return std::move(contents.tensors);
  const Object& root = *contents.state->graph.root;
  if (!root.is_dictionary()) return std::nullopt;
  TensorDict tensors;
  for (std::size_t i = 0; i < root.parts.size(); i += 2) {
    if (!root.parts[i]->is_text() || !root.parts[i + 1]->is_tensor()) return std::nullopt;
    tensors.set(root.parts[i]->text, root.parts[i + 1]->tensor);
  }
  return tensors;
}

}  // namespace plait::io
