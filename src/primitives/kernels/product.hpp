#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

/// Of two arrays of at least two dimensions, whose leading ones broadcast to `batch`. Every backend has it.
Array matmul(const Array& a, const Array& b, const Shape& batch);

bool takes_biased_product(const Array& a, const Array& b, const Array& bias);
/// `a @ b + bias`, for a matrix `b`. Nothing unless the sizes agree and `bias` is a whole row.
std::optional<Array> biased_product(const char* operation, const Array& a, const Array& b, const Array& bias);
/// `beta * x + alpha * (a @ b)`, of matrices. Nothing if the sizes do not agree or `alpha` is 0.
std::optional<Array> added_product(const Array& a, const Array& b, const Array& x, double alpha, double beta);
/// The same, written to `x`, which is row-major, has the product's shape, and shares no memory with `a` or `b`.
bool add_product_to(const Array& x, const Array& a, const Array& b, double alpha, double beta);

}  // namespace plait::kernels
