#pragma once

// In C++ a state is a TensorDict, and in a checkpoint it has PyTorch's nested form. These differ as follows.
//
//   optimiser   param_groups.0.lr, .beta1, .beta2      {"param_groups": [{"lr": 0.1, "betas": (0.9, 0.99),
//               param_groups.0.param_count                                "params": [0, 1]}],
//               state.1.exp_avg                         "state": {1: {"exp_avg": tensor}}}
//   scheduler   last_epoch, base_lrs, last_lr, _kind   {"last_epoch": 3, "base_lrs": [0.1], "_last_lr": [0.05],
//                                                       "_kind": "StepLR"}

#include <plait/checkpoint.hpp>

namespace plait::io {

/// A dictionary that is neither an optimiser's nor a scheduler's keeps its names and tensors.
Checkpoint nested(const TensorDict& flat);
TensorDict flattened(const Checkpoint& dictionary);

/// The flat name of one number of an option that is a tuple: `beta1`, or as in `etas.0`.
std::string name_of_part(std::string_view option, std::size_t place);

/// A string, as a TensorDict holds it: its bytes, in uint8.
Tensor text_as_tensor(const std::string& text);
/// Nothing unless `bytes` has that form.
std::optional<std::string> text_in(const Tensor& bytes);

}  // namespace plait::io
