#pragma once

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

}  // namespace plait
