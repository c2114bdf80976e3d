#include "pt_objects.hpp"

#include <unordered_map>

#include "conversions.hpp"
#include "gil.hpp"
#include "io/fault.hpp"
#include "io/outline.hpp"
#include "numpy.hpp"

namespace plait::python {
namespace {

using io::Object;

struct PlainClasses {
  nb::object parameter = nb::module_::import_("plait.nn").attr("Parameter");
  nb::object ordered_dict = nb::module_::import_("collections").attr("OrderedDict");
  nb::object counter = nb::module_::import_("collections").attr("Counter");
};

class ObjectsToGraph {
 public:
  io::Graph run(nb::handle value) {
    graph_.root = add(value);
    return std::move(graph_);
  }

 private:
  using Kind = Object::Kind;

  Object* add(nb::handle value) {
    if (value.is_none()) return graph_.add({});
    if (PyBool_Check(value.ptr())) return add_number(value.ptr() == Py_True);
    if (PyFloat_Check(value.ptr())) return add_number(PyFloat_AS_DOUBLE(value.ptr()));
    if (PyLong_Check(value.ptr())) return add_integer(value);
    if (const auto known = known_.find(value.ptr()); known != known_.end()) return known->second.second;
    Object* object = graph_.add(described(value));
    known_.try_emplace(value.ptr(), nb::borrow(value), object);
    return object;
  }

  Object* add_number(Scalar number) { return graph_.add({.kind = Kind::number, .number = number}); }

  Object* add_integer(nb::handle value) {
    int overflow = 0;
    const std::int64_t small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow == 0) return add_number(small);
    return graph_.add(with_text(Kind::big_integer, checked_result(PyNumber_ToBase(value.ptr(), 10))));
  }

  static Object with_text(Kind kind, nb::handle text) {
    return with_bytes(kind, checked_result(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass")));
  }

  static Object with_bytes(Kind kind, nb::handle value) {
    const auto bytes = checked_result<nb::bytes>(PyBytes_FromObject(value.ptr()));
    return {.kind = kind, .text = {bytes.c_str(), bytes.size()}};
  }

  Object described(nb::handle value) {
    PyObject* const object = value.ptr();
    if (PyUnicode_Check(object)) return with_text(Kind::text, value);
    if (PyTuple_Check(object)) return with_elements(is_size(value) ? Kind::size : Kind::tuple, value);
    if (const Tensor* tensor = tensor_in(value)) {
      const Kind kind = nb::isinstance(value, classes_.parameter) ? Kind::parameter : Kind::tensor;
      return {.kind = kind, .tensor = *tensor, .attributes = add_attributes(value)};
    }
    if (PyList_Check(object)) return with_elements(Kind::list, value);
    if (PySet_Check(object)) return with_elements(Kind::set, value);
    if (PyBytes_Check(object)) return with_bytes(Kind::bytes, value);
    if (PyByteArray_Check(object)) return with_bytes(Kind::bytearray, value);
    if (nb::isinstance<DTypeObject>(value)) return with_text(Kind::dtype, nb::str(value));
    if (nb::isinstance<DeviceObject>(value)) return with_text(Kind::device, nb::str(value));
    if (nb::isinstance<Storage>(value)) return {.kind = Kind::storage, .tensor = flat_tensor(nb::cast<Storage>(value))};
    if (PyDict_Check(object) || is_mapping(value)) return with_items(value);
    // An array would come back as a tensor, whose methods give other results.
    if (is_numpy_array(value) || !tensor_to_save(value).defined()) fail_type(value);
    return {.kind = Kind::number, .number = nb::cast<Scalar>(value.attr("item")())};
  }

  [[noreturn]] void fail_type(nb::handle value) const {
    std::string path;
    for (const nb::object& key : keys_) path += fmt::format("[{}]", brief(key));
    fail<TypeError>(
        "save: obj{} is of type {}; a file holds no code, so give tensors, numbers, strings and plain containers of "
        "them, such as a state_dict() or vars()",
        path, nb::inst_name(value).c_str());
  }

  Object* add_under(nb::handle key, nb::handle value) {
    // The exact limit is checked as the file is written. This one guards the stack.
    if (keys_.size() > io::kDeepestState)
      fail<ValueError>("save: the state is nested more than {} deep, or contains itself", io::kDeepestState);
    keys_.push_back(nb::borrow(key));
    Object* object = add(value);
    keys_.pop_back();
    return object;
  }

  // These two go over copies, since another thread may change the original while Python code runs.
  Object with_elements(Kind kind, nb::handle elements) {
    Object sequence{kind};
    for (const nb::handle element : nb::tuple(elements))
      sequence.parts.push_back(add_under(nb::int_(sequence.parts.size()), element));
    return sequence;
  }

  Object with_items(nb::handle mapping) {
    Object dictionary{nb::isinstance(mapping, classes_.ordered_dict) ? Kind::ordered_dict
                      : nb::isinstance(mapping, classes_.counter)    ? Kind::counter
                                                                     : Kind::dict};
    for (const nb::handle key : nb::tuple(mapping))
      dictionary.parts.insert(dictionary.parts.end(), {add_under(key, key), add_under(key, nb::object(mapping[key]))});
    if (dictionary.kind == Kind::ordered_dict) dictionary.attributes = add_attributes(mapping);
    return dictionary;
  }

  Object* add_attributes(nb::handle value) {
    const nb::object attributes = value.attr("__dict__");
    return nb::len(attributes) == 0 ? nullptr : add_under(nb::str("__dict__"), attributes);
  }

  const PlainClasses classes_{};
  io::Graph graph_;
  std::vector<nb::object> keys_;
  /// The values are held, so that no address is used again.
  std::unordered_map<PyObject*, std::pair<nb::object, Object*>> known_;
};

class GraphToObjects {
 public:
  explicit GraphToObjects(const char* encoding) : encoding_(encoding) {}

  nb::object convert(const Object& object) {
    if (const auto known = object.is_shared ? known_.find(&object) : known_.end(); known != known_.end())
      return known->second;
    nb::object value = made(object);
    // Not setattr, which would let a file reach such properties as `data`.
    if (object.attributes != nullptr) value.attr("__dict__").attr("update")(convert(*object.attributes));
    if (object.is_shared) known_.emplace(&object, value);
    return value;
  }

 private:
  nb::object made(const Object& object) {
    using enum Object::Kind;
    switch (object.kind) {
      case number: return to_python(object.number);
      case big_integer: return checked_result(PyLong_FromString(object.text.c_str(), nullptr, 10));
      case text: return decoded(object.text, "utf-8", "surrogatepass");
      case old_text:
        if (std::string_view(encoding_) != "bytes") return decoded(object.text, encoding_, "strict");
        [[fallthrough]];
      case bytes: return nb::bytes(object.text.data(), object.text.size());
      case bytearray: return nb::bytearray(object.text.data(), object.text.size());
      case dtype: return to_python(io::dtype_named(object.text).value_or(uint8));
      case device: return device_named(object.text);
      case tensor: return to_python(object.tensor);
      case parameter: return new_wrapper(classes_.parameter, object.tensor);
      case storage: return nb::cast(object.tensor.storage());
      case list: return elements_of(object);
      case tuple: return nb::tuple(elements_of(object));
      case size: return to_size({}).type()(elements_of(object));
      case set: return checked_result(PySet_New(elements_of(object).ptr()));
      case dict: return filled(nb::dict(), object);
      case ordered_dict: return filled(classes_.ordered_dict(), object);
      case counter: return filled(classes_.counter(), object);
      default: return nb::none();
    }
  }

  static nb::object decoded(const std::string& text, const char* encoding, const char* errors) {
    PyObject* const result = PyUnicode_Decode(text.data(), std::ssize(text), encoding, errors);
    if (result != nullptr || PyErr_ExceptionMatches(PyExc_UnicodeDecodeError) == 0) return checked_result(result);
    PyErr_Clear();
    fail<io::Fault>("the string '{}' is not in {}; a file from Python 2 may need encoding='latin1'", excerpt(text),
                    encoding);
  }

  static nb::object device_named(const std::string& name) try {
    return to_python(Device(name));
  } catch (const DeviceError&) {
    fail<io::Fault>("it names the device '{}', which plait lacks; leave that entry out with `names`", excerpt(name));
  }

  nb::list elements_of(const Object& object) {
    nb::list elements;
    for (const Object* part : object.parts) elements.append(convert(*part));
    return elements;
  }

  nb::object filled(nb::object dictionary, const Object& object) {
    for (std::size_t i = 0; i < object.parts.size(); i += 2)
      dictionary[convert(*object.parts[i])] = convert(*object.parts[i + 1]);
    return dictionary;
  }

  const PlainClasses classes_{};
  const char* encoding_;
  std::unordered_map<const Object*, nb::object> known_;
};

}  // namespace

io::Graph graph_of_object(nb::handle value) { return ObjectsToGraph().run(value); }

nb::object object_of_graph(const io::Graph& graph, const char* encoding) {
  return GraphToObjects(encoding).convert(*graph.root);
}

bool is_mapping(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("collections.abc").attr("Mapping"));
}

Tensor tensor_to_save(nb::handle value) {
  if (const Tensor* tensor = tensor_in(value)) return *tensor;
  return is_numpy_array(value) ? from_numpy(value) : copy_of_numpy(value);
}

}  // namespace plait::python
