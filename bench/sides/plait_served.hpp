#pragma once

#include <functional>
#include <plait/tensor.hpp>

#include "serve.hpp"

namespace bench {

/// One call of the model of served.py that `row` names.
std::function<plait::Tensor()> serving_step(const Row& row, Noise& noise);

}  // namespace bench
