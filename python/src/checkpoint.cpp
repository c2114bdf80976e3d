// Between Python's built-in values and a Checkpoint. plait/_checkpoint.py deals with all other types.

#include <plait/checkpoint.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "file_objects.hpp"
#include "io/outline.hpp"

namespace plait::python {
namespace {

class CheckpointMaker {
 public:
  /// `simplify(value, keys)` returns a type's name, or None, and a built-in value.
  explicit CheckpointMaker(nb::handle simplify) : simplify_(simplify) {}

  Checkpoint convert(nb::handle value) {
    if (std::optional<Checkpoint> part = convert_built_in(value)) return std::move(*part);
    const nb::object simple = call_python(simplify_, nb::make_tuple(value, keys_));
    Checkpoint part = convert_built_in(nb::object(simple[1])).value();
    if (const nb::object type = simple[0]; !type.is_none()) part.set_python_type(convert_under(nb::str("type"), type));
    return part;
  }

 private:
  std::optional<Checkpoint> convert_built_in(nb::handle value) {
    PyObject* const object = value.ptr();
    if (value.is_none()) return Checkpoint(std::nullopt);
    if (PyBool_Check(object)) return Checkpoint(object == Py_True);
    if (PyFloat_CheckExact(object)) return Checkpoint(PyFloat_AS_DOUBLE(object));
    if (PyLong_CheckExact(object)) return convert_integer(value);
    if (PyUnicode_CheckExact(object)) {
      const auto bytes = checked_result<nb::bytes>(PyUnicode_AsEncodedString(object, "utf-8", "surrogatepass"));
      return Checkpoint(std::string(bytes.c_str(), bytes.size()));
    }
    if (PyList_CheckExact(object)) return Checkpoint::list(convert_each(value));
    if (PyTuple_CheckExact(object)) return Checkpoint::tuple(convert_each(value));
    if (PyDict_CheckExact(object)) {
      Checkpoint dictionary;
      // A copy, since another thread may change it while `simplify` runs.
      for (const auto [key, item] : checked_result<nb::dict>(PyDict_Copy(object)))
        dictionary.set(convert_under(key, key), convert_under(key, item));
      return dictionary;
    }
    if (const Tensor* tensor = PyTuple_Check(object) ? nullptr : tensor_in(value)) return Checkpoint(*tensor);
    return std::nullopt;
  }

  static Checkpoint convert_integer(nb::handle value) {
    if (std::int64_t small = 0; nb::try_cast(value, small)) return small;
    if (std::uint64_t large = 0; nb::try_cast(value, large)) return large;
    Checkpoint digits(nb::str(value).c_str());
    digits.set_python_type("int");
    return digits;
  }

  std::vector<Checkpoint> convert_each(nb::handle sequence) {
    std::vector<Checkpoint> elements;
    for (const nb::handle element : nb::tuple(sequence))
      elements.push_back(convert_under(nb::int_(elements.size()), element));
    return elements;
  }

  Checkpoint convert_under(nb::handle key, nb::handle value) {
    // The exact limit is checked as the file is written. This one guards the stack.
    if (keys_.size() > 2 * io::kDeepestState)
      fail<ValueError>("save_checkpoint: the state is nested more than {} deep, or contains itself", io::kDeepestState);
    keys_.append(key);
    Checkpoint part = convert(value);
    nb::del(keys_[keys_.size() - 1]);
    return part;
  }

  nb::handle simplify_;
  nb::list keys_;
};

nb::object object_of(const Checkpoint& part, nb::handle restore);

nb::object text_object(const std::string& text) {
  // Python writes surrogates, and C++ may write any bytes.
  if (PyObject* const decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogatepass"))
    return nb::steal(decoded);
  PyErr_Clear();
  return checked_result(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object built_in_of(const Checkpoint& part, nb::handle restore) {
  using Kind = Checkpoint::Kind;
  switch (part.kind()) {
    case Kind::none: return nb::none();
    case Kind::number: return nb::cast(part.item());
    case Kind::string: return text_object(part.text());
    case Kind::tensor: return to_python(part.to_tensor());
    case Kind::dict: {
      nb::dict dictionary;
      for (const auto& [key, value] : part) dictionary[object_of(key, restore)] = object_of(value, restore);
      if (dictionary.size() != part.size()) throw nb::value_error("a dictionary has a key twice");
      return dictionary;
    }
    default:
      nb::list elements;
      for (const Checkpoint& element : part.elements()) elements.append(object_of(element, restore));
      return part.kind() == Kind::list ? nb::object(elements) : nb::tuple(elements);
  }
}

/// `restore(type, value)` undoes `simplify`.
nb::object object_of(const Checkpoint& part, nb::handle restore) {
  nb::object value = built_in_of(part, restore);
  const Checkpoint* const type = part.python_type();
  return type == nullptr ? value : call_python(restore, nb::make_tuple(object_of(*type, restore), value));
}

void save_state(nb::handle state, nb::handle path, nb::handle simplify) {
  const FileArgument argument("save_checkpoint", path, "write");
  const Checkpoint checkpoint = CheckpointMaker(simplify).convert(state);
  without_python([&] { io::write_checkpoint(checkpoint, argument.file(), {}); });
}

nb::object load_state(nb::handle path, Maybe<Device> device, nb::handle restore) {
  const FileArgument argument("load_checkpoint", path, "read");
  const io::File& file = argument.file();
  const io::LoadedCheckpoint loaded = without_python([&] { return io::read_checkpoint(file, {device}); });
  if (!loaded.is_checkpoint)
    fail<FileError>("load_checkpoint: save_checkpoint did not write '{}'; use load()", file.path.native());
  const auto fail_damaged = [&](const char* cause) {
    fail<FileError>("load_checkpoint: '{}': the checkpoint is damaged: {}", file.path.native(), excerpt(cause));
  };
  try {
    return object_of(loaded.checkpoint, restore);
  } catch (const nb::builtin_exception& error) {
    fail_damaged(error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError) || error.matches(PyExc_ImportError)) throw;
    fail_damaged(nb::str(error.value()).c_str());
  }
  return {};
}

}  // namespace

void bind_checkpoint(nb::module_& module) {
  module.def("save", &save_state, "state"_a.none(), "path"_a, "simplify"_a);
  module.def("load", &load_state, "path"_a, "device"_a.none(), "restore"_a);
}

}  // namespace plait::python
