#pragma once

// What distributions, transforms and constraints are written with.

#include <plait/tensor.hpp>

namespace plait::distributions {

/// A quantity that a distribution or a transform has no formula for.
struct PLAIT_API NotImplementedError : Error {
  using Error::Error;
};

/// A tensor or a plain number. Unlike an Operand, it owns its tensor.
class Value {
 public:
  Value(Tensor tensor) noexcept : tensor_(std::move(tensor)), is_tensor_(true) {}
  Value(Scalar number) noexcept : number_(number) {}
  template <Element T>
  Value(T number) noexcept : number_(number) {}

  /// Null for a number.
  [[nodiscard]] const Tensor* tensor() const noexcept { return is_tensor_ ? &tensor_ : nullptr; }
  /// Zero for a tensor.
  [[nodiscard]] Scalar number() const noexcept { return number_; }
  /// For the operations that take either.
  operator Operand() const noexcept { return is_tensor_ ? Operand(tensor_) : Operand(number_); }

 private:
  Tensor tensor_;
  Scalar number_;
  bool is_tensor_ = false;
};

/// Views of one shape. A number takes the device of the first tensor, and the dtype of the first floating one.
[[nodiscard]] PLAIT_API std::vector<Tensor> broadcast_all(const std::vector<Value>& values);
/// The sum over the last `count` dimensions, which may be none.
[[nodiscard]] PLAIT_API Tensor sum_rightmost(const Tensor& value, std::int64_t count);
/// Keeps probabilities their dtype's epsilon away from 0 and from 1.
[[nodiscard]] PLAIT_API Tensor clamp_probs(const Tensor& probs);
/// The logarithms of clamped probabilities, or if `is_binary` of their odds.
[[nodiscard]] PLAIT_API Tensor probs_to_logits(const Tensor& probs, bool is_binary = false);
/// `softmax` along the last dimension, or if `is_binary` `sigmoid`.
[[nodiscard]] PLAIT_API Tensor logits_to_probs(const Tensor& logits, bool is_binary = false);
/// The elements of square matrices on and below the diagonal `diag`, row by row.
[[nodiscard]] PLAIT_API Tensor tril_matrix_to_vec(const Tensor& mat, std::int64_t diag = 0);
/// The inverse of `tril_matrix_to_vec`, with zeros elsewhere. Throws ShapeError if no matrix has that many.
[[nodiscard]] PLAIT_API Tensor vec_to_tril_matrix(const Tensor& vec, std::int64_t diag = 0);

}  // namespace plait::distributions
