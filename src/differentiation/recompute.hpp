#pragma once

#include <plait/saved_tensors.hpp>

namespace plait::autograd {

using ListMap = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// PyTorch's older checkpoint: `first` is not recorded, and the gradient is a backward pass of its own through `again`.
/// So the results have a history only if one of the `inputs` has, and `autograd::grad` cannot go through them.
std::vector<Tensor> run_reentrant(const std::vector<Tensor>& inputs, const ListMap& first, ListMap again,
                                  CheckpointOptions options);

}  // namespace plait::autograd
