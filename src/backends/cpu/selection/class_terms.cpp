// The terms of a loss over classes, in one pass over the targets.

#include <atomic>
#include <cmath>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

template <class T>
bool find_class_terms(const ir::ClassTerms& p, ir::Launch& launch) {
  const ir::Operand& x = p.log_probabilities;
  const int64_t count = p.classes.numel(), classes = x.size(x.rank() == 1 ? 0 : 1);
  const int64_t inner = x.rank() == 1 ? 1 : count / x.size(0);
  const T *const values = x.data<T>(), *const weights = p.weight.data<T>();
  const int64_t* const targets = p.classes.data<int64_t>();
  T *const losses = launch.make<T>(0), *const shares = launch.make<T>(1);
  std::atomic<bool> is_in_range = true;
  parallel_ranges(workers_for(count, kSmallElements), count, [&](int, int64_t begin, int64_t end) {
    for (int64_t i = begin, sample = begin / inner, place = begin % inner; i < end; ++i) {
      const int64_t target = targets[i];
      losses[i] = shares[i] = 0;
      if (target != p.ignored) {
        if (target < 0 || target >= classes) return is_in_range.store(false);
        const T loss = -values[(sample * classes + target) * inner + place];
        const T weight = weights != nullptr ? weights[target] : 1;
        losses[i] = (weight == 0 && std::isinf(loss) ? 0 : loss) * weight;
        shares[i] = weight;
      }
      if (++place < inner) continue;
      place = 0;
      ++sample;
    }
  });
  return is_in_range;
}

}  // namespace

ir::Kernel offer_class_terms(const ir::ClassTerms& asked) {
  const ir::Operand& x = asked.log_probabilities;
  if ((x.dtype != float32 && x.dtype != float64) || !x.layout->is_contiguous()) return {};
  const ir::Needs needs{kRowMajor, row_major_as(int64), row_major_as(x.dtype)};
  return make_kernel(asked, needs, [](const ir::ClassTerms& p, ir::Launch& launch) {
    return (p.log_probabilities.dtype == float32 ? find_class_terms<float> : find_class_terms<double>)(p, launch);
  });
}

}  // namespace plait::cpu
