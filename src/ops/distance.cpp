// Distances between two sets of points.

#include <cmath>

#include "primitives/kernels/distance.hpp"
#include "primitives/kernels/granted.hpp"
#include "primitives/pick.hpp"
#include "primitives/slabs.hpp"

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

/// `(weights.unsqueeze(-1) * all_gaps(a, b)).sum(-2)`, by a kernel. No derivative stores the gaps either.
Tensor weighted_gaps(In a, In b, In weights) {
  Tensor y = wrap(kernels::granted("cdist", kernels::weighted_gaps(array_of(a), array_of(b), array_of(weights))));
  const auto by_a = [](In g, In weights) { return g * weights.sum(-1, true); };
  const auto by_b = [](In g, In weights) { return -matmul(weights.mT(), g); };
  const auto by_weights = [](In g, In a, In b) { return (g.unsqueeze(-2) * all_gaps(a, b)).sum(-1); };
  record("cdist", y, wrt(a, by_a, weights), wrt(b, by_b, weights), wrt(weights, by_weights, a, b));
  return y;
}

Tensor measure_directly(In a, In b, double p) {
  if (auto y = kernels::distances(array_of(a), array_of(b), p)) return wrap(std::move(*y));
  return p == 0 ? minimum(ceil(abs(all_gaps(a, b))), 1).sum(-1) : norm(all_gaps(a, b), p, -1);
}

Tensor direct_distances(In a, In b, double p);

/// Slabs of the distances from `a` to `b`, with enough points of `a` to repay rearranging those of `b`.
Slabs distance_slabs(In a, In b) {
  constexpr int64_t kLeastPoints = 64;
  Shape shape = a.shape();
  shape.back() = std::max(a.size(-1), b.size(-2));
  check_shape("cdist", shape);
  const int64_t least = std::min(kLeastPoints, a.size(-2)) * shape.back();
  return {shape, dim_bit(shape.size() - 1), std::max(slab_elements(a.device()), least)};
}

/// The points of `b` that a slab of distances leads to.
Tensor far_points(In b, Slab slab) {
  slab.widen(b.ndim() - 2);
  return slab.of(b);
}

/// For `a` and for `b`, where wanted, in the working type.
std::vector<Tensor> distance_gradients(In g, In a, In b, In y, double p, std::span<const bool> wanted) {
  const Tensor from = widened(a), to = widened(b);
  // Half precision may not even hold a distance.
  const Tensor distances = is_narrow_float(y.dtype()) ? direct_distances(from, to, p) : y;
  std::vector<Tensor> gradients(2);
  if (p == 2 && kernels::takes_weighted_gaps(array_of(from), array_of(to), array_of(distances))) {
    const Tensor weights = gap_weights(widened(g), distances);
    if (wanted[0]) gradients[0] = weighted_gaps(from, to, weights);
    if (wanted[1]) gradients[1] = weighted_gaps(to, from, weights.mT());
    return gradients;
  }
  if (wanted[0]) gradients[0] = gap_gradient(widened(g), from, to, distances, p).sum(-2);
  if (wanted[1]) gradients[1] = -gap_gradient(widened(g), from, to, distances, p).sum(-3);
  return gradients;
}

std::vector<Tensor> gradients_by_slabs(In g, In a, In b, In y, double p, std::span<const bool> wanted) {
  const Slabs slabs = distance_slabs(a, b);
  if (slabs.is_single() || is_recorded(g, a, b)) return distance_gradients(g, a, b, y, p, wanted);
  std::vector<Tensor> totals{{}, wanted[1] ? b.new_zeros(b.shape(), {working_type(b.dtype())}) : Tensor()};
  slabs.for_each([&](const Slab& slab) {
    const std::vector<Tensor> parts =
        distance_gradients(slab.of(g), slab.of(a), far_points(b, slab), slab.of(y), p, wanted);
    if (wanted[0]) place_piece(totals[0], parts[0].to(a.dtype()), slab);
    if (wanted[1]) far_points(totals[1], slab).add_(parts[1]);
  });
  return totals;
}

Tensor direct_distances(In a, In b, double p) {
  Tensor y = unrecorded([&] {
    const auto measure = [p](In a, In b) { return measure_directly(widened(a), widened(b), p).to(a.dtype()); };
    if (!is_narrow_float(a.dtype()) && kernels::takes_distances(array_of(a), array_of(b), p)) return measure(a, b);
    const Slabs slabs = distance_slabs(a, b);
    if (slabs.is_single()) return measure(a, b);
    Tensor all;
    slabs.for_each([&](const Slab& slab) { place_piece(all, measure(slab.of(a), far_points(b, slab)), slab); });
    return all;
  });
  if (p == 0) {
    const auto flat = [](In, In x) { return zeros_like(x); };
    record("cdist", y, wrt(a, flat, a), wrt(b, flat, b));
    return y;
  }
  // Left to autograd, the gaps would be saved.
  if (is_recorded(a, b)) {
    record_many("cdist", {&y, 1}, std::array{a, b}, std::array{a, b, y}, [p](autograd::Backward& given) {
      return gradients_by_slabs(given.gradients[0], given.saved[0], given.saved[1], given.saved[2], p, given.wanted);
    });
  }
  return y;
}

/// Euclidean distances as |a|² + |b|² - 2ab, of points with equal batch dimensions. That cancels for near pairs, which
/// are therefore measured again directly.
Tensor distances_by_product(In a, In b) {
  // Distances do not depend on the origin, and fewer pairs count as near when it lies among the points.
  const Tensor centre = b.detach().mean(-2, true);
  const Tensor u = a - centre;
  const Tensor v = b - centre;
  const Tensor lengths = square(u).sum(-1).unsqueeze(-1) + square(v).sum(-1).unsqueeze(-2);
  const Tensor estimates = lengths - 2 * matmul(u, v.mT());
  // A far pair has lost at most four bits. NaN and infinities count as near.
  const Tensor is_far = 16 * estimates.detach() > lengths.detach();
  const Tensor near = nonzero_places(~is_far);
  // Copies of the near pairs' points must not take much more memory than the operands and the result.
  if (near.numel() * a.size(-1) > 2 * (estimates.numel() + a.numel() + b.numel())) return direct_distances(a, b, 2);

  const int64_t m = b.size(-2);
  const Tensor from = a.flatten(0, -2).index_select(0, floor_divide(near, m));
  const Tensor to = b.flatten(0, -2).index_select(0, floor_divide(near, a.size(-2) * m) * m + remainder(near, m));
  const Tensor measured = direct_distances(from.unsqueeze(1), to.unsqueeze(1), 2).flatten();
  const Tensor distances = where(is_far, sqrt(where(is_far, estimates, 1)), 0);
  return standalone(distances.flatten().index_add(0, near, measured).view(estimates.shape()));
}

bool prefers_product(std::string_view mode, In a, In b) {
  if (mode == "use_mm_for_euclid_dist") return true;
  if (mode == "donot_use_mm_for_euclid_dist") return false;
  if (mode != CdistOptions().compute_mode)
    fail<ValueError>(R"(cdist: "{}" is not "{}", "use_mm_for_euclid_dist" or "donot_use_mm_for_euclid_dist")", mode,
                     CdistOptions().compute_mode);
  // Finding the near pairs costs about as much as measuring this many coordinates directly. The CPU's kernel is
  // quicker than both.
  constexpr int64_t kLeastSize = 32;
  return !a.device().is_cpu() && std::min({a.size(-2), b.size(-2), a.size(-1)}) >= kLeastSize;
}

}  // namespace

Tensor cdist(In a, In b, double p, CdistOptions options) {
  if (is_autocasting()) return autocast(kSingle, cdist, a, b, p, options);
  check_floating("cdist", a.dtype());
  check_same_dtype("cdist", a, b);
  check_same_device("cdist", a, b);
  if (a.ndim() < 2 || b.ndim() < 2)
    fail<DimensionError>("cdist: shapes {} and {} each need two dimensions, a row for each point", a.shape(),
                         b.shape());
  if (a.size(-1) != b.size(-1))
    fail<ShapeError>("cdist: the points of {} and {} differ in their number of coordinates", a.shape(), b.shape());
  if (!(p >= 0)) fail<ValueError>("cdist: p must be at least 0, not {}", p);
  const Shape batch = broadcast_shapes("cdist", batch_shape(a.shape()), batch_shape(b.shape()));
  const auto points = [&](In x) {
    Shape shape = batch;
    shape.push_back(x.size(-2));
    shape.push_back(x.size(-1));
    return x.shape() == shape ? x : x.expand(shape);
  };
  const bool is_empty = a.numel() == 0 || b.numel() == 0;
  if (prefers_product(options.compute_mode, a, b) && p == 2 && !is_empty)
    return distances_by_product(widened(points(a)), widened(points(b))).to(a.dtype());
  // With no coordinates every distance is 0, which only a sum can say.
  return direct_distances(points(a), points(b), is_empty ? 1 : p);
}

}  // namespace plait
