#pragma once

#include "ir/descriptors/product.hpp"

namespace plait::cpu::inference {

/// Runs `product`, which is the float32 `layer` as matrices, and then `epilogue`, which may be null. The GEMM does it
/// until the weight has been packed and kept, with the same bits.
void multiply_layer(const ir::BiasedProduct& layer, Product& product, ir::Epilogue* epilogue);

}  // namespace plait::cpu::inference
