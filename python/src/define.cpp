#include "define.hpp"

#include <structmember.h>

#include <algorithm>

#include "core/dtypes.hpp"
#include "formats.hpp"
#include "observing.hpp"

namespace plait::python {
namespace {

/// What is done around a call of one of nanobind's functions.
struct Habits {
  std::string name;
  nb::object module_name;
  nb::object qualified_name;
  nb::object overloads;
  std::vector<std::string> keywords;
  /// The positional arguments from here on are one `Several`; negative if there is none.
  int several_from = -1;
  bool takes_out = false;
  /// The latest place of `dtype` among an overload's parameters; 0 if some overload has none.
  std::optional<std::size_t> dtype_place = {};
  std::vector<std::string_view> format_keywords = {};

  [[nodiscard]] bool has(std::string_view keyword) const { return std::ranges::count(keywords, keyword) > 0; }

  /// The parameter that `keyword` stands for.
  [[nodiscard]] std::string_view meaning(std::string_view keyword) const {
    if (keyword == "axis" && (has("dim") || has("dims"))) return has("dim") ? "dim" : "dims";
    return keyword == "keepdims" && has("keepdim") ? "keepdim" : keyword;
  }
};

struct Operation {
  PyObject base;
  vectorcallfunc call;
  /// Never freed, like the module that defines it.
  Habits* habits;
};

Habits& habits_of(PyObject* self) { return *reinterpret_cast<Operation*>(self)->habits; }

void store_result(const Habits& habits, nb::handle result, nb::handle out) {
  const char* name = habits.name.c_str();
  const bool are_pairs = is_extremes(result) && PyTuple_Check(out.ptr());
  const Tensor* source = are_pairs ? nullptr : tensor_in(result);
  const Tensor* target = tensor_in(out);
  if (source == nullptr || target == nullptr) {
    if (source != nullptr || !nb::isinstance<nb::tuple>(out) || nb::len(out) != nb::len(result))
      fail<TypeError>("{}: out must be {}", name,
                      source != nullptr ? "a tensor" : "a tuple with a tensor for each result");
    for (std::size_t i = 0; i < nb::len(out); ++i) store_result(habits, nb::object(result[i]), nb::object(out[i]));
    return;
  }
  const MayReleaseGil guard;
  // A factory that was asked for a leaf makes `out` one.
  const bool makes_leaf = source->requires_grad() && habits.has("requires_grad");
  if (is_grad_enabled() && ((source->requires_grad() && !makes_leaf) || target->requires_grad()))
    fail<AutogradError>("{}: out does not record gradients; leave it out, or use no_grad()", name);
  if (category(source->dtype()) > category(target->dtype()))
    fail<TypeError>("{}: the result is {}, which cannot be stored in an out of {}", name, source->dtype(),
                    target->dtype());
  if (source->shape() != target->shape()) {
    if (target->storage().size() > 0)
      fail<ShapeError>("{}: the result has shape {} and out {}", name, source->shape(), target->shape());
    target->set_data(target->new_empty(source->shape()));
  }
  target->copy_(makes_leaf ? source->detach() : *source);
  if (makes_leaf) target->requires_grad_();
}

PyObject* call_with_habits(const Habits& habits, PyObject* const* given, std::size_t count, PyObject* given_names) {
  const bool has_several = habits.several_from >= 0 && count > habits.several_from + 1;
  detail::InlineVector<PyObject*, 12> arguments;
  for (std::size_t i = 0; i < (has_several ? habits.several_from : count); ++i) arguments.push_back(given[i]);
  nb::object several;
  if (has_several) {
    several = nb::steal(PyTuple_New(count - habits.several_from));
    if (!several.is_valid()) return nullptr;
    for (std::size_t i = habits.several_from; i < count; ++i)
      PyTuple_SET_ITEM(several.ptr(), i - habits.several_from, Py_NewRef(given[i]));
    arguments.push_back(several.ptr());
  }
  const std::size_t positional = arguments.size();
  if (given_names == nullptr) return PyObject_Vectorcall(habits.overloads.ptr(), arguments.data(), positional, nullptr);

  nb::handle out;
  std::optional<MemoryFormat> format;
  detail::InlineVector<std::string_view, 8> keywords;
  bool is_as_given = true;
  for (const nb::handle name : nb::borrow<nb::tuple>(given_names)) {
    PyObject* value = given[count++];
    const auto keyword = nb::cast<std::string_view>(name);
    const std::string_view meant = habits.meaning(keyword);
    const std::size_t passed_on = keywords.size();
    if (keyword == "out" && habits.takes_out) {
      out = value;
    } else if (!habits.has(meant) && std::ranges::count(habits.format_keywords, keyword) > 0) {
      if (const auto asked = read_format_keyword(habits.name, keyword, value)) format = asked;
    } else if (!habits.has(meant)) {
      fail<TypeError>("{}() got an unexpected keyword argument '{}'", habits.name, keyword);
    } else if (std::ranges::count(keywords, meant) > 0) {
      fail<TypeError>("{}() got multiple values for argument '{}'", habits.name, meant);
    } else {
      keywords.push_back(meant);
      arguments.push_back(value);
    }
    is_as_given &= keywords.size() > passed_on && meant == keyword;
  }
  // Computing in another dtype and then converting could round or overflow where `out` would not.
  if (const Tensor* target = out ? tensor_in(out) : nullptr; target != nullptr && habits.dtype_place > 0U &&
                                                             positional <= habits.dtype_place &&
                                                             std::ranges::count(keywords, "dtype") == 0) {
    keywords.push_back("dtype");
    arguments.push_back(to_python(target->dtype()).ptr());  // dtypes are never freed
  }
  const nb::object names = is_as_given ? nb::borrow(given_names) : [&] {
    nb::list list;
    for (const std::string_view keyword : keywords) list.append(keyword);
    return nb::tuple(list);
  }();
  std::optional<NoAutocast> no_autocast;
  if (out && !out.is_none()) no_autocast.emplace();
  nb::object result = nb::steal(PyObject_Vectorcall(habits.overloads.ptr(), arguments.data(), positional,
                                                    keywords.empty() ? nullptr : names.ptr()));
  if (result.is_valid() && format) {
    if (out && !out.is_none()) fail<TypeError>("{}: out has a memory format of its own; leave one out", habits.name);
    result = in_memory_format(habits.name, std::move(result), positional > 0 ? given[0] : nullptr, *format);
  }
  if (!result.is_valid() || !out || out.is_none()) return result.release().ptr();
  store_result(habits, result, out);
  if (PyTuple_Check(out.ptr()) && nb::hasattr(result, "_make")) return result.attr("_make")(out).release().ptr();
  return Py_NewRef(out.ptr());
}

PyObject* call_unobserved(PyObject* self, PyObject* const* arguments, std::size_t count_and_flag, PyObject* names) {
  const Habits& habits = habits_of(self);
  if (names == nullptr && habits.several_from < 0)
    return PyObject_Vectorcall(habits.overloads.ptr(), arguments, count_and_flag, nullptr);
  try {
    return call_with_habits(habits, arguments, PyVectorcall_NARGS(count_and_flag), names);
  } catch (...) {
    return raise_current_exception();
  }
}

PyObject* call(PyObject* self, PyObject* const* arguments, std::size_t count_and_flag, PyObject* names) {
  if (is_observed()) [[unlikely]]
    return observe_call(habits_of(self).name, call_unobserved, self, arguments, count_and_flag, names);
  return call_unobserved(self, arguments, count_and_flag, names);
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject*) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

template <nb::object Habits::*member>
PyObject* get_member(PyObject* self, void*) {
  return Py_NewRef((habits_of(self).*member).ptr());
}

PyObject* get_from_overloads(PyObject* self, void* name) {
  return PyObject_GetAttrString(habits_of(self).overloads.ptr(), static_cast<const char*>(name));
}

PyObject* get_takes_out(PyObject* self, void*) { return PyBool_FromLong(habits_of(self).takes_out); }

PyObject* get_format_keywords(PyObject* self, void*) try {
  nb::list names;
  for (const std::string_view name : habits_of(self).format_keywords) names.append(name);
  return names.release().ptr();
} catch (...) {
  return raise_current_exception();
}

PyObject* get_signature(PyObject* self, void*) {
  const nb::object module = nb::steal(PyImport_ImportModule("plait._signatures"));
  return module.is_valid() ? PyObject_CallMethod(module.ptr(), "signature_of", "O", self) : nullptr;
}

PyObject* describe(PyObject* self) {
  const Habits& habits = habits_of(self);
  return PyUnicode_FromFormat("<operation %U.%U>", habits.module_name.ptr(), habits.qualified_name.ptr());
}

PyObject* pickle_by_name(PyObject* self, PyObject*) { return get_member<&Habits::qualified_name>(self, nullptr); }

PyTypeObject* make_operation_class(bool is_method) {
  static char doc[] = "__doc__", name[] = "__name__", signature[] = "__nb_signature__";
  static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Operation, call), READONLY, nullptr},
                                  {}};
  static PyMethodDef methods[] = {{"__reduce__", pickle_by_name, METH_NOARGS, nullptr}, {}};
  static PyGetSetDef properties[] = {{doc, get_from_overloads, nullptr, nullptr, doc},
                                     {name, get_from_overloads, nullptr, nullptr, name},
                                     {signature, get_from_overloads, nullptr, nullptr, signature},
                                     {"__qualname__", get_member<&Habits::qualified_name>, nullptr, nullptr, nullptr},
                                     {"__module__", get_member<&Habits::module_name>, nullptr, nullptr, nullptr},
                                     {"__signature__", get_signature, nullptr, nullptr, nullptr},
                                     {"_takes_out", get_takes_out, nullptr, nullptr, nullptr},
                                     {"_format_keywords", get_format_keywords, nullptr, nullptr, nullptr},
                                     {}};
  // Like a built-in function, one that is not a method does not bind when a class keeps it as an attribute.
  PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_repr, reinterpret_cast<void*>(describe)},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {Py_tp_getset, properties},
      is_method ? PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)} : PyType_Slot{},
      {}};
  unsigned flags =
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  if (is_method) flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
  PyType_Spec spec{is_method ? "plait.method" : "plait.function", sizeof(Operation), 0, flags, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

/// Of the operation `name` of `owner`, which is made if there is none.
Habits& habits_for(nb::handle owner, bool is_method, const char* name, const nb::object& overloads) {
  static PyTypeObject* const classes[] = {make_operation_class(false), make_operation_class(true)};
  if (const nb::object known = nb::getattr(owner, name, nb::none()); Py_IS_TYPE(known.ptr(), classes[is_method])) {
    if (habits_of(known.ptr()).overloads.attr("__module__").not_equal(overloads.attr("__module__")))
      throw std::logic_error(std::string(name) + " has overloads in two places");
    habits_of(known.ptr()).overloads = overloads;
    return habits_of(known.ptr());
  }
  auto* operation = PyObject_New(Operation, classes[is_method]);
  if (operation == nullptr) throw nb::python_error();
  operation->call = call;
  operation->habits = new Habits{name,
                                 owner.attr(is_method ? "__module__" : "__name__"),
                                 nb::str("{}{}").format(is_method ? "Tensor." : "", name),
                                 overloads,
                                 {}};
  owner.attr(name) = nb::steal(&operation->base);
  return *operation->habits;
}

}  // namespace

PyObject* raise_current_exception() {
  // Throwing it again inside one of nanobind's functions gets it translated as any other error is.
  return PyObject_CallNoArgs(
      nb::cpp_function([error = std::current_exception()] { std::rethrow_exception(error); }).ptr());
}

Operations::Operations(nb::module_ module, nb::handle tensor_class, bool takes_out)
    : module_(std::move(module)), tensor_class_(tensor_class), takes_out_(takes_out) {
  for (int place = 0; place < 3; ++place)
    overloads_[place] = nb::steal(PyModule_New(std::array{"functions", "methods", "both"}[place]));
}

Operations Operations::submodule(const char* name, const char* public_name) {
  const std::string private_name = std::string("plait._core.") + name;
  const auto module = nb::borrow<nb::module_>(PyImport_AddModule(private_name.c_str()));
  module.attr("__name__") = public_name;
  return {module, tensor_class_, false};
}

void Operations::publish(Place place, const char* name, std::initializer_list<const char*> keywords, int several_from,
                         bool returns_tensors) {
  const nb::object overloads = overloads_[static_cast<int>(place)].attr(name);
  for (const bool is_method : {false, true}) {
    if (place == (is_method ? Place::function : Place::method)) continue;
    Habits& habits = habits_for(is_method ? tensor_class_ : module_, is_method, name, overloads);
    std::size_t parameter = 0, dtype_place = 0;
    for (const char* keyword : keywords) {
      if (keyword == nullptr) continue;
      if (!habits.has(keyword)) habits.keywords.emplace_back(keyword);
      if (keyword == std::string_view("dtype")) dtype_place = parameter;
      ++parameter;
    }
    habits.dtype_place =
        dtype_place == 0 || habits.dtype_place == 0U ? 0 : std::max(dtype_place, habits.dtype_place.value_or(0));
    habits.format_keywords = format_keywords(name, habits.has("dtype") && habits.has("device"));
    habits.several_from = std::max(habits.several_from, several_from);
    habits.takes_out |= takes_out_ && returns_tensors && !is_method;
  }
}

}  // namespace plait::python
