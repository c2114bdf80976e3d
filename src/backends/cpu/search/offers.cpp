#include "backends/cpu/offers.hpp"
#include "backends/cpu/search/distance.hpp"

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
