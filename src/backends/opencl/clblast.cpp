#include "backends/opencl/clblast.hpp"

#include <clblast_c.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "runtime/signals.hpp"

namespace plait::opencl {
namespace {

bool fits_int(const gpu::Gemm& gemm) {
  // CLBlast copies all three matrices into one buffer, each padded to whole tiles of at most this size.
  constexpr int64_t kPadding = 256;
  constexpr int64_t kMost = std::numeric_limits<int>::max();
  const auto padded = [&](int64_t rows, int64_t columns) {
    return std::min((rows + kPadding) * (columns + kPadding), kMost);
  };
  const auto end = [](const gpu::Gemm::Matrix& x, int64_t rows, int64_t columns) {
    return x.offset + x.leading * (x.transposed ? columns : rows);
  };
  return padded(gemm.m, gemm.k) + padded(gemm.k, gemm.n) + padded(gemm.m, gemm.n) < kMost &&
         end(gemm.a, gemm.m, gemm.k) < kMost && end(gemm.b, gemm.k, gemm.n) < kMost;
}

CLBlastTranspose transpose(const gpu::Gemm::Matrix& x) {
  return x.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

}  // namespace

// CLBlast sums half precision in half precision, and its batched product ignores offsets and strides at some sizes.
bool ClBlast::has_gemm(DType dtype, bool batched) const {
  return !batched && (dtype == float32 || dtype == float64) &&
         (dtype == float32 ? float32_ : float64_) != Kernels::too_large;
}

std::size_t ClBlast::scratch_bytes(cl_command_queue queue, const gpu::Gemm& gemm) {
  if (!fits_int(gemm)) return 0;
  std::size_t bytes = 0;
  const auto measure = gemm.dtype == float64 ? CLBlastDGemmTempBufferSize : CLBlastSGemmTempBufferSize;
  // CLBlast's codes extend OpenCL's.
  check(measure(CLBlastLayoutRowMajor, transpose(gemm.a), transpose(gemm.b), gemm.m, gemm.n, gemm.k, gemm.a.offset,
                gemm.a.leading, gemm.b.offset, gemm.b.leading, 0, gemm.n, &queue, &bytes),
        "plan a product with CLBlast");
  return bytes;
}

bool ClBlast::gemm(cl_command_queue queue, const gpu::Gemm& gemm) {
  if (!fits_int(gemm)) return false;
  Kernels& kernels = gemm.dtype == float32 ? float32_ : float64_;
  std::optional<KeepSignals> program_signals;
  if (kernels == Kernels::unbuilt) program_signals.emplace();
  const auto call = [&](auto routine) {
    return routine(CLBlastLayoutRowMajor, transpose(gemm.a), transpose(gemm.b), gemm.m, gemm.n, gemm.k, 1,
                   static_cast<cl_mem>(gemm.a.memory), gemm.a.offset, gemm.a.leading,
                   static_cast<cl_mem>(gemm.b.memory), gemm.b.offset, gemm.b.leading, 0, static_cast<cl_mem>(gemm.out),
                   0, gemm.n, &queue, nullptr, static_cast<cl_mem>(gemm.scratch));
  };
  const CLBlastStatusCode status =
      gemm.dtype == float64 ? call(CLBlastDgemmWithTempBuffer) : call(CLBlastSgemmWithTempBuffer);
  // Its work-groups come from a table of devices, and are not held to each kernel's own limit.
  if (status == CLBlastInvalidLocalThreadsTotal || status == CLBlastInvalidLocalThreadsDim ||
      status == CLBlastInvalidLocalMemUsage) {
    kernels = Kernels::too_large;
    return false;
  }
  check(status, "multiply matrices with CLBlast");
  kernels = Kernels::built;
  return true;
}

}  // namespace plait::opencl
