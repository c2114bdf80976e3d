#include "numpy.hpp"

#include "conversions.hpp"
#include "core/dtypes.hpp"
#include "define.hpp"
#include "primitives/support/handles.hpp"

namespace plait::python {
namespace {

/// `cached` is filled in once the program has imported NumPy, before which nothing can be of one of its classes.
bool is_numpy(nb::handle object, const char* class_name, nb::handle& cached) {
  if (!cached) {
    const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
    if (!numpy || !nb::hasattr(numpy, class_name)) return false;
    cached = nb::getattr(numpy, class_name).release();
  }
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(cached.ptr()));
}

/// Holds an object's memory through Python's buffer protocol.
class Memory {
 public:
  explicit Memory(nb::handle object) : view_(new Py_buffer{}) {
    if (PyObject_GetBuffer(object.ptr(), view_.get(), PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  const Py_buffer* operator->() const { return view_.get(); }

 private:
  struct Release {
    void operator()(Py_buffer* view) const {
      or_wait_for_exit([&] { PyBuffer_Release(view); });
      delete view;
    }
  };
  std::unique_ptr<Py_buffer, Release> view_;
};

nb::object to_numpy(In x, bool force) {
  if (!force && x.requires_grad() && is_grad_enabled())
    fail<AutogradError>("numpy: the tensor requires a gradient; call detach() first");
  if (!force) check_no_tangent("numpy", x);
  if (!force && !x.device().is_cpu() && !x.is_meta())
    fail<DeviceError>("numpy: the tensor is on {}; call cpu() first", x.device());
  if (traits(x.dtype()).numpy.empty()) fail<TypeError>("numpy: NumPy has no {}; call float() first", x.dtype());
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::object array = numpy.attr("asarray")(lend(without_python([&] { return x.detach().cpu(); })));
  if (x.dtype() != int64 && x.dtype() != uint64) return array;
  // The buffer says `long long`, whose elements are not instances of numpy.int64.
  return array.attr("view")(numpy.attr(x.dtype() == int64 ? "int64" : "uint64"));
}

nb::object as_array(In x, nb::handle dtype, Maybe<bool> copy) {
  const nb::object shared = to_numpy(x, false);
  const nb::dict options;
  options["copy"] = false;
  nb::object array = dtype.is_none() ? shared : call_python(shared.attr("astype"), nb::make_tuple(dtype), options);
  if (copy == false && !array.is(shared))
    fail<ValueError>("__array__: a tensor of {} cannot change dtype without a copy", x.dtype());
  return copy == true && array.is(shared) ? call_python(array.attr("copy"), nb::tuple()) : array;
}

/// `value` with an array for each tensor, through lists and tuples.
nb::object with_arrays(nb::handle value, std::int64_t depth = 0) {
  if (const Tensor* x = tensor_in(value)) return to_numpy(*x, false);
  const bool is_tuple = PyTuple_CheckExact(value.ptr());
  if (!is_tuple && !PyList_CheckExact(value.ptr())) return nb::borrow(value);
  if (depth > max_rank) fail<DimensionError>("numpy: a list is nested more than {} deep, or contains itself", max_rank);
  nb::list converted;
  for (const nb::handle item : nb::tuple(value)) converted.append(with_arrays(item, depth + 1));
  if (is_tuple) return nb::tuple(converted);
  return converted;
}

nb::dict keywords_with_arrays(const nb::dict& options) {
  nb::dict converted;
  for (const auto [name, value] : options) converted[name] = with_arrays(value);
  return converted;
}

/// Left alone, `np.sum` or `np.nonzero` would call the tensor's method of that name, which is PyTorch's.
nb::object apply_function(nb::handle, nb::handle function, nb::handle, const nb::tuple& inputs,
                          const nb::dict& options) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  // These need no elements, so they also serve a tensor that has a gradient or is on a GPU.
  const bool reads_shape =
      function.is(numpy.attr("shape")) || function.is(numpy.attr("ndim")) || function.is(numpy.attr("size"));
  // An array's own method runs the function without dispatching again, which a tensor in a deque would make endless.
  return call_python(numpy.attr("empty")(0).attr("__array_function__"),
                     nb::make_tuple(function, nb::tuple(), reads_shape ? nb::object(inputs) : with_arrays(inputs),
                                    reads_shape ? options : keywords_with_arrays(options)));
}

/// NumPy wraps a scalar in a 0-d array before it compares it, and only then.
nb::object unboxed(std::string_view ufunc, nb::handle value) {
  const bool compares = ufunc.ends_with("equal") || ufunc == "less" || ufunc == "greater";
  const bool is_boxed = compares && is_numpy_array(value) && nb::cast<int>(value.attr("ndim")) == 0;
  return is_boxed ? nb::object(value[nb::tuple()]) : nb::borrow(value);
}

/// NumPy's operators call its functions, so this makes `array + tensor` a tensor. Any other use sees tensors as arrays.
nb::object apply_ufunc(nb::handle self, nb::handle ufunc, const nb::str& method, const nb::args& inputs,
                       const nb::kwargs& options) {
  static constexpr std::pair<std::string_view, const char*> kReflected[] = {{"add", "__radd__"},
                                                                            {"subtract", "__rsub__"},
                                                                            {"multiply", "__rmul__"},
                                                                            {"divide", "__rtruediv__"},
                                                                            {"floor_divide", "__rfloordiv__"},
                                                                            {"remainder", "__rmod__"},
                                                                            {"power", "__rpow__"},
                                                                            {"matmul", "__rmatmul__"},
                                                                            {"bitwise_and", "__rand__"},
                                                                            {"bitwise_or", "__ror__"},
                                                                            {"bitwise_xor", "__rxor__"},
                                                                            {"left_shift", "__rlshift__"},
                                                                            {"right_shift", "__rrshift__"},
                                                                            {"equal", "__eq__"},
                                                                            {"not_equal", "__ne__"},
                                                                            {"less", "__gt__"},
                                                                            {"less_equal", "__ge__"},
                                                                            {"greater", "__lt__"},
                                                                            {"greater_equal", "__le__"}};
  if (method.equal(nb::str("__call__")) && inputs.size() == 2 && self.is(inputs[1]) &&
      tensor_in(inputs[0]) == nullptr && options.size() == 0)
    for (const auto& [name, reflected] : kReflected)
      if (name == nb::cast<std::string>(ufunc.attr("__name__"))) return self.attr(reflected)(unboxed(name, inputs[0]));

  return call_python(ufunc.attr(method), nb::tuple(with_arrays(inputs)), keywords_with_arrays(options));
}

void check_array(nb::handle given) {
  if (!is_numpy_array(given))
    fail<TypeError>("from_numpy: expected a NumPy array, not {}", nb::inst_name(given).c_str());
  if (nb::hasattr(given, "mask") && nb::hasattr(given, "filled"))
    fail<TypeError>("from_numpy: a tensor cannot hold a masked array's mask; call filled() first");
}

nb::object converted(nb::handle array) {
  if (dtype_of_numpy(array) == bool_) return call_python(array.attr("view")("u1").attr("astype"), nb::make_tuple("?"));
  return call_python(array.attr("astype"), nb::make_tuple(array.attr("dtype").attr("newbyteorder")("=")));
}

Tensor tensor_on(nb::handle array) {
  const DType dtype = dtype_of_numpy(array);
  const auto size = static_cast<std::int64_t>(element_size(dtype));
  const auto memory = share_with_library(Memory(array));
  const Memory& view = *memory;
  const Shape shape(view->shape, view->shape + view->ndim);
  if (view->len == 0) return empty(shape, {dtype, Device()});
  Shape strides;
  for (int d = 0; d < view->ndim; ++d) strides.push_back(view->strides[d] / size);
  return from_blob(view->buf, shape, dtype, {strides, [memory](void*) {}, view->readonly != 0});
}

}  // namespace

bool is_numpy_array(nb::handle object) {
  static nb::handle type;
  return is_numpy(object, "ndarray", type);
}

bool is_numpy_scalar(nb::handle object) {
  static nb::handle type;
  return is_numpy(object, "generic", type);
}

DType dtype_of_numpy(nb::handle object) {
  const nb::object dtype = object.attr("dtype");
  const char kind = nb::cast<char>(dtype.attr("kind"));
  const auto size = nb::cast<std::size_t>(dtype.attr("itemsize"));
  for (const DTypeTraits& row : kDTypes)
    if (row.numpy.starts_with(kind) && size == element_size(row.dtype)) return row.dtype;
  // The ml_dtypes package gives NumPy the others, under the same names.
  const auto name = nb::cast<std::string>(dtype.attr("name"));
  for (const DTypeTraits& row : kDTypes)
    if (name == row.name) return row.dtype;
  fail<TypeError>("plait has no dtype for NumPy's {}", name);
}

bool can_share(nb::handle array) {
  // NumPy takes any byte but 0 as true, and image libraries give it 255.
  if (dtype_of_numpy(array) == bool_) {
    const nb::object bytes = nb::module_::import_("numpy").attr("asarray")(array).attr("view")("u1");
    return nb::cast<std::size_t>(bytes.attr("size")) == 0 ||
           nb::cast<int>(call_python(bytes.attr("max"), nb::tuple())) <= 1;
  }
  return nb::cast<bool>(array.attr("dtype").attr("isnative")) && nb::cast<bool>(array.attr("flags").attr("aligned"));
}

Tensor from_numpy(nb::handle array) {
  check_array(array);
  return can_share(array) ? tensor_on(array) : tensor_on(converted(array));
}

Tensor from_buffer(nb::handle object, DType dtype, Dim count, Dim offset, bool requires_grad) {
  const auto memory = share_with_library(Memory(object));
  const Py_buffer& view = *memory->operator->();
  if (PyBuffer_IsContiguous(&view, 'C') == 0) fail<ValueError>("frombuffer: the buffer is not contiguous");
  const std::int64_t size = element_size(dtype), left = view.len - std::max<std::int64_t>(offset, 0);
  if (offset < 0 || left < 0 || (count < 0 ? left % size != 0 : count > left / size))
    fail<ValueError>("frombuffer: {} bytes do not hold {} elements of {} from offset {}", view.len,
                     count < 0 ? "whole" : std::to_string(count), dtype, std::int64_t{offset});
  const std::int64_t length = count < 0 ? left : count * size;
  if (length == 0) return empty({0}, {dtype, Device(), requires_grad});
  const Tensor bytes =
      from_blob(static_cast<char*>(view.buf) + offset, {length}, uint8, {{}, [memory](void*) {}, view.readonly != 0});
  return bytes.view(dtype).requires_grad_(requires_grad);
}

Tensor share_numpy(nb::handle array) {
  check_array(array);
  if (can_share(array)) return tensor_on(array);
  const nb::object copy = converted(array);
  copy.attr("flags").attr("writeable") = false;
  return tensor_on(copy);
}

Tensor copy_of_numpy(nb::handle source) {
  if (is_numpy_scalar(source)) return copy_of_numpy(source.attr("__array__")());
  if (!is_numpy_array(source)) return {};
  const Tensor borrowed = from_numpy(source);
  return without_python([&] { return borrowed.clone(); });
}

void bind_numpy(TensorClass& type, Operations& operations) {
  operations.module().def("from_numpy", &share_numpy, "ndarray"_a,
                          "A tensor on the array's memory, read-only if that is. A byte-swapped or unaligned array "
                          "gives a read-only copy, as do bools other than 0 and 1.");
  type.def("numpy", &to_numpy, nb::kw_only(), "force"_a = false,
           nb::sig("def numpy(self, *, force: bool = False) -> typing.Any"),
           "An array on this tensor's memory. `force` first detaches it and moves it to the CPU.");
  type.def("__array__", &as_array, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: object = None, copy: bool | None = None) -> typing.Any"));
  type.def("__array_ufunc__", &apply_ufunc);
  type.def("__array_function__", &apply_function);
}

}  // namespace plait::python
