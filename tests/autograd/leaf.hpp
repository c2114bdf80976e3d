#pragma once

#include <vector>

#include <plait/plait.hpp>

namespace plait::test {

inline Tensor leaf(const std::vector<float>& values) { return tensor(values, {.requires_grad = true}); }

}  // namespace plait::test
