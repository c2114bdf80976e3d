#pragma once

// Checkpoints of version 1, in which each language had a form of its own, and neither gave a version.

#include <plait/checkpoint.hpp>

namespace plait::io {

/// Python wrote the state alone, with its `json` module, which goes beyond JSON. Returns any later outline as it is.
std::string upgraded_outline(std::string outline);

/// C++ wrote tensors alone, with names such as `model/hidden.weight`.
Checkpoint grouped_by_slash(const TensorDict& tensors);

}  // namespace plait::io
