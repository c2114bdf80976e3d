#pragma once

#include <plait/generator.hpp>
#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// `dropout` in training, for a `chance` within [0, 1]. Unless that is 0, it draws one number for each element.
Tensor drop_elements(const Tensor& x, double chance, const Generator& generator);

}  // namespace plait::nn::functional
