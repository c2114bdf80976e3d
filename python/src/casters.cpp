#include "casters.hpp"

#include "autograd/record.hpp"
#include "numpy.hpp"

namespace plait::python {
namespace {

nb::handle pair_class;

bool is_list_or_tuple(nb::handle source) { return PyList_Check(source.ptr()) || PyTuple_Check(source.ptr()); }

Scalar read_python_integer(nb::handle source) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(source.ptr(), &overflow);
  if (overflow == 0) return value;
  if (std::uint64_t large = 0; nb::try_cast(source, large)) return large;
  fail<ValueError>("an integer of {} bits fits no dtype; write it as a float",
                   nb::cast<int>(source.attr("bit_length")()));
}

std::optional<Scalar> read_number(nb::handle source) {
  PyObject* object = source.ptr();
  if (PyFloat_CheckExact(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return read_python_integer(source);
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (!is_numpy_scalar(source)) return {};
  // Some dates and durations give a bare count of their unit.
  if (const char kind = nb::cast<char>(source.attr("dtype").attr("kind")); kind == 'm' || kind == 'M') return {};
  // A scalar of a type that Python lacks, such as longdouble, gives itself.
  const nb::object item = source.attr("item")();
  return is_numpy_scalar(item) ? std::nullopt : read_number(item);
}

std::optional<std::int64_t> read_integer(nb::handle source, Reading reading) {
  const std::optional<Scalar> number = read<Scalar>(source, reading);
  if (!number && reading.is_lenient && PyIndex_Check(source.ptr()) && tensor_in(source) == nullptr &&
      !is_numpy_array(source) && !is_numpy_scalar(source))
    return read_integer(source.attr("__index__")(), {});
  if (!number || number->dtype() != int64) return {};
  return number->to<std::int64_t>();
}

template <class Integers>
bool append_integer(Integers& integers, nb::handle source, Reading reading) {
  // Nearly every size is a plain int, and going through Scalar for it would be much of the cost of a view.
  if (PyLong_CheckExact(source.ptr())) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(source.ptr(), &overflow);
    if (overflow == 0) return integers.push_back(value), true;
  }
  const std::optional<std::int64_t> integer = read_integer(source, reading);
  if (integer) integers.push_back(*integer);
  return integer.has_value();
}

template <class Integers>
bool append_integers(Integers& integers, nb::handle source, Reading reading, bool may_be_one) {
  if (PyTuple_Check(source.ptr()) && !is_extremes(source)) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(source.ptr()); ++i)
      if (!append_integer(integers, PyTuple_GET_ITEM(source.ptr(), i), reading)) return false;
    return true;
  }
  if (PyList_Check(source.ptr()) || PyRange_Check(source.ptr()))
    return append_integers(integers, nb::tuple(source), reading, false);
  if (!PyLong_CheckExact(source.ptr()) && is_numpy_array(source)) {
    const int rank = nb::cast<int>(source.attr("ndim"));
    if (rank == 1) return append_integers(integers, source.attr("tolist")(), reading, false);
    return rank == 0 && may_be_one && append_integer(integers, source.attr("item")(), reading);
  }
  return may_be_one && append_integer(integers, source, reading);
}

template <class Integers>
std::optional<Integers> read_integers(nb::handle source, Reading reading, bool may_be_one) {
  std::optional<Integers> integers(std::in_place);
  if (!append_integers(*integers, source, reading, may_be_one)) integers.reset();
  return integers;
}

template <class List>
std::optional<List> read_tensors(nb::handle source, Reading reading, bool may_be_none) {
  if (!is_list_or_tuple(source)) return {};
  List tensors;
  for (const nb::handle item : nb::tuple(source)) {
    std::optional<Tensor> x = may_be_none && item.is_none() ? Tensor() : read<Tensor>(item, reading);
    if (!x) return {};
    tensors.push_back(std::move(*x));
  }
  return tensors;
}

template <class Range>
nb::object tuple_of(const Range& values) {
  nb::object tuple = checked_result(PyTuple_New(values.size()));
  for (std::size_t i = 0; i < values.size(); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, nb::cast(values[i]).release().ptr());
  return tuple;
}

}  // namespace

template <>
std::optional<Tensor> read(nb::handle source, Reading reading) {
  if (const Tensor* x = tensor_in(source)) return *x;
  if (Tensor x = reading.is_lenient ? copy_of_numpy(source) : Tensor(); x.defined()) return x;
  return {};
}

template <>
std::optional<Operand> read(nb::handle source, Reading reading) {
  if (const Tensor* x = tensor_in(source)) return *x;
  if (const std::optional<Scalar> number = read_number(source)) return *number;
  if (!reading.is_lenient || !is_numpy_array(source)) return {};
  const nb::handle converted = to_python(copy_of_numpy(source)).release();
  reading.temporaries->append(converted.ptr());
  return *tensor_in(converted);
}

// A one-element tensor stands for its number, unless that would silently cut it from its derivatives.
template <>
std::optional<Scalar> read(nb::handle source, Reading reading) {
  if (const std::optional<Scalar> number = read_number(source)) return number;
  const std::optional<Tensor> x = reading.is_lenient ? read<Tensor>(source, reading) : std::nullopt;
  if (!x || x->numel() != 1 || autograd::is_recorded(*x)) return {};
  return x->item();
}

template <>
std::optional<Number> read(nb::handle source, Reading reading) {
  const std::optional<Scalar> number = read<Scalar>(source, reading);
  if (!number) return {};
  return number->to<double>();
}

template <>
std::optional<Dim> read(nb::handle source, Reading reading) {
  return read_integer(source, reading);
}

template <>
std::optional<Dims> read(nb::handle source, Reading reading) {
  return source.is_none() ? Dims() : read_integers<Dims>(source, reading, true);
}

template <>
std::optional<Shape> read(nb::handle source, Reading reading) {
  return read_integers<Shape>(source, reading, false);
}

template <>
std::optional<Several> read(nb::handle source, Reading reading) {
  return read_integers<Several>(source, reading, true);
}

template <>
std::optional<DType> read(nb::handle source, Reading) {
  if (nb::isinstance<DTypeObject>(source)) return nb::cast<const DTypeObject&>(source).dtype;
  const auto* type = reinterpret_cast<PyTypeObject*>(source.ptr());
  if (type == &PyFloat_Type) return float64;
  if (type == &PyLong_Type) return int64;
  if (type == &PyBool_Type) return bool_;
  return {};
}

template <>
std::optional<Device> read(nb::handle source, Reading) {
  if (std::string_view name; nb::try_cast(source, name)) return Device(name);
  if (nb::isinstance<DeviceObject>(source)) return nb::cast<const DeviceObject&>(source).device;
  if (int index = 0; PyLong_CheckExact(source.ptr()) && nb::try_cast(source, index))
    return Device(DeviceType::cuda, index);
  return {};
}

template <>
std::optional<std::vector<Tensor>> read(nb::handle source, Reading reading) {
  return read_tensors<std::vector<Tensor>>(source, reading, false);
}

template <>
std::optional<Tensors> read(nb::handle source, Reading reading) {
  if (const Tensor* x = tensor_in(source)) return Tensors{{*x}};
  // Only the last attempt at a call may use up a generator, such as a model's parameters.
  if (reading.is_lenient && !is_numpy_array(source) && nb::isinstance<nb::iterable>(source))
    return read_tensors<Tensors>(nb::tuple(source), reading, true);
  return read_tensors<Tensors>(source, reading, true);
}

nb::object to_python(Scalar number) {
  switch (number.dtype()) {
    case bool_: return nb::bool_(number.to<bool>());
    case int64: return nb::int_(number.to<std::int64_t>());
    case uint64: return nb::int_(number.to<std::uint64_t>());
    default: return nb::float_(number.to<double>());
  }
}

nb::object to_python(const Shape& shape) { return tuple_of(shape); }
nb::object to_python(const std::vector<Tensor>& tensors) { return tuple_of(tensors); }

// Calling the class would run a constructor that is written in Python.
nb::object named_pair(nb::handle type, const ValuesAndIndices& pair) {
  const nb::tuple arguments = nb::make_tuple(nb::make_tuple(pair.values, pair.indices));
  return checked_result(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr));
}

nb::object to_python(const ValuesAndIndices& pair) { return named_pair(pair_class, pair); }
nb::object to_python(const Extremes& pair) { return named_pair(extremes_class, pair); }

void bind_result_types(nb::module_& module) {
  const nb::module_ pairs = nb::module_::import_("plait._pairs");
  module.attr("ValuesAndIndices") = pair_class = nb::getattr(pairs, "ValuesAndIndices").release();
  module.attr("Extremes") = extremes_class = nb::getattr(pairs, "Extremes").release();
}

}  // namespace plait::python
