#pragma once

// The arithmetic of weight and spectral normalisation, for the modules of both languages.

#include <utility>

#include <plait/tensor.hpp>

namespace plait::nn {

/// The `p`-norm of each slice along `dim`, in a shape that broadcasts to that of `x`. For -1, that of the whole.
Tensor norm_except_dim(const Tensor& x, double p, std::int64_t dim);
/// The slices of `direction`, each scaled to its `length`.
Tensor with_lengths(const Tensor& direction, const Tensor& length, std::int64_t dim);

/// `weight` with a row for each place along `dim`.
Tensor as_weight_matrix(const Tensor& weight, std::int64_t dim);
/// Random unit vectors, from which to seek the left and the right singular vectors of `matrix`.
std::pair<Tensor, Tensor> draw_singular_vectors(const Tensor& matrix, double eps);
/// Takes steps of the power method in place, each of which sets `u` from `v` and then `v` from `u`.
void refine_singular_vectors(const Tensor& matrix, const Tensor& u, const Tensor& v, std::int64_t steps, double eps);
/// `weight` over the singular value that goes with those vectors.
Tensor over_singular_value(const Tensor& weight, std::int64_t dim, const Tensor& u, const Tensor& v);

/// How many steps a spectral norm takes when it is made.
inline constexpr std::int64_t kFirstPowerSteps = 15;

}  // namespace plait::nn
