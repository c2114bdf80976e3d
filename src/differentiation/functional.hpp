#pragma once

#include <plait/func/flat.hpp>

namespace plait::autograd {

/// The derivative of each of `outputs` by each of `inputs`, by a backward pass for each row or, if `vectorize`, one for
/// all. A block is undefined where the output does not depend on the input. The graph is kept.
func::JacobianBlocks derivatives(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                 bool create_graph, bool vectorize);

}  // namespace plait::autograd
