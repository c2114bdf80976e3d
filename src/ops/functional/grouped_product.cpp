#include <plait/nn/linear.hpp>
#include <plait/ops/product.hpp>

#include "primitives/arithmetic/product.hpp"

namespace plait::nn::functional {
namespace {

constexpr const char* kGroupedMm = "grouped_mm";

/// The size of each group that ends at one of `ends`, and last that of the rest of `length`.
Shape group_sizes(In ends, int64_t length) {
  if (!is_integer(ends.dtype())) fail<TypeError>("{}: offs must hold integers, not {}", kGroupedMm, ends.dtype());
  check_rank(kGroupedMm, "offs", ends, 1);
  Shape sizes;
  int64_t start = 0;
  for (const int64_t end : ends.to_vector<int64_t>()) {
    if (end < start || end > length)
      fail<ValueError>("{}: offs must ascend from 0 to at most {}, but has {} after {}", kGroupedMm, length, end,
                       start);
    sizes.push_back(end - std::exchange(start, end));
  }
  sizes.push_back(length - start);
  return sizes;
}

/// Two matrices, whose shared dimension is cut.
Tensor products_of_parts(In a, In b, In ends) {
  const Shape sizes = group_sizes(ends, a.size(1));
  if (ends.numel() == 0) return a.new_zeros({0, a.size(0), b.size(1)});
  const std::vector<Tensor> left = a.split(sizes, 1), right = b.split(sizes, 0);
  std::vector<Tensor> products(ends.numel());
  for (std::size_t i = 0; i < products.size(); ++i) products[i] = mm(left[i], right[i]);
  return stack(products);
}

/// Groups of the rows of `matrix` for a `dim` of 0, and of its columns for 1, each with its own one of `factors`.
Tensor products_with_own(In matrix, int64_t dim, In factors, In ends) {
  std::vector<Tensor> parts = matrix.split(group_sizes(ends, matrix.size(dim)), dim);
  if (ends.numel() != factors.size(0))
    fail<ShapeError>("{}: offs has {} groups, but there are {} matrices", kGroupedMm, ends.numel(), factors.size(0));
  const std::vector<Tensor> own = factors.unbind(0);
  for (std::size_t i = 0; i < own.size(); ++i) parts[i] = dim == 0 ? mm(parts[i], own[i]) : mm(own[i], parts[i]);
  const int64_t rest = parts.back().size(dim);
  parts.back() = matrix.new_zeros(dim == 0 ? Shape{rest, factors.size(2)} : Shape{factors.size(1), rest});
  return cat(parts, dim);
}

}  // namespace

Tensor grouped_mm(In a, In b, const GroupedMmOptions& options) {
  const NoAutocast no_autocast;
  check_factors(kGroupedMm, a, b);
  if (a.ndim() < 2 || a.ndim() > 3 || b.ndim() < 2 || b.ndim() > 3)
    fail<DimensionError>("{}: needs operands of 2 or 3 dimensions, not {} and {}", kGroupedMm, a.shape(), b.shape());
  const bool are_batches = a.ndim() == 3 && b.ndim() == 3;
  if (a.size(-1) != b.size(-2) || (are_batches && a.size(0) != b.size(0)))
    fail<ShapeError>("{}: cannot multiply {} by {}", kGroupedMm, a.shape(), b.shape());
  if (are_batches == options.offs.defined())
    fail<ValueError>("{}: offs must be given if an operand has 2 dimensions, and only then", kGroupedMm);
  if (are_batches) return bmm(a, b);
  if (a.ndim() == b.ndim()) return products_of_parts(a, b, options.offs);
  return a.ndim() == 2 ? products_with_own(a, 0, b, options.offs) : products_with_own(b, 1, a, options.offs);
}

}  // namespace plait::nn::functional
