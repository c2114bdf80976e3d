#include "backends/gpu/dialect.hpp"

#include <fmt/format.h>

namespace plait::gpu {
namespace {

struct Prelude {
  std::string_view always;
  std::string_view float64;  // apart, because a device without the type rejects any mention of it
};

constexpr Prelude kCuda{R"(
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER __syncthreads()
#define UNROLL _Pragma("unroll")
#define high_product __umulhi
#define compare_and_swap atomicCAS
#define f32_from_bits __uint_as_float
#define f32_bits __float_as_uint
FUNCTION float f16_from_bits(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
FUNCTION unsigned short f16_bits(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#if __CUDA_ARCH__ >= 800
#define HAS_BF16_BITS
FUNCTION unsigned short bf16_bits(float x) {
  unsigned pair;  // converting a pair is faster than converting one number
  asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(pair) : "f"(x));
  return pair >> 16;
}
#endif
)",
                        R"(typedef double f64;
#define f64_from_bits(bits) __longlong_as_double((i64)(bits))
#define f64_bits(x) ((u64)__double_as_longlong(x))
)"};

// vload_half and vstore_half need no extension: they only convert. A launch that goes in parts gives each part's first
// block as its offset.
constexpr Prelude kOpenCl{R"(
#pragma OPENCL FP_CONTRACT OFF
typedef char i8;
typedef long i64;
typedef ulong u64;
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1)))
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define THREAD ((uint)get_local_id(0))
#define BLOCK (get_group_id(0) + get_global_offset(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#ifndef UNROLL
#define UNROLL _Pragma("unroll")
#endif
#define high_product mul_hi
#define compare_and_swap atomic_cmpxchg
#define f32_from_bits(bits) as_float((uint)(bits))
#define f32_bits as_uint
FUNCTION float f16_from_bits(ushort bits) { return vload_half(0, (const half*)&bits); }
FUNCTION ushort f16_bits(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}
)",
                          R"(#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define f64_from_bits(bits) as_double((ulong)(bits))
#define f64_bits as_ulong
)"};

}  // namespace

std::string translate(std::string_view portable, Dialect dialect, int threads) {
  const Prelude& prelude = dialect == Dialect::cuda ? kCuda : kOpenCl;
  return fmt::format("#define THREADS {}{}{}{}", threads, prelude.always, uses_float64(portable) ? prelude.float64 : "",
                     portable);
}

}  // namespace plait::gpu
