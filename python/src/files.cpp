#include <plait/files.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "file_objects.hpp"
#include "io/gguf.hpp"
#include "pt_objects.hpp"

namespace plait::python {
namespace {

std::string read_utf8(const char* what, nb::handle text, const char* operation = "save") {
  if (!nb::isinstance<nb::str>(text))
    fail<TypeError>("{}: {} must be a str, not {}", operation, what, nb::inst_name(text).c_str());
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

TensorDict tensors_to_save(nb::handle mapping) {
  if (!is_mapping(mapping))
    fail<TypeError>("save: needs a tensor or a dictionary of them, not {}; use .pt for other objects",
                    nb::inst_name(mapping).c_str());
  TensorDict tensors;
  for (const nb::handle key : mapping) {
    std::string name = read_utf8("a name", key);
    const nb::object value = mapping[key];
    Tensor tensor = tensor_to_save(value);
    if (!tensor.defined())
      fail<TypeError>("save: '{}' must be a tensor, not {}; use .pt or save_checkpoint for nested state", name,
                      nb::inst_name(value).c_str());
    tensors.set(std::move(name), std::move(tensor));
  }
  return tensors;
}

// A vocabulary's tokens need not be UTF-8, and Python keeps such bytes as lone surrogates.
constexpr const char* kKeepBytes = "surrogateescape";

MetadataValue value_to_save(const std::string& key, nb::handle value, int depth = 0) {
  if (nb::isinstance<nb::str>(value)) {
    const auto bytes = checked_result<nb::bytes>(PyUnicode_AsEncodedString(value.ptr(), "utf-8", kKeepBytes));
    return std::string(bytes.c_str(), bytes.size());
  }
  if (PyBool_Check(value.ptr())) return value.is(Py_True);
  if (PyFloat_Check(value.ptr())) return nb::cast<double>(value);
  if (std::int64_t whole = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) return whole;
  if (std::uint64_t whole = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) return whole;
  if (depth <= io::kDeepestGgufList) {
    if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
      MetadataValue::List items;
      for (const nb::handle item : value) items.push_back(value_to_save(key, item, depth + 1));
      return items;
    }
    if (nb::hasattr(value, "tolist")) return value_to_save(key, value.attr("tolist")(), depth + 1);
  }
  fail<TypeError>(
      "save: the value of '{}' in the metadata must be a str, a bool, a number of 64 bits or a list of those, not {}",
      excerpt(key), nb::inst_name(value).c_str());
}

nb::object loaded_value(const MetadataValue& value) {
  const auto convert = []<class T>(const T& x) -> nb::object {
    if constexpr (std::is_same_v<T, MetadataValue::List>) {
      nb::list items;
      for (const MetadataValue& item : x) items.append(loaded_value(item));
      return items;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return checked_result(PyUnicode_DecodeUTF8(x.data(), std::ssize(x), kKeepBytes));
    } else {
      return nb::cast(x);
    }
  };
  return std::visit(convert, value.variant());
}

Metadata metadata_to_save(nb::handle mapping) {
  Metadata metadata;
  if (mapping.is_none()) return metadata;
  if (!is_mapping(mapping))
    fail<TypeError>("save: the metadata must be a dictionary, not {}", nb::inst_name(mapping).c_str());
  for (const nb::handle name : mapping) {
    const std::string key = read_utf8("a key of the metadata", name);
    metadata[key] = value_to_save(key, nb::object(mapping[name]));
  }
  return metadata;
}

std::optional<FileFormat> format_named(nb::handle name) {
  if (name.is_none()) return std::nullopt;
  const std::string text = read_utf8("the format", name);
  const std::optional<FileFormat> format = file_format("." + text);
  if (!format)
    fail<ValueError>("save: the format is 'pt', 'safetensors', 'gguf', 'npz' or 'npy', not '{}'", excerpt(text));
  return format;
}

void save_object(nb::handle object, nb::handle target, nb::handle metadata, bool compress, nb::handle format) {
  const FileArgument argument("save", target, "write");
  const io::File& file = argument.file();
  const SaveOptions options{metadata_to_save(metadata), compress, format_named(format)};
  if (io::format_to_save(file, options) == FileFormat::pt) {
    const io::Graph graph = graph_of_object(object);
    return without_python([&] { io::save_graph(graph, file, options); });
  }
  if (const Tensor tensor = tensor_to_save(object); tensor.defined())
    return without_python([&] { io::save_tensor(tensor, file, options); });
  const TensorDict tensors = tensors_to_save(object);
  without_python([&] { io::save_tensors(tensors, file, options); });
}

Tensor placed_by(nb::handle placer, const Tensor& storage, const std::string& location) {
  const HoldGil gil;
  const nb::object saved_from = nb::bytes(location.data(), location.size()).attr("decode")("utf-8", "replace");
  const nb::object moved = call_python(placer, nb::make_tuple(storage.storage(), saved_from));
  if (moved.is_none()) return {};
  if (!nb::isinstance<Storage>(moved))
    fail<TypeError>("load: map_location must return a storage or None, not {}", nb::inst_name(moved).c_str());
  return flat_tensor(nb::cast<Storage>(moved));
}

nb::object load_object(nb::handle source, Maybe<Device> device, nb::handle names, bool mmap, nb::handle placer,
                       const char* encoding) {
  const FileArgument argument("load", source, "read");
  const io::File& file = argument.file();
  LoadOptions options{.device = device, .mmap = mmap};
  if (!names.is_none()) {
    options.names.emplace();
    for (const nb::handle name : names) options.names->push_back(read_utf8("a name", name, "load"));
  }
  if (!placer.is_none()) options.map_location = std::bind_front(placed_by, placer);
  const io::Contents contents =
      without_python([&] { return io::on_file("load", file, [&] { return io::read_file(file, options); }); });
  if (contents.format == FileFormat::npy) return to_python(contents.tensor);
  if (contents.state)
    return io::naming_file("load", file, [&] { return object_of_graph(contents.state->graph, encoding); });
  nb::dict tensors;
  for (const auto& [name, tensor] : contents.tensors) tensors[nb::str(name.data(), name.size())] = to_python(tensor);
  return tensors;
}

nb::dict load_metadata_of(nb::handle source) {
  const FileArgument argument("load_metadata", source, "read");
  const io::File& file = argument.file();
  const Metadata metadata =
      without_python([&] { return io::on_file("load_metadata", file, [&] { return io::read_metadata(file); }); });
  nb::dict values;
  for (const auto& [key, value] : metadata) values[nb::str(key.data(), key.size())] = loaded_value(value);
  return values;
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("save", &save_object, "obj"_a.none(), "file"_a.none(), "metadata"_a.none(), "compress"_a,
             "format"_a.none());
  module.def("load", &load_object, "file"_a.none(), "device"_a.none(), "names"_a.none(), "mmap"_a, "placer"_a.none(),
             "encoding"_a);
  module.def("load_metadata", &load_metadata_of, "file"_a.none());
}

}  // namespace plait::python
