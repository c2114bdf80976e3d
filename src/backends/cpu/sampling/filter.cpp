#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/simd/kernels.hpp"
#include "ir/descriptors/sampling.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sampling/filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Rows have `inner` elements, which is at least a vector. The last vector of one may overlap the one before.
template <class T>
HWY_INLINE void sum_rows(const ir::Band& band, conv::Part places, const T* x, int64_t inner, T* out) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d), last = inner - lanes;
  for (int64_t i = places.first; i < places.first + places.size; ++i) {
    const double* const weights = band.weights.data() + i * band.width;
    const T* const rows = x + band.firsts[i] * inner;
    const int64_t count = band.counts[i];
    // Two sums at a time share each weight, and hide some of each other's latency.
    for (int64_t start = 0; start < inner; start += 2 * lanes) {
      const int64_t left = std::min(start, last), right = std::min(start + lanes, last);
      auto a = hn::Zero(d), b = hn::Zero(d);
      for (int64_t k = 0; k < count; ++k) {
        const auto weight = hn::Set(d, static_cast<T>(weights[k]));
        a = hn::MulAdd(weight, hn::LoadU(d, rows + k * inner + left), a);
        b = hn::MulAdd(weight, hn::LoadU(d, rows + k * inner + right), b);
      }
      hn::StoreU(a, d, out + i * inner + left);
      hn::StoreU(b, d, out + i * inner + right);
    }
  }
}

}  // namespace

void filter_rows(const ir::Band& band, conv::Part places, DType dtype, const void* x, int64_t inner, void* out) {
  if (dtype == float32) return sum_rows(band, places, static_cast<const float*>(x), inner, static_cast<float*>(out));
  sum_rows(band, places, static_cast<const double*>(x), inner, static_cast<double*>(out));
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <cstring>

#include "backends/cpu/offers.hpp"

namespace plait::cpu {

HWY_EXPORT(filter_rows);

namespace {

constexpr int64_t kLanes = gemm::kMostLanes;

void filter(const ir::Filter& p, char* out) {
  const ir::Band& band = p.band;
  const DType dtype = p.x.dtype;
  const int64_t outer = p.x.size(0), inner = p.x.size(2), to = band.to(), size = element_size(dtype);
  const int64_t line_in = band.from * inner, line_out = to * inner;
  const char* const x = p.x.data<char>();
  const int workers = workers_for(static_cast<double>(outer * (line_in + line_out)), 2 * conv::kElementsPerWorker);
  const auto rows = HWY_DYNAMIC_DISPATCH(filter_rows);
  if (inner >= kLanes) {
    return parallel_ranges(workers, outer * to, [&](int, int64_t begin, int64_t end) {
      for (int64_t line = begin / to; line * to < end; ++line) {
        const int64_t first = std::max<int64_t>(begin - line * to, 0);
        rows(band, {first, std::min(end - line * to, to) - first}, dtype, x + line * line_in * size, inner,
             out + line * line_out * size);
      }
    });
  }
  const int64_t together = inner == 1 && outer > kLanes ? 2 * kLanes : kLanes;
  const conv::PerWorker<char> scratch(workers, together * (line_in + line_out) * size);
  const CopyLoop copy = kernels().copy[dtype];
  conv::parallel_tasks(workers, divide_up(outer, together), [&](int worker, int64_t task) {
    const int64_t first = task * together, count = std::min(together, outer - first);
    char *const turned = scratch[worker], *const results = turned + together * line_in * size;
    // Stale bits in the spare lanes could be subnormal, which is slow.
    if (count < together) std::memset(turned, 0, together * line_in * size);
    copy(turned, {together, 1}, x + first * line_in * size, {1, line_in}, line_in, count);
    rows(band, {0, to}, dtype, turned, inner * together, results);
    copy(out + first * line_out * size, {line_out, 1}, results, {1, together}, count, line_out);
  });
}

}  // namespace

ir::Kernel offer_filter(const ir::Filter& asked) {
  if (asked.x.dtype != float32 && asked.x.dtype != float64) return {};
  // A few long lines would leave most of a large transposed copy empty.
  constexpr int64_t kLongLine = 1 << 15;
  if (asked.x.size(2) < kLanes && asked.x.size(0) < kLanes && asked.band.from + asked.band.to() > kLongLine) return {};
  return make_kernel(asked, {kRowMajor},
                     [](const ir::Filter& p, ir::Launch& launch) { filter(p, launch.make<char>()); });
}

}  // namespace plait::cpu
#endif
