#include <plait/quantization.hpp>

#include "io/files.hpp"
#include "io/gguf.hpp"
#include "io/npz.hpp"
#include "io/pickle.hpp"
#include "io/replacement.hpp"
#include "io/safetensors.hpp"
#include "io/streams.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

/// Also checks that the format takes the options.
FileFormat checked_format(const File& file, const SaveOptions& options) {
  const FileFormat format = format_to_save(file, options);
  if (!options.metadata.empty() && format != FileFormat::safetensors && format != FileFormat::gguf)
    fail<ValueError>("save: '{}' cannot hold metadata; use .safetensors or .gguf", file.path.native());
  if (options.compress && format != FileFormat::npz)
    fail<ValueError>("save: '{}' cannot be compressed; use .npz", file.path.native());
  return format;
}

void check_not_quantized(const Tensor& tensor) {
  if (is_quantized(tensor))
    fail<TypeError>("save: NumPy's formats hold no quantised tensor; use .gguf, .safetensors or .pt");
}

template <class F>
void write_file(const File& file, const F& write) {
  const auto write_all = [&](Output&& output) {
    write(output);
    output.commit();
  };
  file.stream != nullptr ? write_all(OutputStream(*file.stream)) : write_all(Replacement(file.path));
}

void write_graph(const Graph& graph, const File& file) {
  const Pickled pickled = pickle(*graph.root);
  write_file(file, [&](Output& output) { write_pt(output, pickled); });
}

Graph graph_of_tensors(const TensorDict& tensors) {
  Graph graph;
  graph.root = graph.add({Object::Kind::dict});
  for (const auto& [name, tensor] : tensors) {
    check_utf8(name);
    graph.root->parts.push_back(graph.add({.kind = Object::Kind::text, .text = name}));
    graph.root->parts.push_back(graph.add({.kind = Object::Kind::tensor, .tensor = tensor}));
  }
  return graph;
}

}  // namespace

FileFormat format_to_save(const File& file, const SaveOptions& options) {
  const std::optional<FileFormat> named = file_format(file.path);
  // Loading trusts these suffixes.
  if (options.format && named && named != options.format && named != FileFormat::pt)
    fail<ValueError>("save: the suffix of '{}' names another format than was asked for", file.path.native());
  return options.format.value_or(named.value_or(FileFormat::pt));
}

void save_tensor(const Tensor& tensor, const File& file, const SaveOptions& options) {
  on_file("save", file, [&] {
    const FileFormat format = checked_format(file, options);
    if (format != FileFormat::npy && format != FileFormat::pt)
      fail<ValueError>("save: '{}' holds a dictionary; give the tensor a name in one, or use .npy", file.path.native());
    if (!tensor.defined()) fail<ValueError>("save: the tensor is undefined");
    if (format == FileFormat::pt) return write_graph(graph_of(tensor), file);
    check_not_quantized(tensor);
    const NpyContents contents(tensor);
    write_file(file, [&](Output& output) {
      output.write(contents.preamble);
      write_elements(output, contents.elements);
    });
  });
}

void save_tensors(const TensorDict& tensors, const File& file, const SaveOptions& options) {
  on_file("save", file, [&] {
    const FileFormat format = checked_format(file, options);
    if (format == FileFormat::npy)
      fail<ValueError>("save: '{}' holds one tensor; for a dictionary use .npz or .safetensors", file.path.native());
    for (const auto& [name, tensor] : tensors) {
      if (!tensor.defined()) fail<ValueError>("save: the tensor '{}' is undefined", excerpt(name));
      if (format == FileFormat::npz) check_not_quantized(tensor);
    }
    if (format == FileFormat::pt) return write_graph(graph_of_tensors(tensors), file);
    write_file(file, [&](Output& output) {
      if (format == FileFormat::npz) return write_npz(output, tensors, options.compress);
      if (format == FileFormat::gguf) return write_gguf(output, tensors, options.metadata);
      write_safetensors(output, tensors, options.metadata);
    });
  });
}

void save_graph(const Graph& graph, const File& file, const SaveOptions& options) {
  on_file("save", file, [&] {
    checked_format(file, options);
    write_graph(graph, file);
  });
}

}  // namespace plait::io
