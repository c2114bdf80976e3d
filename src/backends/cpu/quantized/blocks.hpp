#pragma once

// Changes between the three forms of a matrix: GGUF's blocks, panels of them, and floats.

#include "ir/descriptors/quantized.hpp"

namespace plait::cpu::quantized {

int64_t interleaved_bytes(const ir::BlockRows& rows);
/// `rows` is the whole matrix. If it `is_mapped`, the pages of `blocks` are given up.
void interleave(const ir::BlockRows& rows, const std::byte* blocks, bool is_mapped, std::byte* panels);
/// Gives the rows in order, or those at `count` valid `places` among them.
void deinterleave(const ir::BlockRows& rows, const std::byte* panels, const int64_t* places, int64_t count,
                  std::byte* blocks);

void decode(const ir::BlockRows& rows, const std::byte* blocks, float* elements);

}  // namespace plait::cpu::quantized
