#pragma once

// Checks of arguments. Each throws an error that names `operation`.

#include <plait/tensor.hpp>

namespace plait {

/// Whether the integer `dtype` can hold `integer`.
bool holds(DType dtype, Scalar integer);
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
/// Both of those.
void check_alike(const char* operation, const Tensor& a, const Tensor& b);
void check_rank(const char* operation, const char* what, const Tensor& x, std::int64_t rank);

}  // namespace plait
