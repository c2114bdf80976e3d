// The distances among a few points.

#include <cmath>

#include "backends/cpu/offers.hpp"

namespace plait::cpu {
namespace {

template <class T>
void find_pair_distances(const ir::PairDistances& work, ir::Launch& launch) {
  const int64_t width = work.points.size(1);
  const auto p = static_cast<T>(work.p);
  const T *const points = work.points.data<T>(), *const end = points + work.points.numel();
  T* out = launch.make<T>();
  for (const T* a = points; a != end; a += width) {
    for (const T* b = a + width; b != end; b += width) {
      T sum = 0;
      for (int64_t k = 0; k < width; ++k) {
        const T gap = std::abs(a[k] - b[k]);
        sum += p == 1 ? gap : p == 2 ? gap * gap : std::pow(gap, p);
      }
      *out++ = p == 1 ? sum : p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p);
    }
  }
}

}  // namespace

ir::Kernel offer_pair_distances(const ir::PairDistances& asked) {
  const ir::Operand& x = asked.points;
  // Twice the terms. A power costs several of the others.
  const int64_t most = asked.p == 1 || asked.p == 2 ? 2048 : 256;
  if ((x.dtype != float32 && x.dtype != float64) || asked.p == 0 || std::isinf(asked.p) || x.size(0) < 2 ||
      x.numel() > most / x.size(0))
    return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::PairDistances& p, ir::Launch& launch) {
    (p.points.dtype == float32 ? find_pair_distances<float> : find_pair_distances<double>)(p, launch);
  });
}

}  // namespace plait::cpu
