#pragma once

// The loops that reference implementations are written with. None of them calls plait.

#include <functional>

#include "support/values.hpp"

namespace plait::test {

/// The dtype of a function of real numbers.
inline DType floating(DType dtype) { return is_floating_point(dtype) ? dtype : float32; }
/// The dtype of a sum or a product.
inline DType widened(DType dtype) { return is_floating_point(dtype) ? dtype : int64; }

/// In row-major order.
void for_each_place(const Shape& shape, const std::function<void(const Shape&)>& visit);
Values tabulate(DType dtype, const Shape& shape, const std::function<Approx(const Shape&)>& element);
/// Each element is the one of `x` at `source(place)`.
Values remap(const Values& x, const Shape& shape, const std::function<Shape(const Shape&)>& source);
Values reshaped(Values x, const Shape& shape);
Values converted(Values x, DType dtype);

Shape broadcast(const Shape& a, const Shape& b);
/// Calls `f` with one element of each of `inputs`, which broadcast.
Values elementwise(DType dtype, const std::vector<Values>& inputs, const std::function<Approx(const Reals&)>& f);

/// Calls `f` with the elements of each group in row-major order. No `dims` means all of them.
Values reduce(DType dtype, const Values& x, const Dims& dims, bool keepdim,
              const std::function<Approx(const Reals&)>& f);
/// Replaces each line along `dim` with the `length` elements that `f` makes of it.
Values map_lines(DType dtype, const Values& x, int64_t dim, int64_t length,
                 const std::function<std::vector<Approx>(const Reals&)>& f);

/// How many roundings a term meets in a sum of `terms`, added pairwise over short blocks.
Real sum_depth(std::size_t terms);
/// The floating sum, with its error bound.
Approx total(const Reals& terms);
/// The places of `line` in stable order, with NaN as the largest value.
std::vector<int64_t> sorted_places(const Reals& line, bool descending = false);

}  // namespace plait::test
