// Python's indexing syntax, as a key for the library.

#include <plait/indexing.hpp>

#include "conversions.hpp"
#include "define.hpp"
#include "numpy.hpp"
#include "observing.hpp"

namespace plait::python {
namespace {

/// As in NumPy, anything but integers and bools in a list or array is an IndexError, and so is too large an integer.
Tensor read_places(nb::handle entry) try {
  const Tensor places = tensor_from(entry, {.device = Device()});
  // A list with no numbers is no mask.
  return places.numel() == 0 && !is_numpy_array(entry) ? places.to(int64) : places;
} catch (const TypeError& error) {
  fail<IndexError>("index: a list or array must hold integers or bools ({})", error.what());
} catch (const ValueError& error) {
  fail<IndexError>("index: an index is out of range ({})", error.what());
}

Index read_place(PyObject* object) {
  // One beyond int64 is clipped to it, and is out of range either way.
  const Py_ssize_t place = PyNumber_AsSsize_t(object, nullptr);
  if (place == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return place;
}

Index read_index(nb::handle entry) {
  PyObject* object = entry.ptr();
  if (PyLong_CheckExact(object)) return read_place(object);
  if (PySlice_Check(object)) {
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(object, &start, &stop, &step) < 0) throw nb::python_error();
    return slice(start, stop, step);
  }
  if (const Tensor* x = tensor_in(entry)) {
    if (!x->is_floating_point()) return *x;
    fail<IndexError>("index: a tensor must hold integers or bools, not {}; convert it with long()", x->dtype());
  }
  if (entry.is_none()) return newaxis;
  if (object == Py_Ellipsis) return ellipsis;
  if (PyIndex_Check(object) && !PyBool_Check(object) && !is_numpy_array(entry) &&
      (!is_numpy_scalar(entry) || dtype_of_numpy(entry) != bool_))
    return read_place(object);
  if (!PyUnicode_Check(object) && (PySequence_Check(object) != 0 || PyBool_Check(object) || is_numpy_scalar(entry))) {
    const Tensor places = read_places(entry);
    if (!places.is_floating_point()) return places;
  }
  fail<IndexError>("index: {} is not an integer, a slice, ..., None, or a tensor, array or list of integers or bools",
                   brief(entry));
}

using Key = detail::InlineVector<Index, 4>;

/// PyTorch reads a short list of sequences or tensors as a tuple, with an entry for each dimension.
void refuse_ambiguous(In x, nb::handle key) {
  if (is_extremes(key))
    fail<IndexError>(
        "index: what max(dim) or min(dim) gives is a tuple to PyTorch; index with its values or its indices");
  constexpr Py_ssize_t kLongestTuple = 31;
  if (PyTuple_Check(key.ptr()) || PySequence_Check(key.ptr()) == 0 || tensor_in(key) != nullptr ||
      is_numpy_array(key) || nb::len(key) > std::min<Py_ssize_t>(x.ndim(), kLongestTuple))
    return;
  for (const nb::handle item : key)
    if (tensor_in(item) != nullptr || (PySequence_Check(item.ptr()) != 0 && !PyUnicode_Check(item.ptr())))
      fail<IndexError>(
          "index: a list of lists or tensors is ambiguous: write x[tuple(key)] for PyTorch's meaning, an entry for "
          "each dimension, or x[key, ...] for NumPy's, places in the first");
}

Key read_key(In x, nb::handle key) {
  if (!PyTuple_CheckExact(key.ptr()) && !PyLong_CheckExact(key.ptr()) && !PySlice_Check(key.ptr()))
    refuse_ambiguous(x, key);
  // Converting only once it is in place spares copying an entry that has just been written.
  struct Entry {
    PyObject* object;
    operator Index() const { return read_index(object); }
  };
  Key entries;
  const bool is_tuple = PyTuple_Check(key.ptr());
  for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_GET_SIZE(key.ptr()) : 1); ++i)
    entries.emplace_back(Entry{is_tuple ? PyTuple_GET_ITEM(key.ptr(), i) : key.ptr()});
  return entries;
}

Tensor get_item(In x, nb::handle key) {
  const Key entries = read_key(x, key);
  return without_python(
      [&] { return as_operation("index", x, nullptr, [&]() -> Tensor { return Indexed(x, entries); }); });
}

void set_item(In x, nb::handle key, nb::handle value) {
  const Key entries = read_key(x, key);
  Tensor converted;
  std::optional<Operand> source = read<Operand>(value, {});
  if (!source) source = converted = tensor_from(value, {x.dtype(), x.device()});
  const MayReleaseGil guard;
  as_operation("index_put_", x, source->tensor(), [&] {
    assign(x, entries, *source);
    return Tensor();
  });
}

// Python's own slots would look the methods up and have nanobind match their arguments, at half the cost of a view.
// They still serve subclasses, and whatever is wrong with a call.

PyMappingMethods usual_slots;

PyObject* get_item_slot(PyObject* self, PyObject* key) try {
  const Tensor* x = tensor_in(self);
  return x != nullptr ? to_python(get_item(*x, key)).release().ptr() : usual_slots.mp_subscript(self, key);
} catch (...) {
  return raise_current_exception();
}

int set_item_slot(PyObject* self, PyObject* key, PyObject* value) try {
  const Tensor* x = tensor_in(self);
  if (x == nullptr || value == nullptr || value == Py_None) return usual_slots.mp_ass_subscript(self, key, value);
  set_item(*x, key, value);
  return 0;
} catch (...) {
  raise_current_exception();
  return -1;
}

Py_ssize_t length_slot(PyObject* self) {
  const Tensor* x = tensor_in(self);
  return x != nullptr && !x->shape().empty() ? x->shape()[0] : usual_slots.mp_length(self);
}

Scalar get_element(In x, const Several& index) {
  if (x.is_floating_point()) return x.get<double>(index);
  if (x.dtype() == bool_) return x.get<bool>(index);
  return x.dtype() == uint64 ? Scalar(x.get<std::uint64_t>(index)) : Scalar(x.get<std::int64_t>(index));
}

}  // namespace

void bind_indexing(TensorClass& type, Operations& operations) {
  type.def("__getitem__", &get_item, nb::arg().none(),
           "A view, unless the key has lists, masks or tensors with dimensions.");
  type.def("__setitem__", &set_item, nb::arg().none(), nb::arg());
  PyTypeObject& python_type = *reinterpret_cast<PyTypeObject*>(type.ptr());
  usual_slots = std::exchange(*python_type.tp_as_mapping, {length_slot, get_item_slot, set_item_slot});
  python_type.tp_as_sequence->sq_length = length_slot;
  operations.method("get", "The element at `index`, which has one number for each dimension.", &get_element, "input"_a,
                    "index"_a);
  operations.method(
      "set", "Writes the element at `index`.",
      +[](In x, const Dims& index, Scalar value) {
        x.set({index.begin(), index.end()}, value);
      },
      "input"_a, "index"_a, "value"_a);
}

}  // namespace plait::python
