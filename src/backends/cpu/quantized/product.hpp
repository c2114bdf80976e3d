#pragma once

#include "backends/cpu/quantized/kernels.hpp"
#include "ir/descriptors/quantized.hpp"

namespace plait::cpu::quantized {

/// A QuantizedProduct of dense float32 operands.
struct Multiplication {
  ir::BlockRows weight;
  const std::byte* panels;
  int64_t rows;
  const float *x, *bias;
  float* out;
};

/// `epilogue` may be null.
void multiply(const Kernels& kernels, const Multiplication& problem, ir::Epilogue* epilogue);

}  // namespace plait::cpu::quantized
