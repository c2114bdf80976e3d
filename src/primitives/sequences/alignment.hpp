#pragma once

#include "primitives/common.hpp"

namespace plait {

/// How many steps and states each sequence has.
struct TrellisSizes {
  std::vector<int64_t> steps, states;
};

/// The logarithm of each sequence's total probability, as `ir::Alignment` defines it, for `scores` in a working type.
/// Where that is -infinity, its gradient is zero.
Tensor log_of_alignments(const TrellisSizes& sizes, In scores, In labels);

}  // namespace plait
