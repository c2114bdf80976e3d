// A tensor as Python's built-in functions see it.

#include "define.hpp"

namespace plait::python {
namespace {

nb::object item(In x) {
  return to_python(without_python([&] { return x.item(); }));
}

nb::object builtin(const char* name) { return nb::module_::import_("builtins").attr(name); }

/// Never a bool, which `nb::int_` would let through.
nb::int_ whole_item(In x) { return checked_result<nb::int_>(PyNumber_Long(item(x).ptr())); }

std::int64_t length(In x) {
  if (x.ndim() == 0) fail<TypeError>("a 0-d tensor has no length, and cannot be iterated; use item()");
  return x.size(0);
}

// Python's own slots would look the method up and have nanobind match its argument. They still serve subclasses.

PyNumberMethods usual_number_slots;

int truth_slot(PyObject* self) try {
  const Tensor* x = tensor_in(self);
  return x != nullptr ? without_python([&] { return x->item<bool>(); }) : usual_number_slots.nb_bool(self);
} catch (...) {
  raise_current_exception();
  return -1;
}

PyObject* float_slot(PyObject* self) try {
  const Tensor* x = tensor_in(self);
  if (x == nullptr) return usual_number_slots.nb_float(self);
  return PyFloat_FromDouble(without_python([&] { return x->item<double>(); }));
} catch (...) {
  return raise_current_exception();
}

}  // namespace

void bind_protocols(TensorClass& type, Operations& operations) {
  const nb::call_guard<MayReleaseGil> guard;
  operations.method(
      "item", "The only element, as a Python number.", +[](In x) { return x.item(); }, "input"_a);
  type.def(
      "__bool__", [](In x) { return x.item<bool>(); }, guard);
  type.def(
      "__float__", [](In x) { return x.item<double>(); }, guard);
  PyNumberMethods& slots = *reinterpret_cast<PyTypeObject*>(type.ptr())->tp_as_number;
  usual_number_slots = slots;
  slots.nb_bool = truth_slot;
  slots.nb_float = float_slot;
  type.def("__int__", &whole_item);
  type.def("__index__", [](In x) {
    if (x.is_floating_point() || x.numel() != 1)
      fail<TypeError>("only an integer tensor of one element can be an index, not {}", x.summary());
    return whole_item(x);
  });
  type.def("__len__", &length);
  type.def(
      "__iter__",
      [](In x) {
        const nb::object rows = nb::handle(&PyRange_Type)(length(x));
        return nb::handle(&PyMap_Type)(to_python(x).attr("__getitem__"), rows);
      },
      nb::sig("def __iter__(self, /) -> collections.abc.Iterator[Tensor]"));
  type.def(
      "__reversed__", [](In x) { return x.ndim() == 0 ? x : x.flip(0); }, guard);
  type.def(
      "__contains__", [](In x, const Operand& value) { return x.eq(value).any().item<bool>(); }, guard);
  type.def(
      "__repr__", [](In x) { return to_string(x); }, guard);
  type.def("__format__", [](In x, const nb::str& spec) {
    if (x.ndim() == 0 || (nb::len(spec) > 0 && x.numel() == 1)) return nb::str(builtin("format")(item(x), spec));
    if (nb::len(spec) > 0)
      fail<TypeError>("format: '{}' needs a tensor of one element, not of shape {}", spec.c_str(), x.shape());
    return nb::str(to_python(x));
  });
  // Python drops the inherited hash from a class that defines `==`.
  type.attr("__hash__") = builtin("object").attr("__hash__");
}

}  // namespace plait::python
