#pragma once

#include <functional>
#include <plait/tensor.hpp>
#include <string>

#include "serve.hpp"

namespace bench {

/// A function that takes one AdamW step of the model `name`, always on the same batch of `shape`, and returns the loss.
[[nodiscard]] std::function<plait::Tensor()> training_step(const std::string& name, const Sizes& shape, Noise& noise);

}  // namespace bench
