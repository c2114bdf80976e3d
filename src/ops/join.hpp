#pragma once

#include <plait/tensor.hpp>

namespace plait {

/// `cat`, with errors that name `name`.
Tensor join(const char* name, std::vector<Tensor> parts, std::int64_t dim);

}  // namespace plait
