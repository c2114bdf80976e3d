#include "backends/opencl/clblast.hpp"

#include <clblast_c.h>

#include <algorithm>
#include <limits>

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

}  // namespace

bool clblast_gemm(cl_command_queue queue, const gpu::Gemm& gemm) {
  if (!fits_int(gemm)) return false;
  const auto transpose = [](const gpu::Gemm::Matrix& x) {
    return x.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
  };
  const auto call = [&](auto routine) {
    return routine(CLBlastLayoutRowMajor, transpose(gemm.a), transpose(gemm.b), gemm.m, gemm.n, gemm.k, 1,
                   static_cast<cl_mem>(gemm.a.memory), gemm.a.offset, gemm.a.leading,
                   static_cast<cl_mem>(gemm.b.memory), gemm.b.offset, gemm.b.leading, 0, static_cast<cl_mem>(gemm.out),
                   0, gemm.n, &queue, nullptr);
  };
  // CLBlast's codes extend OpenCL's.
  check(gemm.dtype == float64 ? call(CLBlastDgemm) : call(CLBlastSgemm), "multiply matrices with CLBlast");
  return true;
}

}  // namespace plait::opencl
