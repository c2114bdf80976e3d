#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/samples.hpp"

namespace plait::test {

using Tensors = std::vector<Tensor>;
using Operation = std::function<Tensor(const Tensors&)>;

/// How the derivatives of `f`, up to `order`, differ from central differences; empty if they do not. Every float64
/// input is differentiated, and the others are left as they are.
std::string gradient_difference(const Operation& f, const std::vector<Values>& inputs, int order = 2,
                                Layout layout = Layout::dense);

/// How the gradient of `f` with its float64 inputs narrowed to `dtype` differs from the one in float64.
std::string narrow_gradient_difference(const Operation& f, std::vector<Values> inputs, DType dtype);

}  // namespace plait::test
