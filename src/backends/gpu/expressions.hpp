#pragma once

#include <string>

#include "core/dtypes.hpp"
#include "ir/op.hpp"

// Source text for scalar operations. A kernel sees memory as unsigned integers and holds values in compute types.
// Operands may be evaluated more than once, so they must be names or other expressions without effects.
namespace plait::gpu {

/// The type that holds a value of `dtype`, as in `f32` for float16.
std::string value_type(DType dtype);
/// The type that stores an element of `dtype`, as in `u16` for float16.
std::string bits_type(DType dtype);

std::string decode(DType dtype, const std::string& bits);
/// Rounds or wraps `value` as storing it must.
std::string encode(DType dtype, const std::string& value);
/// `value` as an element of `dtype` would hold it.
std::string narrow(DType dtype, const std::string& value);
/// As `convert`, giving a value that is already narrowed to `to`.
std::string cast(DType from, DType to, const std::string& value);

/// Any Op that has operands, except `cast`. They are values of `dtype`, and the result is not narrowed.
std::string apply(Op op, DType dtype, const std::string& a, const std::string& b = {}, const std::string& c = {});

/// The value that folding leaves unchanged.
std::string identity(Reduce kind, DType dtype);
/// Folds two values, for a kind other than `argmin` and `argmax`.
std::string combine(Reduce kind, DType dtype, const std::string& a, const std::string& b);

}  // namespace plait::gpu
