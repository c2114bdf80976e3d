// Python's indexing syntax, as a key for the library.

#include "core/fail.hpp"
#include "define.hpp"
#include "lists.hpp"
#include "numpy.hpp"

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

Index read_index(nb::handle entry) {
  PyObject* object = entry.ptr();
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
      (!is_numpy_scalar(entry) || dtype_of_numpy(entry) != bool_)) {
    // One beyond int64 is clipped to it, and is out of range either way.
    const Py_ssize_t place = PyNumber_AsSsize_t(object, nullptr);
    if (place == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return place;
  }
  if (!PyUnicode_Check(object) && (PySequence_Check(object) != 0 || PyBool_Check(object) || is_numpy_scalar(entry))) {
    const Tensor places = read_places(entry);
    if (!places.is_floating_point()) return places;
  }
  fail<IndexError>("index: {} is not an integer, a slice, ..., None, or a tensor, array or list of integers or bools",
                   nb::repr(entry).c_str());
}

std::vector<Index> read_key(nb::handle key) {
  if (!PyTuple_Check(key.ptr())) return {read_index(key)};
  std::vector<Index> entries;
  entries.reserve(nb::len(key));
  for (const nb::handle entry : nb::borrow<nb::tuple>(key)) entries.push_back(read_index(entry));
  return entries;
}

Tensor get_item(In x, nb::handle key) {
  const std::vector<Index> entries = read_key(key);
  return without_python([&]() -> Tensor { return x.index(entries); });
}

void set_item(In x, nb::handle key, nb::handle value) {
  const std::vector<Index> entries = read_key(key);
  Tensor converted;
  std::optional<Operand> source = read<Operand>(value, {});
  if (!source) source = converted = tensor_from(value, {x.dtype(), x.device()});
  without_python([&] { assign(x, entries, *source); });
}

Scalar get_element(In x, const Several& index) {
  if (x.is_floating_point()) return x.get<double>(index);
  if (x.dtype() == bool_) return x.get<bool>(index);
  return x.dtype() == uint64 ? Scalar(x.get<std::uint64_t>(index)) : Scalar(x.get<std::int64_t>(index));
}

}  // namespace

void bind_indexing(TensorClass& type, Operations& operations) {
  type.def("__getitem__", &get_item, nb::arg().none(),
           "NumPy's indexing: a view, unless the key has lists, tensors or masks.");
  type.def("__setitem__", &set_item, nb::arg().none(), nb::arg());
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
