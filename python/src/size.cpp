// Written on Python's type slots, because `x.shape[0]` and `x.shape[:-1] + (n,)` are on many a model's hot path.

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

PyTypeObject* size_class = nullptr;

/// Takes over `result`, which may be an error, and makes it a Size if it is a tuple of integers.
PyObject* as_size(PyObject* result) {
  if (result == nullptr || !PyTuple_CheckExact(result)) return result;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(result); ++i)
    if (!PyLong_Check(PyTuple_GET_ITEM(result, i))) return result;
  const nb::object arguments = nb::steal(PyTuple_Pack(1, nb::steal(result).ptr()));
  return arguments.is_valid() ? PyTuple_Type.tp_new(size_class, arguments.ptr(), nullptr) : nullptr;
}

PyObject* construct(PyTypeObject*, PyObject* arguments, PyObject* keywords) try {
  const nb::tuple given(call_python(nb::handle(&PyTuple_Type), nb::borrow<nb::tuple>(arguments), keywords));
  nb::list sizes;
  for (const nb::handle item : given) {
    const nb::object size = nb::steal(PyNumber_Index(item.ptr()));
    if (!size.is_valid()) return nullptr;
    sizes.append(size);
  }
  return as_size(PyList_AsTuple(sizes.ptr()));
} catch (...) {
  return raise_current_exception();
}

PyObject* subscript(PyObject* self, PyObject* key) {
  return as_size(PyTuple_Type.tp_as_mapping->mp_subscript(self, key));
}

PyObject* repeat(PyObject* self, Py_ssize_t count) {
  return as_size(PyTuple_Type.tp_as_sequence->sq_repeat(self, count));
}

PyObject* join(PyObject* a, PyObject* b) {
  if (!PyTuple_Check(a) || !PyTuple_Check(b)) Py_RETURN_NOTIMPLEMENTED;
  nb::object joined = nb::steal(as_size(PyTuple_Type.tp_as_sequence->sq_concat(a, b)));
  if (!joined.is_valid() || is_size(joined)) return joined.release().ptr();
  // NumPy's integers and tensors of one integer are sizes too. With anything else it stays a tuple.
  PyObject* size = PyObject_CallOneArg(reinterpret_cast<PyObject*>(size_class), joined.ptr());
  if (size != nullptr || PyErr_ExceptionMatches(PyExc_TypeError) == 0) return size;
  PyErr_Clear();
  return joined.release().ptr();
}

}  // namespace

nb::object to_size(const Shape& shape) { return checked_result(as_size(to_python(shape).release().ptr())); }

bool is_size(nb::handle object) { return Py_IS_TYPE(object.ptr(), size_class); }

void bind_size(nb::module_& module) {
  static char doc[] = "A shape: a tuple of integers, which `Tensor(size)` reads as sizes and not as elements.";
  PyType_Slot slots[] = {{Py_tp_doc, doc},
                         {Py_tp_new, reinterpret_cast<void*>(construct)},
                         {Py_mp_subscript, reinterpret_cast<void*>(subscript)},
                         {Py_sq_repeat, reinterpret_cast<void*>(repeat)},
                         {Py_nb_add, reinterpret_cast<void*>(join)},
                         {}};
  PyType_Spec spec{"plait.Size", 0, 0, Py_TPFLAGS_DEFAULT, slots};
  const nb::handle type = PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(&PyTuple_Type));
  if (!type) throw nb::python_error();
  size_class = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Size") = type;
  nb::cpp_function_def([](nb::handle self) { return nb::module_::import_("math").attr("prod")(self); }, nb::scope(type),
                       nb::name("numel"), nb::is_method(), nb::sig("def numel(self) -> int"),
                       "The product of the sizes.");
}

}  // namespace plait::python
