#pragma once

#include <functional>
#include <plait/tensor.hpp>

#include "serve.hpp"

namespace bench {

/// The attention example: with named axes, or on plain tensors if BENCH_PLAIN_TENSORS is set.
std::function<plait::Tensor()> attention_step(const Row& row, Noise& noise);

}  // namespace bench
