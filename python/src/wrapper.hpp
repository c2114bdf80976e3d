#pragma once

// The Python object that stands for a tensor. There is at most one for each, so `is` and hashing mean the same as
// `Tensor::is_same`. One with attributes or a class of its own lasts as long as the tensor.

#include <nanobind/nanobind.h>

#include <plait/tensor.hpp>

namespace plait::python {

namespace nb = nanobind;

class Wrapper {
 public:
  /// `self` is the object that this lies in, and `tensor` has no other.
  Wrapper(nb::handle self, Tensor tensor) noexcept;
  Wrapper(const Wrapper&) = delete;
  Wrapper& operator=(const Wrapper&) = delete;
  ~Wrapper();

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

using TensorClass = nb::class_<Wrapper>;
TensorClass make_tensor_class(nb::module_& module);

/// The class of what `max` and `min` give along a dimension: a pair that serves as its tensor of values.
inline nb::handle extremes_class;
inline bool is_extremes(nb::handle object) noexcept { return object.type().is(extremes_class); }

/// The package's subclass for quantised tensors.
inline nb::handle quantized_class;

/// Null unless `object` is a tensor, or serves as one.
const Tensor* tensor_in(nb::handle object) noexcept;
/// None for an undefined tensor.
nb::object to_python(Tensor tensor);
/// As `to_python`, and the object keeps its `id` for as long as the tensor lives.
nb::object to_lasting_python(Tensor tensor);
/// A new object of the subclass `type`, for a tensor that has none.
nb::object new_wrapper(nb::handle type, Tensor tensor);

/// A gradient hook written in Python. Having its own type lets the garbage collector find it.
struct PythonHook {
  std::shared_ptr<nb::object> function;
  Tensor operator()(const Tensor& gradient) const;
};

}  // namespace plait::python
