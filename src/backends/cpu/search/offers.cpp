#include "backends/cpu/offers.hpp"
#include "backends/cpu/search/count.hpp"
#include "backends/cpu/search/distance.hpp"
#include "backends/cpu/search/search.hpp"

namespace plait::cpu {
namespace {

/// The kernels first rearrange the points of `b`, which pays only if there are several on each side.
bool suits_points(const ir::Operand& a, const ir::Operand& b) {
  constexpr int64_t kLeastPoints = 4, kAlwaysQuicker = 1024;
  return std::min(a.size(-2), b.size(-2)) >= kLeastPoints || a.numel() + b.numel() <= kAlwaysQuicker;
}

PointSets point_sets(const ir::Operand& a, const ir::Operand& b) {
  return {a.numel() / (a.size(-2) * a.size(-1)), a.size(-2), b.size(-2), a.size(-1), a.dtype, a.data(), b.data()};
}

}  // namespace

ir::Kernel offer_count_values(const ir::CountValues& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::CountValues& p, ir::Launch& launch) {
    count_values(p.x.data(), p.x.dtype, p.x.numel(), p.least, p.bins, launch.make<int64_t>());
  });
}

ir::Kernel offer_repeat_places(const ir::RepeatPlaces& asked) {
  return make_kernel(asked, {row_major_as(int64)}, [](const ir::RepeatPlaces& p, ir::Launch& launch) {
    const int64_t total = total_count(p.counts.data<int64_t>(), p.counts.numel());
    if (total < 0) return false;
    launch.results[0].shape = {total};
    repeat_places(p.counts.data<int64_t>(), p.counts.numel(), total, launch.make<int64_t>());
    return true;
  });
}

ir::Kernel offer_search_sorted(const ir::SearchSorted& asked) {
  // Copying a long sequence would cost more than the composition's passes over a few values.
  constexpr int64_t kCostOfSearch = 32, kCostOfCalls = 1 << 16;
  const bool is_copied = asked.sequence.dtype != asked.dtype || !asked.sequence.layout->is_contiguous();
  if (is_copied && (asked.sequence.numel() - kCostOfCalls) / kCostOfSearch > asked.values.numel()) return {};
  const ir::Need need = row_major_as(asked.dtype);
  return make_kernel(asked, {need, need}, [](const ir::SearchSorted& p, ir::Launch& launch) {
    const int64_t length = p.sequence.size(-1), rows = p.sequence.numel() / length;
    search({rows, length, p.values.numel() / rows, p.dtype, p.right, p.sequence.data(), p.values.data(),
            launch.make<int64_t>()});
  });
}

ir::Kernel offer_distances(const ir::Distances& asked) {
  if ((asked.p != 1 && asked.p != 2) || !suits_points(asked.a, asked.b)) return {};
  const ir::Need need = row_major_as(compute_type(asked.a.dtype));
  return make_kernel(asked, {need, need}, [](const ir::Distances& d, ir::Launch& launch) {
    distances(point_sets(d.a, d.b), d.p == 2 ? Metric::euclidean : Metric::manhattan, launch.make());
  });
}

ir::Kernel offer_weighted_gaps(const ir::WeightedGaps& asked) {
  if (!suits_points(asked.a, asked.b)) return {};
  const ir::Need need = row_major_as(compute_type(asked.a.dtype));
  return make_kernel(asked, {need, need, need}, [](const ir::WeightedGaps& p, ir::Launch& launch) {
    weighted_gaps(point_sets(p.a, p.b), {p.weights.data(), p.is_transposed}, launch.make());
  });
}

}  // namespace plait::cpu
