// The margin losses over classes, a pair of classes at a time.

#include <algorithm>

#include "backends/cpu/offers.hpp"

namespace plait::cpu {
namespace {

template <class T>
bool find_margin_losses(const ir::MarginLosses& p, ir::Launch& launch) {
  const int64_t rows = p.scores.size(0), classes = p.scores.size(1), room = p.has_lists ? classes : 1;
  const int64_t* list = p.targets.data<int64_t>();
  const auto is_out_of_range = [&](int64_t target) { return target < (p.has_lists ? -1 : 0) || target >= classes; };
  if (std::any_of(list, list + rows * room, is_out_of_range)) return false;
  const T* x = p.scores.data<T>();
  T* const losses = launch.make<T>();
  for (int64_t row = 0; row < rows; ++row, x += classes, list += room) {
    const int64_t* const end = std::find(list, list + room, -1);
    double sum = 0;
    for (int64_t other = 0; other < classes; ++other) {
      if (std::find(list, end, other) != end) continue;
      for (const int64_t* target = list; target != end; ++target) {
        const T shortfall = static_cast<T>(p.margin) - x[*target] + x[other];
        if (shortfall > 0) sum += p.squares ? shortfall * shortfall : shortfall;
      }
    }
    losses[row] = static_cast<T>(sum) / static_cast<T>(classes) * (p.weight ? p.weight.data<T>()[*list] : 1);
  }
  return true;
}

}  // namespace

ir::Kernel offer_margin_losses(const ir::MarginLosses& asked) {
  constexpr int64_t kMostTerms = 1024;
  if (asked.scores.numel() > kMostTerms / (asked.has_lists ? asked.scores.size(1) : 1)) return {};
  const ir::Need scores = row_major_as(compute_type(asked.scores.dtype));
  return make_kernel(asked, {scores, row_major_as(int64), scores}, [](const ir::MarginLosses& p, ir::Launch& launch) {
    return (p.scores.dtype == float32 ? find_margin_losses<float> : find_margin_losses<double>)(p, launch);
  });
}

}  // namespace plait::cpu
