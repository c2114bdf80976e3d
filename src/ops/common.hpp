#pragma once

// What the files of operations share.

#include <array>
#include <limits>

#include <plait/plait.hpp>

#include "autograd/record.hpp"
#include "core/dtypes.hpp"
#include "core/fail.hpp"
#include "primitives/precision.hpp"

namespace plait {

using autograd::is_recorded;
using autograd::pass_through;
using autograd::record;
using autograd::record_many;
using autograd::row_major_copy;
using autograd::wrt;
using autograd::zero_gradient;

/// Keeps gradient rules to a line.
using In = const Tensor&;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The tensors and numbers of one elementwise operation, written as a braced list.
class Operands {
 public:
  template <class... Values>
  Operands(const Values&... values) : arguments_{argument(values)...}, count_(sizeof...(values)) {}

  const Argument* begin() const { return arguments_; }
  const Argument* end() const { return arguments_ + count_; }

 private:
  static Argument argument(const Operand& x) {
    return x.tensor() != nullptr ? Argument{&array_of(*x.tensor()), {}} : Argument{nullptr, x.number()};
  }

  Argument arguments_[3];
  std::size_t count_;
};

/// Runs one elementwise primitive, and records nothing.
inline Tensor apply(const char* operation, const Formula& formula, const Operands& operands) {
  return wrap(fusion::map(operation, formula, {operands.begin(), operands.end()}));
}

/// A view of a tensor that no one else holds, as a tensor in its own right. Left as a view, it would refuse a recorded
/// write if it had been made with recording off.
inline Tensor standalone(Tensor view) {
  detail::TensorImpl& impl = autograd::current(view);
  impl.base = Tensor();
  impl.is_untracked_view = false;
  return view;
}

/// Returns `compute()`, with recording and autocast off, for an operation that gives its own gradient.
template <class F>
auto unrecorded(const F& compute) {
  const WithMode<&Modes::grad, false> no_grad;
  const NoAutocast no_autocast;
  auto result = compute();
  // A view made with recording off could not be written to later.
  if (impl_of(result).base.defined()) result = result.detach();
  return result;
}

inline const Array* array_or_null(const Tensor& x) { return x.defined() ? &array_of(x) : nullptr; }
inline bool is_one(Scalar factor) { return factor.to<double>() == 1; }
/// The dimensions before those of a matrix.
inline Shape batch_shape(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

/// The new tensor `y`, in the order of dimensions that one elementwise operation on `operands` would give it.
Tensor ordered_as(const Operands& operands, Tensor y);

/// Each element's place along `dim`, as int64. It costs no memory when it is fused.
Tensor coordinates(const Shape& shape, std::size_t dim, Device device);

/// A number as a 0-d tensor of `dtype` on `device`; a tensor as it is.
Tensor to_tensor(const Operand& x, DType dtype, Device device);

// Choosing dtypes.

/// PyTorch's promotion: tensors decide, then 0-d tensors, then numbers, each only by being of a higher category.
DType mixed_result_type(const Operands& operands);
inline DType result_type(const Operands& operands) {
  // Most operations are on one dtype, or on floating tensors and numbers.
  const Array* first = nullptr;
  bool has_number = false;
  for (const auto& [array, number] : operands) {
    if (first == nullptr) first = array;
    has_number |= array == nullptr;
    if (array != nullptr && array->dtype() != first->dtype()) return mixed_result_type(operands);
  }
  const bool is_plain = first != nullptr && (!has_number || is_floating_point(first->dtype()));
  return is_plain ? first->dtype() : mixed_result_type(operands);
}

/// A dtype in which to combine `operands` into `dtype` without clipping a number or 0-d tensor that is wider.
DType operand_type(const char* operation, DType dtype, const Operands& operands);

/// What a function of real numbers gives for `dtype`.
inline DType real_type(DType dtype) { return is_floating_point(dtype) ? dtype : get_default_dtype(); }

/// What an operation of several steps works in, so that it rounds to half precision only once.
inline DType working_type(DType dtype) { return is_narrow_float(dtype) ? float32 : dtype; }
inline Tensor widened(const Tensor& x) { return x.to(working_type(x.dtype())); }

/// float64, or float32 on a device without it.
DType widest_float(Device device);

// Checking arguments.

/// Throws ValueError if `value` is a number that the integer `dtype` cannot hold.
void check_fits(const char* operation, const Operand& value, DType dtype);
/// As `check_fits`, for a number that is to be stored. As in PyTorch, -1 sets every bit of an unsigned dtype.
void check_storable(const char* operation, const Operand& value, DType dtype);
/// Throws TypeError if `factor` is not a whole number and `dtype` is not floating.
void check_factor(const char* operation, Scalar factor, DType dtype);
/// Throws ValueError, with the first of `values` for which `is_valid` does not hold.
void check_each(const char* operation, const Tensor& values, const Tensor& is_valid, const char* rule);
/// Throws ValueError unless the argument `what` is within [0, 1].
void check_probability(const char* operation, const char* what, double value);
void check_floating(const char* operation, DType dtype);
void check_not_bool(const char* operation, DType dtype);
void check_mask(const char* operation, const Tensor& mask);
void check_same_dtype(const char* operation, const Tensor& a, const Tensor& b);
void check_same_device(const char* operation, const Tensor& a, const Tensor& b);
void check_rank(const char* operation, const char* what, const Tensor& x, int64_t rank);

}  // namespace plait
