#pragma once

#include <cstdint>
#include <utility>

#include <plait/nn/module.hpp>
#include <plait/quantization.hpp>

namespace plait {
namespace detail {
PLAIT_API void quantize_module(const nn::Module& model, std::int64_t bits);
}

namespace nn {

/// Quantises the weights of each Linear, Embedding and MultiheadAttention in `model` to 8 or 4 bits, and returns it.
/// They become buffers, and keep their ties. One that is quantised already, or that another kind of layer shares, stays
/// as it is. If any cannot be quantised, none is.
template <GivenAs<Module> M>
M quantize(M&& model, std::int64_t bits = 8) {
  detail::quantize_module(model, bits);
  return std::forward<M>(model);
}

}  // namespace nn
}  // namespace plait
