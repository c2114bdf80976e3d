#pragma once

// The elementwise primitive, which is any one scalar step of a Program, and the dtypes that it is given.

#include <plait/runtime.hpp>

#include "autograd/tensor_impl.hpp"
#include "core/dtypes.hpp"

namespace plait {

/// The tensors and numbers of one elementwise operation, written as a braced list.
class Operands {
 public:
  template <class... Values>
  Operands(const Values&... values) : arguments_{argument(values)...}, count_(sizeof...(values)) {}

  /// Under `vmap`, each array is the first example of a BatchedArray.
  const Argument* begin() const { return arguments_; }
  const Argument* end() const { return arguments_ + count_; }

  bool is_batched() const { return is_batched_; }

 private:
  Argument argument(const Operand& x) {
    if (x.tensor() == nullptr) return {nullptr, x.number()};
    const BatchedArray& array = example_of(*x.tensor());
    is_batched_ |= static_cast<bool>(array.batch);
    return {&array, {}};
  }

  bool is_batched_ = false;
  Argument arguments_[3];
  std::size_t count_;
};

Tensor batched_elementwise(const char* operation, const Formula& formula, const Operands& operands);

/// Runs one scalar step, and records nothing.
[[gnu::always_inline]] inline Tensor elementwise(const char* operation, const Formula& formula,
                                                 const Operands& operands) {
  if (operands.is_batched()) [[unlikely]]
    return batched_elementwise(operation, formula, operands);
  return wrap(fusion::map(operation, formula, {operands.begin(), operands.end()}));
}

/// `compute()`, which has more steps than may wait, in one pass.
Tensor in_one_pass(const std::function<Tensor()>& compute);

/// Whether `x` has been computed and can be read without waiting for a device.
bool is_at_hand(const Tensor& x);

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

}  // namespace plait
