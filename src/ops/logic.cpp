// Comparisons, and logical and bitwise operations.

#include <plait/ops/elementwise.hpp>

#include "primitives/common.hpp"

namespace plait {
namespace {

using Of = const Operand&;

/// Whether `x` is an integer on the far side of every value of `dtype`, where no wider integer dtype holds both.
bool is_beyond(Of x, DType dtype) {
  if (x.tensor() != nullptr || !is_integer(dtype)) return false;
  return dtype == uint64 ? x.number().to<double>() < 0 : x.number().dtype() == uint64;
}

Tensor compare(const char* name, Op op, Of a, Of b) {
  const DType dtype = result_type({a, b});
  if (is_beyond(a, dtype) || is_beyond(b, dtype)) {
    const auto side = [&](Of x) -> Operand { return is_beyond(x, dtype) ? x.number().to<double>() * kInfinity : x; };
    return elementwise(name, {op, float32, bool_}, {side(a), side(b)});
  }
  if (!is_narrow_float(dtype)) return elementwise(name, {op, operand_type(name, dtype, {a, b}), bool_}, {a, b});
  // So that an element equals the number that it was made from. Not every format has an infinity to round to.
  const auto rounded = [&](Of x) -> Operand {
    return x.tensor() != nullptr || std::isinf(x.number().to<double>()) ? x : round_to(dtype, x.number());
  };
  return elementwise(name, {op, dtype, bool_}, {rounded(a), rounded(b)});
}

/// `b op a`.
Tensor mirrored(const char* name, Op op, Of a, Of b) {
  Tensor y = compare(name, op, b, a);
  return a.tensor() != nullptr && b.tensor() != nullptr ? ordered_as({a, b}, std::move(y)) : y;
}

Tensor logical(const char* name, Op op, Of a, Of b) {
  const auto truth = [](Of x) -> Operand { return x.tensor() != nullptr ? x : round_to(bool_, x.number()); };
  return elementwise(name, {op, bool_, bool_}, {truth(a), truth(b)});
}

DType bits_type(const char* name, const Operands& operands) {
  const DType dtype = result_type(operands);
  if (is_floating_point(dtype)) fail<TypeError>("{}: needs integers or bools, not {}", name, dtype);
  return dtype;
}

Tensor bitwise(const char* name, Op op, Of a, Of b) {
  const DType dtype = bits_type(name, {a, b});
  return elementwise(name, {op, dtype, dtype}, {a, b});
}

Tensor shift(const char* name, Op op, Of a, Of b) {
  const DType dtype = bits_type(name, {a, b});
  check_not_bool(name, dtype);
  return elementwise(name, {op, operand_type(name, dtype, {a, b}), dtype}, {a, b});
}

}  // namespace

Tensor eq(Of a, Of b) { return compare("eq", Op::eq, a, b); }
Tensor ne(Of a, Of b) { return compare("ne", Op::ne, a, b); }
Tensor lt(Of a, Of b) { return compare("lt", Op::lt, a, b); }
Tensor le(Of a, Of b) { return compare("le", Op::le, a, b); }
Tensor gt(Of a, Of b) { return mirrored("gt", Op::lt, a, b); }
Tensor ge(Of a, Of b) { return mirrored("ge", Op::le, a, b); }

Tensor logical_and(Of a, Of b) { return logical("logical_and", Op::bit_and, a, b); }
Tensor logical_or(Of a, Of b) { return logical("logical_or", Op::bit_or, a, b); }
Tensor logical_xor(Of a, Of b) { return logical("logical_xor", Op::bit_xor, a, b); }
Tensor logical_not(In x) { return logical("logical_not", Op::bit_xor, x, true); }

Tensor bitwise_and(Of a, Of b) { return bitwise("bitwise_and", Op::bit_and, a, b); }
Tensor bitwise_or(Of a, Of b) { return bitwise("bitwise_or", Op::bit_or, a, b); }
Tensor bitwise_xor(Of a, Of b) { return bitwise("bitwise_xor", Op::bit_xor, a, b); }
Tensor bitwise_not(In x) { return x.dtype() == bool_ ? logical_not(x) : bitwise("bitwise_not", Op::bit_xor, x, -1); }
Tensor bitwise_left_shift(Of a, Of b) { return shift("bitwise_left_shift", Op::shift_left, a, b); }
Tensor bitwise_right_shift(Of a, Of b) { return shift("bitwise_right_shift", Op::shift_right, a, b); }

Tensor isnan(In x) { return ne(x, x); }
Tensor isinf(In x) { return x.is_floating_point() ? abs(x.detach()) == kInfinity : zeros_like(x, {bool_}); }
Tensor isfinite(In x) { return x.is_floating_point() ? abs(x.detach()) < kInfinity : ones_like(x, {bool_}); }

Tensor isclose(In a, In b, const CloseOptions& options) {
  check_same_dtype("isclose", a, b);
  if (!(options.rtol >= 0 && options.atol >= 0))
    fail<ValueError>("isclose: rtol and atol must not be negative, but are {} and {}", options.rtol, options.atol);
  const Unrecorded guard;
  const DType dtype = a.is_floating_point() ? working_type(a.dtype()) : widest_float(a.device());
  const Tensor same = compare("isclose", Op::eq, a, b);
  // Integers are subtracted first, since large ones that differ may round to the same floating number.
  const Tensor gap = a.is_floating_point() ? abs(a.to(dtype) - b.to(dtype))
                                           : (maximum(a, b).to(uint64) - minimum(a, b).to(uint64)).to(dtype);
  const Tensor close = same | (isfinite(gap) & (gap <= options.atol + options.rtol * abs(b.to(dtype))));
  return options.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(In a, In b, const CloseOptions& options) { return isclose(a, b, options).all().item<bool>(); }

bool equal(In a, In b) { return a.shape() == b.shape() && compare("equal", Op::eq, a, b).all().item<bool>(); }

}  // namespace plait
