#include "nn/weight_norms.hpp"

#include <plait/nn/normalization.hpp>
#include <plait/ops/product.hpp>
#include <plait/ops/reduction.hpp>

#include "primitives/common.hpp"

namespace plait::nn {
namespace {

Tensor unit_vector(In x, double eps) { return functional::normalize(x, {.dim = 0, .eps = eps}); }

}  // namespace

Tensor norm_except_dim(In x, double p, int64_t dim) {
  const NoAutocast exact;
  if (dim == -1) return norm(x, p);
  const int64_t kept = wrap_dim("norm_except_dim", dim, x.ndim());
  Dims others;
  for (int64_t d = 0; d < x.ndim(); ++d)
    if (d != kept) others.push_back(d);
  return others.empty() ? norm(x.unsqueeze(-1), p, -1) : norm(x, p, others, true);
}

Tensor with_lengths(In direction, In length, int64_t dim) {
  const Tensor wide = widened(direction);
  return (wide * (widened(length) / norm_except_dim(wide, 2, dim))).to(direction.dtype());
}

Tensor as_weight_matrix(In weight, int64_t dim) {
  const Tensor rows = weight.movedim(wrap_dim("spectral_norm", dim, weight.ndim()), 0);
  return rows.ndim() < 2 ? rows.reshape({-1, 1}) : rows.flatten(1);
}

std::pair<Tensor, Tensor> draw_singular_vectors(In matrix, double eps) {
  const auto draw = [&](int64_t size) { return unit_vector(matrix.new_empty({size}).normal_(), eps).to(matrix); };
  return {draw(matrix.size(0)), draw(matrix.size(1))};
}

void refine_singular_vectors(In matrix, In u, In v, int64_t steps, double eps) {
  const NoGrad guard;
  const Tensor values = matrix.detach();
  for (int64_t step = 0; step < steps; ++step) {
    u.copy_(unit_vector(mv(values, v), eps));
    v.copy_(unit_vector(mv(values.t(), u), eps));
  }
}

Tensor over_singular_value(In weight, int64_t dim, In u, In v) {
  // Copies, since another call may refine the vectors before the backward pass of this one.
  return weight / dot(u.clone(), mv(as_weight_matrix(weight, dim), v.clone()));
}

}  // namespace plait::nn
