#pragma once

// Conversions to and from Python's objects that several bindings call by name. Those of parameters are in casters.hpp.

#include "casters.hpp"

namespace plait::python {

/// A new tensor from a number, a tensor, a NumPy array, or nested sequences of them.
Tensor tensor_from(nb::handle data, const TensorOptions& options);

/// The arguments of a function that takes any number of tensors, or one list of them.
std::vector<Tensor> tensors_among(const char* operation, const nb::args& given);

/// `plait.Size`, the tuple that a tensor gives for its shape.
nb::object to_size(const Shape& shape);
bool is_size(nb::handle object);

/// All of a storage, in one dimension.
inline Tensor flat_tensor(const Storage& storage) { return Tensor(storage, {storage.size()}, {1}); }

/// An object that offers the memory of the CPU tensor `x` by the buffer protocol.
nb::object lend(const Tensor& x);

/// What `__reduce__` returns for `self` to be made again by `__setstate__(state)`, under every protocol.
nb::object reduced(nb::handle self, const nb::tuple& state);

/// `repr(object)` for a message, cut short: that of a few lists which share each other could be endless.
inline std::string brief(nb::handle object) {
  return nb::str(nb::module_::import_("reprlib").attr("repr")(object)).c_str();
}

/// The setting `name` of `owner`. Throws TypeError unless it is a number.
inline double number_in(std::string_view owner, const char* name, const nb::object& value) {
  const std::optional<Number> number = read<Number>(value, {true});
  if (!number) fail<TypeError>("{}: {} must be a number, not {}", owner, name, brief(value));
  return *number;
}

/// The pair as a named tuple of `type`.
nb::object named_pair(nb::handle type, const ValuesAndIndices& pair);

}  // namespace plait::python
