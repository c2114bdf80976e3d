#include "backends/gpu/axes.hpp"

#include <cstdlib>
#include <limits>
#include <utility>

namespace plait::gpu {
namespace {

std::pair<int64_t, double> cost(const Axis& axis, const PerOperand& weights) {
  // From this stride on each element has a 32-byte sector to itself, and more distance only breaks ties.
  constexpr int64_t kSectorElements = 8;
  std::pair<int64_t, double> total{0, 0};
  for (std::size_t o = 0; o < weights.size(); ++o) {
    const int64_t distance = std::abs(axis.strides[o]);
    total.first += weights[o] * std::clamp<int64_t>(distance, 1, kSectorElements);
    total.second += static_cast<double>(weights[o]) * static_cast<double>(distance);
  }
  return total;
}

bool walk_as_one(const Axis& outer, const Axis& inner) {
  return std::equal(outer.strides.begin(), outer.strides.end(), inner.strides.begin(),
                    [&](int64_t a, int64_t b) { return a == b * inner.size; });
}

}  // namespace

int64_t count(const Axes& axes) {
  int64_t total = 1;
  for (const Axis& axis : axes) total *= axis.size;
  return total;
}

bool fits_31_bits(const Axes& axes) {
  constexpr int64_t kMost = std::numeric_limits<std::int32_t>::max();
  if (count(axes) > kMost) return false;
  for (std::size_t o = 0; !axes.empty() && o < axes[0].strides.size(); ++o) {
    int64_t span = 0;
    for (const Axis& axis : axes) span += std::min(std::abs(axis.strides[o]), kMost + 1) * (axis.size - 1);
    if (span > kMost) return false;
  }
  return true;
}

void merge(Axes& axes) {
  std::size_t rank = 0;
  for (Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (rank > 0 && walk_as_one(axes[rank - 1], axis)) axis.size *= axes[--rank].size;
    axes[rank++] = std::move(axis);
  }
  while (axes.size() > rank) axes.pop_back();
}

bool is_denser(const Axis& a, const Axis& b, const PerOperand& weights) { return cost(a, weights) < cost(b, weights); }

void sort_by_density(Axes& axes, const PerOperand& weights) {
  merge(axes);
  // An insertion sort: it is stable, allocates nothing, and nearly always finds the axes in order.
  bool moved = false;
  for (std::size_t next = 1; next < axes.size(); ++next) {
    for (std::size_t d = next; d > 0 && is_denser(axes[d - 1], axes[d], weights); --d) {
      std::swap(axes[d - 1], axes[d]);
      moved = true;
    }
  }
  if (moved) merge(axes);
}

Pack pack_innermost(Axes& axes, std::size_t operands, int lanes) {
  if (axes.empty()) axes.emplace_back(1, operands);
  Axis& axis = axes.back();
  axis.strides.back() = 1;
  Pack pack{axis.size, axis.strides};
  axis.size = divide_up(axis.size, lanes);
  for (int64_t& stride : axis.strides) stride *= lanes;
  return pack;
}

}  // namespace plait::gpu
