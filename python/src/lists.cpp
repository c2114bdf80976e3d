// Tensors to and from Python's nested lists.

#include <algorithm>
#include <numeric>

#include "conversions.hpp"
#include "core/dtypes.hpp"
#include "define.hpp"
#include "numpy.hpp"
#include "primitives/support/arguments.hpp"

namespace plait::python {
namespace {

bool is_sequence(nb::handle data) {
  PyObject* object = data.ptr();
  return PySequence_Check(object) != 0 && !PyUnicode_Check(object) && !PyBytes_Check(object) &&
         PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MAPPING) == 0 && tensor_in(data) == nullptr &&
         !is_numpy_array(data) && !is_numpy_scalar(data);
}

/// The array that an object such as a data frame's column stands for. Anything else is returned as it is.
nb::object unwrapped(nb::handle data) {
  PyObject* object = data.ptr();
  if (is_extremes(data) && tensor_in(data) != nullptr && tensor_in(data)->numel() == 1)
    fail<TypeError>(
        "tensor: PyTorch reads what max(dim) or min(dim) gives as two numbers; pass its values, or a tuple()");
  if (PyList_CheckExact(object) || PyTuple_CheckExact(object) || PyFloat_Check(object) || PyLong_Check(object) ||
      tensor_in(data) != nullptr || is_numpy_array(data) || is_numpy_scalar(data) ||
      !nb::hasattr(data.type(), "__array__"))
    return nb::borrow(data);
  const nb::object array = call_python(nb::module_::import_("numpy").attr("asarray"), nb::make_tuple(data));
  // A column of lists is an array of objects.
  return nb::cast<char>(array.attr("dtype").attr("kind")) == 'O' ? array.attr("tolist")() : array;
}

/// The numbers of nested sequences, in row-major order.
class Gathered {
 public:
  explicit Gathered(nb::handle data) {
    find_shape(nb::borrow(data));
    // A few lists that repeat each other can stand for more numbers than there is memory or time for.
    const double count = std::accumulate(shape.begin(), shape.end(), 1.0, [](double n, std::int64_t size) {
      return n * std::max<std::int64_t>(size, 1);
    });
    try {
      numbers.reserve(std::min(count, 1e18));
    } catch (const std::exception&) {
      fail<StorageError>("tensor: there is no memory for a list of shape {}", shape);
    }
    gather(data, 0);
  }

  Shape shape;
  std::vector<Scalar> numbers;
  /// As in PyTorch, the promotion of each entry's own dtype.
  std::optional<DType> dtype;
  /// The length of an integer that fits no integer dtype and has been rounded; 0 if there is none.
  int vast_bits = 0;

 private:
  void find_shape(nb::object data) {
    while (is_sequence(data)) {
      if (shape.size() == max_rank)
        fail<DimensionError>("tensor: the list is nested more than {} deep, or contains itself", max_rank);
      shape.push_back(nb::len(data));
      if (shape.back() == 0) return;
      data = unwrapped(nb::object(data[0]));
    }
    if (is_numpy_array(data))
      for (const nb::handle size : data.attr("shape")) shape.push_back(nb::cast<std::int64_t>(size));
  }

  void note(DType own) { dtype = !dtype || *dtype == own ? own : promote_types(*dtype, own); }

  [[noreturn]] void fail_ragged(std::size_t depth) const {
    fail<ShapeError>("tensor: the list is ragged: its first entries give shape {}, which fails at depth {}", shape,
                     depth);
  }

  void gather(nb::handle data, std::size_t depth, bool has_dtype = false) {
    const bool is_plain = PyFloat_CheckExact(data.ptr()) || PyLong_Check(data.ptr());
    if (!is_plain && (is_numpy_array(data) || is_numpy_scalar(data))) {
      note(dtype_of_numpy(data));
      // A list would lose the sizes after a 0.
      if (!std::ranges::equal(nb::cast<Shape>(data.attr("shape")), std::span(shape).subspan(depth))) fail_ragged(depth);
      return gather(data.attr("tolist")(), depth, true);
    }
    if (is_plain || !is_sequence(data)) {
      numbers.push_back(number_in(data, has_dtype));
      if (depth != shape.size()) fail_ragged(depth);
      return;
    }
    if (depth == shape.size() || nb::len(data) != shape[depth]) fail_ragged(depth);
    const nb::tuple items(data);
    if (items.size() != shape[depth]) fail_ragged(depth);
    for (const nb::handle item : items) gather(unwrapped(item), depth + 1, has_dtype);
  }

  Scalar number_in(nb::handle data, bool has_dtype) {
    if (const Tensor* x = tensor_in(data)) {
      if (x->numel() != 1)
        fail<ShapeError>("tensor: a tensor in a list must have one element, not shape {}; join tensors with stack()",
                         x->shape());
      note(x->dtype());
      return x->item();
    }
    std::int64_t small = 0;
    if (std::uint64_t large = 0;
        PyLong_CheckExact(data.ptr()) && !nb::try_cast(data, small) && !nb::try_cast(data, large)) {
      vast_bits = nb::cast<int>(data.attr("bit_length")());
      note(int64);
      return nb::cast<double>(data.attr("__float__")());
    }
    const std::optional<Scalar> number = read<Scalar>(data, {});
    if (!number) fail<TypeError>("tensor: expected numbers, but found {}", nb::inst_name(data).c_str());
    // An integer beyond int64 is left for the dtype that the others settle on to refuse.
    if (!has_dtype) note(number->dtype() == float64 ? get_default_dtype() : number->dtype() == bool_ ? bool_ : int64);
    return *number;
  }
};

template <class T>
nb::object nest(const std::vector<T>& numbers, std::span<const std::int64_t> shape, std::size_t& next) {
  if (shape.empty()) return nb::cast(T{numbers[next++]});
  nb::object list = checked_result(PyList_New(shape[0]));
  for (std::int64_t i = 0; i < shape[0]; ++i)
    PyList_SET_ITEM(list.ptr(), i, nest(numbers, shape.subspan(1), next).release().ptr());
  return list;
}

template <class T>
nb::object list_of(In x) {
  std::size_t next = 0;
  return nest(without_python([&] { return x.to_vector<T>(); }), Shape(x.shape()), next);
}

/// Asks in one piece for the least that the lists need. Piece by piece, the system would grant it until it ran dry.
void check_room_for_lists(const Shape& shape) try {
  constexpr std::int64_t kFewEntries = std::int64_t{1} << 24;
  const std::int64_t entries =
      std::accumulate(shape.begin(), std::ranges::find(shape, 0), std::int64_t{1}, std::multiplies());
  if (entries > kFewEntries) static_cast<void>(empty({entries}, {int64, Device()}));
} catch (const StorageError&) {
  fail<StorageError>("tolist: there is no memory for a list of shape {}", shape);
}

nb::typed<nb::object, Scalar> tolist(In x) {
  check_room_for_lists(x.shape());
  if (x.is_floating_point()) return list_of<double>(x);
  if (x.dtype() == bool_) return list_of<bool>(x);
  return x.dtype() == uint64 ? list_of<std::uint64_t>(x) : list_of<std::int64_t>(x);
}

Tensor as_tensor_from(nb::handle data, Maybe<DType> dtype, Maybe<Device> device) {
  const Tensor* own = is_extremes(data) ? tensor_in(unwrapped(data)) : tensor_in(data);
  if (own == nullptr && !is_numpy_array(data)) return tensor_from(data, {dtype, device});
  const Tensor x = own != nullptr ? *own : from_numpy(data);
  return without_python([&] {
    return as_tensor(x, {dtype, own != nullptr ? device : device.value_or(get_default_device())});
  });
}

/// On the memory of `object`; undefined if that has none to share.
Tensor shared_with(nb::handle object, Maybe<DType> dtype) {
  if (const Tensor* x = tensor_in(object)) return *x;
  if (is_numpy_array(object)) return share_numpy(object);
  if (PyCapsule_CheckExact(object.ptr()) || nb::hasattr(object, "__dlpack__"))
    return nb::cast<Tensor>(nb::module_::import_("plait").attr("from_dlpack")(object));
  if (is_numpy_scalar(object) || PyObject_CheckBuffer(object.ptr()) == 0) return {};
  return from_buffer(object, dtype.value_or(get_default_dtype()), -1, 0, false);
}

Tensor as_array_of(nb::handle object, Maybe<DType> dtype, Maybe<Device> device, Maybe<bool> copy,
                   Maybe<bool> requires_grad) {
  const Tensor shared = shared_with(object, dtype);
  if (copy == false && (!shared.defined() || dtype.value_or(shared.dtype()) != shared.dtype() ||
                        device.value_or(shared.device()) != shared.device()))
    fail<ValueError>("asarray: copy is False, but this needs one");
  if (!shared.defined()) return tensor_from(object, {dtype, device, requires_grad.value_or(false)});
  return without_python([&]() -> Tensor {
    Tensor y = as_tensor(shared, {dtype, device});
    if (copy == true && y.is_same(shared)) y = y.clone();
    if (!requires_grad) return y;
    return *requires_grad || y.is_leaf() ? y.requires_grad_(*requires_grad) : y.detach();
  });
}

/// As PyTorch's: sizes give unspecified elements, and data is converted unless it is a tensor.
Tensor constructed(const nb::args& arguments, DType dtype, Maybe<Device> device) {
  if (arguments.size() == 0) return empty({0}, {dtype, device});
  const bool is_shape = arguments.size() == 1 && is_size(arguments[0]);
  if (const auto sizes = read<Shape>(is_shape ? nb::handle(arguments[0]) : nb::handle(arguments), {}))
    return empty(*sizes, {dtype, device});
  if (arguments.size() > 1) fail<TypeError>("Tensor: expected several sizes, or one list, array or tensor");
  if (const Tensor* x = tensor_in(arguments[0])) return x->view_as(*x);
  return as_tensor_from(arguments[0], dtype, device);
}

Tensor constructed_like(In x, const nb::args& arguments, Maybe<Device> device) {
  if (const Tensor* other = arguments.size() == 1 ? tensor_in(arguments[0]) : nullptr) check_alike("new", x, *other);
  return constructed(arguments, x.dtype(), device.value_or(x.device()));
}

}  // namespace

Tensor tensor_from(nb::handle given, const TensorOptions& options) {
  const nb::object data = unwrapped(given);
  if (const Tensor* x = tensor_in(data)) return without_python([&] { return tensor(*x, options); });
  if (is_numpy_array(data)) {
    const Tensor borrowed = from_numpy(data);
    return without_python([&] {
      return tensor(borrowed, {options.dtype, options.device.value_or(get_default_device()), options.requires_grad});
    });
  }
  const Gathered list(data);
  if (list.vast_bits > 0 && !is_floating_point(options.dtype.value_or(list.dtype.value_or(int64))))
    fail<ValueError>("tensor: an integer of {} bits fits no integer dtype; ask for a floating one", list.vast_bits);
  auto next = list.numbers.begin();
  return without_python([&] {
    return detail::from_fn(
        list.shape, list.dtype.value_or(get_default_dtype()), options, [&](auto) { return *next++; }, "tensor");
  });
}

void bind_lists(TensorClass& type, Operations& operations) {
  operations.function(
      "tensor", "A new tensor with a copy of a number, nested lists, a NumPy array or a tensor.",
      +[](nb::handle data, PLAIT_FACTORY_PARAMETERS) {
        return tensor_from(data, {dtype, device, requires_grad});
      },
      "data"_a, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
  operations.method(
      "new_tensor", "`tensor(data)`, with this tensor's dtype and device unless told.",
      +[](In x, nb::handle data, PLAIT_FACTORY_PARAMETERS) {
        return tensor_from(data, {dtype.value_or(x.dtype()), device.value_or(x.device()), requires_grad});
      },
      "input"_a, "data"_a, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
  operations.function("as_tensor",
                      "As `tensor`, but shares a tensor's or a NumPy array's memory unless it must convert.",
                      &as_tensor_from, "data"_a, "dtype"_a = nb::none(), "device"_a = nb::none());
  operations.function("asarray",
                      "As `as_tensor`, and also shares a DLPack object, or the bytes of any buffer. `copy` demands or "
                      "forbids a copy.",
                      &as_array_of, "obj"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
                      "copy"_a = nb::none(), "requires_grad"_a = nb::none());
  operations.function("frombuffer", "A vector on the bytes of `buffer`, from `offset`: `count` elements, or all.",
                      &from_buffer, "buffer"_a, nb::kw_only(), "dtype"_a, "count"_a = -1, "offset"_a = 0,
                      "requires_grad"_a = false);
  operations.method("new", "`Tensor(...)`, with this tensor's dtype and device.", &constructed_like, "input"_a,
                    "data"_a, "device"_a = nb::none());
  operations.method("tolist", "The elements as nested lists; a number if there are no dimensions.", &tolist, "input"_a);
  type.def(
      "__init__",
      [](nb::pointer_and_handle<Wrapper> self, const nb::args& arguments) {
        new (self.p) Wrapper(self.h, constructed(arguments, get_default_dtype(), {}));
      },
      "data"_a,
      "A tensor of the default dtype, from a list or array, or of the given sizes or `Size`; or a view of a tensor.");
}

}  // namespace plait::python
