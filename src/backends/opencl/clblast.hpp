#pragma once

#include "backends/gpu/driver.hpp"
#include "backends/opencl/api.hpp"

namespace plait::opencl {

/// Single products of float32 or float64 matrices. The methods are those of `gpu::Driver`.
class ClBlast {
 public:
  bool has_gemm(DType dtype, bool batched) const;
  static std::size_t scratch_bytes(cl_command_queue queue, const gpu::Gemm& gemm);
  /// Returns false if the product is too large for CLBlast's 32-bit indices, or CLBlast's kernels for the device.
  bool gemm(cl_command_queue queue, const gpu::Gemm& gemm);

 private:
  /// CLBlast compiles its kernels for a dtype in the first product.
  enum class Kernels : std::uint8_t { unbuilt, built, too_large };

  Kernels float32_ = Kernels::unbuilt;
  Kernels float64_ = Kernels::unbuilt;
};

}  // namespace plait::opencl
