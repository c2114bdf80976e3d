// Distances between two sets of points.

#include "primitives/arithmetic/distance.hpp"

#include "primitives/selection/pick.hpp"

namespace plait {
namespace {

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
  return is_quicker_by_product(a, b);
}

}  // namespace

Tensor cdist(In a, In b, double p, CdistOptions options) {
  if (is_autocasting()) return autocast(kSingle, cdist, a, b, p, options);
  check_floating("cdist", a.dtype());
  check_alike("cdist", a, b);
  if (a.ndim() < 2 || b.ndim() < 2)
    fail<DimensionError>("cdist: shapes {} and {} each need two dimensions, a row for each point", a.shape(),
                         b.shape());
  if (a.size(-1) != b.size(-1))
    fail<ShapeError>("cdist: the points of {} and {} differ in their number of coordinates", a.shape(), b.shape());
  if (!(p >= 0)) fail<ValueError>("cdist: p must be at least 0, not {}", p);
  const Shape batch = broadcast_shapes("cdist", batch_shape(a.shape()), batch_shape(b.shape()));
  const auto points = [&](In x) {
    const Shape shape = followed_by(batch, {x.size(-2), x.size(-1)});
    return x.shape() == shape ? x : x.expand(shape);
  };
  const bool is_empty = a.numel() == 0 || b.numel() == 0;
  // Each example of a vmap would have near pairs of its own.
  if (prefers_product(options.compute_mode, a, b) && p == 2 && !is_empty && !is_batched(a, b))
    return distances_by_product(widened(points(a)), widened(points(b))).to(a.dtype());
  // With no coordinates every distance is 0, which only a sum can say.
  return direct_distances(points(a), points(b), is_empty ? 1 : p);
}

}  // namespace plait
