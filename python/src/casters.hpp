#pragma once

// How plait's parameter and result types cross to and from Python.

#include <optional>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include <plait/autograd.hpp>
#include <plait/factories.hpp>
#include <plait/generator.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>
#include <plait/tensor.hpp>

#include "core/fail.hpp"
#include "wrapper.hpp"

namespace plait::python {

/// Sizes or dimensions that may come as several positional arguments, as in `zeros(2, 3)`.
struct Several : Shape {
  [[nodiscard]] Dims dims() const { return std::vector(begin(), end()); }
};

/// One tensor, or any iterable of them, in which None stands for an undefined one.
struct Tensors : std::vector<Tensor> {};

/// What `max` and `min` give along a dimension.
struct Extremes : ValuesAndIndices {};

/// Takes over what a function of Python's C API returned, or throws its error.
template <class Object = nb::object>
Object checked_result(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal<Object>(result);
}

/// Where a conversion stands. nanobind tries a function's overloads strictly first, then leniently.
struct Reading {
  bool is_lenient = false;
  /// Holds what an argument refers to until the call ends.
  nb::detail::cleanup_list* temporaries = nullptr;
};

/// Empty if `source` is of the wrong type; throws if it is of the right type and a wrong value.
template <class T>
std::optional<T> read(nb::handle source, Reading reading);

/// The NumPy array or scalar `source` as a tensor of its own; undefined for anything else.
Tensor copy_of_numpy(nb::handle source);

nb::object to_python(Scalar number);
nb::object to_python(DType dtype);
nb::object to_python(const Shape& shape);
nb::object to_python(const std::vector<Tensor>& tensors);
nb::object to_python(const ValuesAndIndices& pair);
nb::object to_python(const Extremes& pair);

// These two are classes in Python, but other things stand for them as arguments.
struct DTypeObject {
  DType dtype;
};
struct DeviceObject {
  Device device;
};
inline nb::object to_python(Device device) { return nb::cast(DeviceObject{device}); }

void bind_result_types(nb::module_& module);

/// Unlike nanobind's own, these casters may throw, so that a bad value gets a message of its own.
template <class T, class Value = T>
struct Caster {
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle source, std::uint32_t flags, nb::detail::cleanup_list* temporaries) {
    if (!std::is_same_v<T, Value> && source.is_none()) return true;
    value = read<T>(source, {(flags & nb::detail::cast_flags::convert) != 0, temporaries});
    return value.has_value();
  }
  static nb::handle from_cpp(const T& result, nb::rv_policy, nb::detail::cleanup_list*) {
    return to_python(result).release();
  }
  static nb::handle from_cpp(const std::optional<T>& result, nb::rv_policy, nb::detail::cleanup_list*) {
    return (result ? to_python(*result) : nb::none()).release();
  }

  explicit operator Value&() {
    if constexpr (std::is_same_v<T, Value>) {
      return *value;
    } else {
      return value;
    }
  }
  explicit operator Value&&() { return std::move(static_cast<Value&>(*this)); }

  std::optional<T> value;
};

}  // namespace plait::python

namespace nanobind::detail {

/// A parameter takes a tensor or, leniently, a NumPy array. Write `std::optional<Tensor>` to allow None.
template <>
struct type_caster<plait::Tensor> {
  static constexpr auto Name = const_name("Tensor");
  template <class>
  using Cast = const plait::Tensor&;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle source, std::uint32_t flags, cleanup_list*) {
    tensor = plait::python::tensor_in(source);
    if (tensor == nullptr && (flags & cast_flags::convert) != 0) converted = plait::python::copy_of_numpy(source);
    return tensor != nullptr || converted.defined();
  }
  static handle from_cpp(plait::Tensor result, rv_policy, cleanup_list*) {
    return plait::python::to_python(std::move(result)).release();
  }
  explicit operator const plait::Tensor&() const { return tensor != nullptr ? *tensor : converted; }

  const plait::Tensor* tensor = nullptr;
  plait::Tensor converted;
};

}  // namespace nanobind::detail

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLAIT_OPTIONAL_CASTER(Type, parameter, result)                                                           \
  template <>                                                                                                    \
  std::optional<Type> plait::python::read<Type>(nb::handle, Reading);                                            \
  template <>                                                                                                    \
  struct nanobind::detail::type_caster<std::optional<Type>> : plait::python::Caster<Type, std::optional<Type>> { \
    static constexpr auto Name = optional_name(io_name(parameter, result));                                      \
  };
#define PLAIT_CASTER(Type, parameter, result)                                \
  PLAIT_OPTIONAL_CASTER(Type, parameter, result)                             \
  template <>                                                                \
  struct nanobind::detail::type_caster<Type> : plait::python::Caster<Type> { \
    static constexpr auto Name = io_name(parameter, result);                 \
  };
// NOLINTEND(bugprone-macro-parentheses)

PLAIT_OPTIONAL_CASTER(plait::Tensor, "Tensor", "Tensor")
PLAIT_CASTER(plait::Operand, "Tensor | float", "")
PLAIT_CASTER(plait::Scalar, "float", "typing.Any")
PLAIT_CASTER(plait::Number, "float", "")
PLAIT_CASTER(plait::Dim, "int", "")
/// None, which a default of `nb::none()` allows, gives no dimensions.
PLAIT_CASTER(plait::Dims, "int | collections.abc.Sequence[int]", "")
PLAIT_CASTER(plait::Shape, "collections.abc.Sequence[int]", "tuple[int, ...]")
PLAIT_CASTER(plait::python::Several, "Sizes", "")
PLAIT_CASTER(plait::DType, "dtype", "dtype")
PLAIT_CASTER(plait::Device, "device | str", "device")
PLAIT_CASTER(std::vector<plait::Tensor>, "collections.abc.Sequence[Tensor]", "tuple[Tensor, ...]")
PLAIT_CASTER(plait::python::Tensors, "Tensor | collections.abc.Iterable[Tensor | None]", "")
PLAIT_CASTER(plait::ValuesAndIndices, "", "ValuesAndIndices")
PLAIT_CASTER(plait::python::Extremes, "", "typing.Any")
#undef PLAIT_CASTER
#undef PLAIT_OPTIONAL_CASTER
