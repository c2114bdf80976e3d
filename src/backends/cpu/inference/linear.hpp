#pragma once

// The way in for products of matrices, which the GEMM does until their weight has been packed and kept.

#include "backends/cpu/inference/epilogue.hpp"
#include "ir/backend.hpp"

namespace plait::cpu::inference {

/// Of a product with no batch. It is then summed as a packed weight would have it, whether or not `b` is packed.
bool suits_packed_weight(const Product& product, bool is_layer);

/// Returns false, having done nothing, the first time that it meets a weight, or if `cache` is null or has no room.
bool multiply_by_packed_weight(const Product& product, PackedForms* cache, const float* bias, Epilogue& epilogue);

}  // namespace plait::cpu::inference
