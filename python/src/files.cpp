#include <nanobind/stl/map.h>

#include <plait/files.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "numpy.hpp"

namespace plait::python {
namespace {

std::string read_utf8(const char* what, nb::handle text) {
  if (!nb::isinstance<nb::str>(text))
    fail<TypeError>("save: {} must be a str, not {}", what, nb::inst_name(text).c_str());
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<std::size_t>(size)};
}

/// Undefined unless `value` is a tensor, or a NumPy array or scalar.
Tensor tensor_to_save(nb::handle value) {
  if (const Tensor* tensor = tensor_in(value)) return *tensor;
  return is_numpy_array(value) ? from_numpy(value) : copy_of_numpy(value);
}

bool is_mapping(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("collections.abc").attr("Mapping"));
}

TensorDict tensors_to_save(nb::handle mapping) {
  if (!is_mapping(mapping))
    fail<TypeError>("save: needs a tensor or a dictionary of them, not {}; nothing is pickled",
                    nb::inst_name(mapping).c_str());
  TensorDict tensors;
  for (const nb::handle key : mapping) {
    std::string name = read_utf8("a name", key);
    const nb::object value = mapping[key];
    Tensor tensor = tensor_to_save(value);
    if (!tensor.defined())
      fail<TypeError>(
          "save: '{}' must be a tensor, not {}; nothing is pickled, so flatten nested dictionaries, and give other "
          "values as tensors or metadata",
          name, nb::inst_name(value).c_str());
    tensors.set(std::move(name), std::move(tensor));
  }
  return tensors;
}

Metadata metadata_to_save(nb::handle mapping) {
  Metadata metadata;
  if (mapping.is_none()) return metadata;
  if (!is_mapping(mapping))
    fail<TypeError>("save: the metadata must be a dictionary, not {}", nb::inst_name(mapping).c_str());
  for (const nb::handle key : mapping)
    metadata[read_utf8("a key of the metadata", key)] = read_utf8("a value of the metadata", nb::object(mapping[key]));
  return metadata;
}

void save_object(nb::handle object, nb::handle path, nb::handle metadata, bool compress) {
  const std::filesystem::path file = read_path("save", path);
  const SaveOptions options{metadata_to_save(metadata), compress};
  if (const Tensor tensor = tensor_to_save(object); tensor.defined())
    return without_python([&] { save(tensor, file, options); });
  const TensorDict tensors = tensors_to_save(object);
  without_python([&] { save(tensors, file, options); });
}

nb::object load_object(nb::handle path, Maybe<Device> device) {
  const std::filesystem::path file = read_path("load", path);
  if (file_format(file) == FileFormat::npy) return to_python(without_python([&] { return load(file, {device}); }));
  nb::dict tensors;
  for (const auto& [name, tensor] : without_python([&] { return load_dict(file, {device}); }))
    tensors[nb::str(name.data(), name.size())] = to_python(tensor);
  return tensors;
}

Metadata load_metadata_of(nb::handle path) {
  const std::filesystem::path file = read_path("load_metadata", path);
  return without_python([&] { return load_metadata(file); });
}

}  // namespace

std::filesystem::path read_path(const char* operation, nb::handle path) {
  if (!nb::isinstance<nb::str>(path) && !nb::isinstance<nb::bytes>(path) && !nb::hasattr(path, "__fspath__"))
    fail<TypeError>("{}: the path must be a str or an os.PathLike, not {}", operation, nb::inst_name(path).c_str());
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), &bytes) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

#define PLAIT_PATH "path: str | bytes | os.PathLike[str] | os.PathLike[bytes]"

void bind_files(nb::module_& module) {
  module.def("save", &save_object, "obj"_a, "path"_a, nb::kw_only(), "metadata"_a = nb::none(), "compress"_a = false,
             nb::sig("def save(obj: Tensor | collections.abc.Mapping[str, Tensor], " PLAIT_PATH
                     ", *, metadata: collections.abc.Mapping[str, str] | None = None, compress: bool = False) -> None"),
             "Writes a tensor to a .npy file, or a dictionary of them to a .npz or .safetensors file. `metadata` is "
             "for .safetensors and `compress` for .npz. A save that fails leaves the old file as it was.");
  module.def("load", &load_object, "path"_a, nb::kw_only(), "device"_a = nb::none(),
             nb::sig("def load(" PLAIT_PATH ", *, device: device | str | None = None) -> typing.Any"),
             "The tensor of a .npy file, or the dictionary of tensors of a .npz or .safetensors file, on the default "
             "device unless told. Nothing is unpickled.");
  module.def("load_metadata", &load_metadata_of, "path"_a,
             nb::sig("def load_metadata(" PLAIT_PATH ") -> dict[str, str]"),
             "The metadata of a .safetensors file. It reads no tensor.");
}

#undef PLAIT_PATH

}  // namespace plait::python
