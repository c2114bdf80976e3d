#pragma once

// Each gives what its descriptor says, if a kernel finds it. There is none for operands that are recorded or batched.

#include "ir/descriptors/plain.hpp"
#include "primitives/common.hpp"

namespace plait {

using PlainPool = ir::PlainPool;
using MarginLosses = ir::MarginLosses;

/// The results are row-major and have `shape`. `samples` may be undefined.
std::optional<ValuesAndIndices> try_plain_pool(const PlainPool& pool, In x, const Shape& shape, In samples = {});

/// `scores` are in their working type. `weight` may be undefined.
std::optional<Tensor> try_margin_losses(const MarginLosses& losses, In scores, In targets, In weight = {});

std::optional<Tensor> try_pair_distances(In points, double p);

}  // namespace plait
