#pragma once

#include "primitives/common.hpp"

namespace plait {

/// Small numbers that name dimensions.
using Labels = std::vector<int>;

/// A tensor with a label for each dimension.
struct Labelled {
  Tensor tensor;
  Labels labels;
};

/// Multiplies `terms` and sums over the labels that `output` lacks, with the dtypes of `einsum`. `sizes` is indexed by
/// label, and each dimension has that size or 1. No label repeats within a term.
Tensor contract_labels(const char* operation, std::vector<Labelled> terms, const Labels& output, const Shape& sizes);

}  // namespace plait
