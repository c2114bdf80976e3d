#pragma once

#include <vector>

#include <plait/tensor.hpp>

namespace plait::autograd {

/// The derivative of `output` by each of `inputs`, with the output's dimensions and then the input's. It is undefined
/// for an input that the output does not depend on. The graph is kept.
std::vector<Tensor> derivatives(const Tensor& output, const std::vector<Tensor>& inputs, bool create_graph);

}  // namespace plait::autograd
