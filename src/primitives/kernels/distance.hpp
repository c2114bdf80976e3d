#pragma once

#include <optional>

#include "array/array.hpp"

namespace plait::kernels {

bool takes_distances(const Array& a, const Array& b, double p);
std::optional<Array> distances(const Array& a, const Array& b, double p);
bool takes_weighted_gaps(const Array& a, const Array& b, const Array& weights);
/// For each point of `a`, the sum of its differences from the points of `b`, times the `[..., n, m]` weights.
std::optional<Array> weighted_gaps(const Array& a, const Array& b, const Array& weights);

}  // namespace plait::kernels
