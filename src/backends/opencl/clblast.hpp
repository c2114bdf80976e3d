#pragma once

#include "backends/gpu/driver.hpp"
#include "backends/opencl/api.hpp"

namespace plait::opencl {

/// One product of float32 or float64 matrices. Returns false if it is too large for CLBlast's 32-bit indices.
bool clblast_gemm(cl_command_queue queue, const gpu::Gemm& gemm);

}  // namespace plait::opencl
