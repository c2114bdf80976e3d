#pragma once

#include <plait/data.hpp>

namespace plait::data {

/// Throws unless `indices` is a vector of int64, each from 0 to below `size`.
void check_indices(const char* operation, const Tensor& indices, std::int64_t size);

std::vector<Sample> samples_at(const Dataset& dataset, const Tensor& indices, const Generator& random);

}  // namespace plait::data
