#pragma once

#include "backends/gpu/driver.hpp"

struct cublasContext;

namespace plait::cuda {

/// Products through cuBLAS, which is loaded by the first of them. The device's context must be current.
class Cublas {
 public:
  /// Returns false if cuBLAS does not support the product on this device.
  bool gemm(const gpu::Gemm& gemm);

 private:
  cublasContext* handle_ = nullptr;
};

}  // namespace plait::cuda
