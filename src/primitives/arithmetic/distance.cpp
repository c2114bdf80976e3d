#include "primitives/arithmetic/distance.hpp"

#include <cmath>

#include <plait/ops/reduction.hpp>

#include "ir/descriptors/distance.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// `[..., n, m, d]`, which fuses into the reduction that follows and so is never stored.
Tensor all_gaps(In a, In b) { return a.unsqueeze(-2) - b.unsqueeze(-3); }

/// The gradient with respect to each of `all_gaps(a, b)`, for the distances `y`.
Tensor gap_gradient(In g, In a, In b, In y, double p) {
  const Tensor gaps = all_gaps(a, b);
  if (p == 1) return g.unsqueeze(-1) * sign(gaps);
  if (std::isinf(p)) return g.unsqueeze(-1) * where(abs(gaps) == y.unsqueeze(-1), sign(gaps), 0);
  // The stand-ins keep 0 / 0 out of second derivatives too.
  const Tensor scale = where(y == 0, 0, g).unsqueeze(-1);
  const Tensor ratio = gaps / where(y == 0, 1, y).unsqueeze(-1);
  return scale * (p == 2 ? ratio : sign(gaps) * pow(where(gaps == 0, 1, abs(ratio)), p - 1));
}

/// What the gradient of a Euclidean distance `y` multiplies its gap by.
Tensor gap_weights(In g, In y) { return where(y == 0, 0, g) / where(y == 0, 1, y); }

kernels::Work pairs_work(In a, In b) { return {static_cast<double>(a.numel()) * b.size(-2) / 8, "cdist"}; }

/// For each point of `a`, the sum of its differences from the points of `b`, times the `[..., n, m]` weights. No
/// derivative stores the gaps either.
struct WeightedGaps {
  static bool has_kernel(In a, In b, In weights) {
    return static_cast<bool>(
        kernels::ask(ir::WeightedGaps{false}, {&example_of(a), &example_of(b), &example_of(weights)}));
  }

  std::optional<Tensor> kernel(In a, In b, In weights) const {
    Array flipped = array_of(weights);
    std::swap(flipped.layout.shape.back(), flipped.layout.shape[flipped.rank() - 2]);
    std::swap(flipped.layout.strides.back(), flipped.layout.strides[flipped.rank() - 2]);
    const bool is_transposed = flipped.layout.is_contiguous();
    return wrap_found(kernels::ask(ir::WeightedGaps{is_transposed},
                                   {&array_of(a), &array_of(b), is_transposed ? &flipped : &array_of(weights)})
                          .result({a.shape(), compute_type(a.dtype())}, pairs_work(a, b)));
  }

  Tensor twin(In a, In b, In weights) const { return (weights.unsqueeze(-1) * all_gaps(a, b)).sum(-2); }

  Tensor batched(const Batcher& batch, In a, In b, In weights) const {
    if (batch.has(b)) return compute(*this, batch.leading(a), batch.leading(b), batch.leading(weights));
    const int64_t points = a.ndim() - 2;
    return batch.unmerged(compute(*this, batch.merged(a, points), b, batch.merged(weights, points)), a.size(-2),
                          points);
  }

  void derive(In y, In a, In b, In weights) const {
    const auto by_a = [](In g, In weights) { return g * weights.sum(-1, true); };
    const auto by_b = [](In g, In weights) { return -matmul(weights.mT(), g); };
    const auto by_weights = [](In g, In a, In b) { return (g.unsqueeze(-2) * all_gaps(a, b)).sum(-1); };
    record("cdist", y, wrt(a, by_a, weights), wrt(b, by_b, weights), wrt(weights, by_weights, a, b));
  }
};

/// Slabs of the distances from `a` to `b`, with enough points of `a` to repay rearranging those of `b`.
Slabs distance_slabs(In a, In b) {
  constexpr int64_t kLeastPoints = 64;
  const Shape shape = ending_in(a.shape(), {std::max(a.size(-1), b.size(-2))});
  check_shape("cdist", shape);
  const int64_t least = std::min(kLeastPoints, a.size(-2)) * shape.back();
  return {shape, dim_bit(shape.size() - 1), std::max(slab_elements(a.device()), least)};
}

/// The points of `b` that a slab of distances leads to.
Tensor far_points(In b, Slab slab) {
  slab.widen(b.ndim() - 2);
  return slab.of(b);
}

/// `y` for the widened points. Half precision may not even hold a distance.
Tensor wide_distances(In from, In to, In y, double p) {
  return is_narrow_float(y.dtype()) ? direct_distances(from, to, p) : y;
}

/// For `a` and for `b`, where wanted, in the working type.
std::vector<Tensor> distance_gradients(In g, In a, In b, In y, double p, std::span<const bool> wanted) {
  const Tensor from = widened(a), to = widened(b);
  const Tensor distances = wide_distances(from, to, y, p);
  std::vector<Tensor> gradients(2);
  if (p == 2 && WeightedGaps::has_kernel(from, to, distances)) {
    const Tensor weights = gap_weights(widened(g), distances);
    if (wanted[0]) gradients[0] = plait::apply(WeightedGaps{}, from, to, weights);
    if (wanted[1]) gradients[1] = plait::apply(WeightedGaps{}, to, from, weights.mT());
    return gradients;
  }
  if (wanted[0]) gradients[0] = gap_gradient(widened(g), from, to, distances, p).sum(-2);
  if (wanted[1]) gradients[1] = -gap_gradient(widened(g), from, to, distances, p).sum(-3);
  return gradients;
}

std::vector<Tensor> gradients_by_slabs(In g, In a, In b, In y, double p, std::span<const bool> wanted) {
  const Slabs slabs = distance_slabs(a, b);
  if (slabs.is_single() || is_recorded(g, a, b)) return distance_gradients(g, a, b, y, p, wanted);
  std::vector<Tensor> totals(2);
  if (wanted[1]) totals[1] = batched_like(b, g, a).new_zeros(b.shape(), {working_type(b.dtype())});
  slabs.for_each([&](const Slab& slab) {
    const std::vector<Tensor> parts =
        distance_gradients(slab.of(g), slab.of(a), far_points(b, slab), slab.of(y), p, wanted);
    if (wanted[0]) place_piece(totals[0], parts[0].to(a.dtype()), slab);
    if (wanted[1]) far_points(totals[1], slab).add_(parts[1]);
  });
  return totals;
}

struct Distances {
  double p;

  std::optional<Tensor> kernel(In a, In b) const {
    if (is_narrow_float(a.dtype())) return {};
    return wrap_found(kernels::ask(ir::Distances{p}, {&array_of(a), &array_of(b)})
                          .result({ending_in(a.shape(), {b.size(-2)}), a.dtype()}, pairs_work(a, b)));
  }

  Tensor twin(In a, In b) const {
    const auto measure = [this](In a, In b) {
      if (is_narrow_float(a.dtype())) return direct_distances(widened(a), widened(b), p).to(a.dtype());
      return p == 0 ? minimum(ceil(abs(all_gaps(a, b))), 1).sum(-1) : norm(all_gaps(a, b), p, -1);
    };
    const Slabs slabs = distance_slabs(a, b);
    if (slabs.is_single()) return measure(a, b);
    Tensor all;
    slabs.for_each([&](const Slab& slab) { place_piece(all, measure(slab.of(a), far_points(b, slab)), slab); });
    return all;
  }

  Tensor batched(const Batcher& batch, In a, In b) const {
    if (batch.has(b)) return compute(*this, batch.leading(a), batch.leading(b));
    const int64_t points = a.ndim() - 2;
    return batch.unmerged(compute(*this, batch.merged(a, points), b), a.size(-2), points);
  }

  void derive(In y, In a, In b) const {
    const auto flat = [](In, In x) { return zeros_like(x); };
    if (p == 0) return record("cdist", y, wrt(a, flat, a), wrt(b, flat, b));
    const auto change = [&](In of_gaps) {
      const Tensor from = widened(a), to = widened(b), one = ones({}, {from.dtype(), from.device()});
      return (gap_gradient(one, from, to, wide_distances(from, to, y, p), p) * of_gaps).sum(-1);
    };
    // Left to autograd, the gaps would be saved.
    const auto rule = [p = p](autograd::Backward& given) {
      return gradients_by_slabs(given.gradients[0], given.saved[0], given.saved[1], given.saved[2], p, given.wanted);
    };
    record_many("cdist", {&y, 1}, std::array{a, b}, std::array{a, b, y}, rule,
                TangentRule::of(tangents([&](In t) { return change(t.unsqueeze(-2)); },
                                         [&](In t) { return -change(t.unsqueeze(-3)); })));
  }
};

}  // namespace

Tensor direct_distances(In a, In b, double p) { return plait::apply(Distances{p}, a, b); }

bool is_quicker_by_product(In a, In b) {
  // Finding the near pairs costs about as much as measuring this many coordinates directly. The CPU's kernel is
  // quicker than both.
  constexpr int64_t kLeastSize = 32;
  return !a.device().is_cpu() && std::min({a.size(-2), b.size(-2), a.size(-1)}) >= kLeastSize;
}

}  // namespace plait
