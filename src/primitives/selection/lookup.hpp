#pragma once

#include <array>
#include <optional>

// The two selections whose gradients are not those of `take`. Their indices are int64.

#include <plait/nn/layers.hpp>

#include "primitives/common.hpp"

namespace plait {

/// Scales each chosen row whose `p`-norm is above `most` down to that, in place and unrecorded.
void limit_norms(In weight, In indices, double most, double p);

/// `embedding`, of checked arguments.
Tensor look_up_rows(In table, In indices, const nn::functional::EmbeddingOptions& options);

/// One element of each row of `values` along `dim`, where `classes` has a size of 1.
Tensor look_up_classes(const char* operation, In values, int64_t dim, In classes);

/// A tensor of `shape` with one of `values` in each line along `dim`, at its int64 `places`, and zeros elsewhere. The
/// two have that shape, but for a size of 1 along `dim`.
Tensor placed_among_zeros(const Shape& shape, int64_t dim, const Tensor& places, const Tensor& values);

/// The weighted negative log-likelihood of each of `classes`, and its weight, if a kernel finds them. There is none for
/// operands that are recorded or batched, or for a class that is out of range.
std::optional<std::array<Tensor, 2>> try_class_terms(const Tensor& log_probabilities, const Tensor& classes,
                                                     const Tensor& weight, int64_t ignored);

}  // namespace plait
