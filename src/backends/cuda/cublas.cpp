#include "backends/cuda/cublas.hpp"

#include <optional>
#include <utility>

#include <cublas_v2.h>

#include "backends/cuda/shared_library.hpp"
#include "core/fail.hpp"

namespace plait::cuda {
namespace {

// The header overloads these two for C++, so their types are spelled out; the casts below check them against it.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                  const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                                  cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
using GemmStridedBatchedEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                                const void*, const void*, cudaDataType, int, long long, const void*,
                                                cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                                long long, int, cublasComputeType_t, cublasGemmAlgo_t);

struct Api {
  SharedLibrary library = SharedLibrary::of_toolkit(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR), "cublas",
                                                    fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR));
  PLAIT_IMPORT(cublasCreate);
  PLAIT_IMPORT(cublasSetMathMode);
  PLAIT_IMPORT(cublasGetStatusString);
  decltype(static_cast<GemmEx>(&cublasGemmEx)) gemm = reinterpret_cast<GemmEx>(library.find("cublasGemmEx"));
  decltype(static_cast<GemmStridedBatchedEx>(&cublasGemmStridedBatchedEx)) batched_gemm =
      reinterpret_cast<GemmStridedBatchedEx>(library.find("cublasGemmStridedBatchedEx"));
};

const Api& api() {
  static const Api& instance = *new Api;
  return instance;
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) fail<StorageError>("matmul: cuBLAS ran out of device memory");
  fail<DeviceError>("matmul: cuBLAS failed: {}", api().cublasGetStatusString(status));
}

// A new handle works on the legacy default stream. Its default math mode keeps float32 away from TF32 and lets half
// precision use tensor cores; the flag stops it from adding up the parts of a split sum in half precision.
cublasHandle_t create_handle() {
  cublasHandle_t handle = nullptr;
  check(api().cublasCreate(&handle));
  check(api().cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  return handle;
}

/// Nothing for a dtype that the generated kernel has to multiply.
std::optional<cudaDataType> data_type(DType dtype) {
  constexpr std::pair<DType, cudaDataType> kTypes[] = {
      {float16, CUDA_R_16F}, {bfloat16, CUDA_R_16BF}, {float32, CUDA_R_32F}, {float64, CUDA_R_64F}};
  for (const auto& [own, type] : kTypes)
    if (own == dtype) return type;
  return std::nullopt;
}

}  // namespace

bool Cublas::gemm(const gpu::Gemm& gemm) {
  const std::optional<cudaDataType> known = data_type(gemm.dtype);
  if (!known) return false;
  if (handle_ == nullptr) handle_ = create_handle();
  const bool is_double = gemm.dtype == float64;
  const Constant one = make_constant(is_double ? float64 : float32, 1);
  const Constant zero = make_constant(is_double ? float64 : float32, 0);
  const cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  const cudaDataType type = *known;
  const auto operation = [](const gpu::Gemm::Matrix& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto start = [&](const gpu::Gemm::Matrix& x) {
    return static_cast<const std::byte*>(x.memory) + x.offset * element_size(gemm.dtype);
  };
  const auto& [dtype, batch, m, n, k, a, b, out, scratch] = gemm;
  // cuBLAS is column-major, and so sees each matrix transposed: it is asked for b' a', which is (a b)'.
  const cublasStatus_t status =
      batch == 1 ? api().gemm(handle_, operation(b), operation(a), n, m, k, &one, start(b), type, b.leading, start(a),
                              type, a.leading, &zero, out, type, n, compute, CUBLAS_GEMM_DEFAULT)
                 : api().batched_gemm(handle_, operation(b), operation(a), n, m, k, &one, start(b), type, b.leading,
                                      b.batch_stride, start(a), type, a.leading, a.batch_stride, &zero, out, type, n,
                                      m * n, batch, compute, CUBLAS_GEMM_DEFAULT);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) return false;
  check(status);
  return true;
}

}  // namespace plait::cuda
