// Distances between pairs of vectors.

#include <plait/nn/margin_loss.hpp>
#include <plait/ops/product.hpp>
#include <plait/ops/reduction.hpp>
#include <plait/ops/search.hpp>

#include "primitives/arithmetic/plain.hpp"
#include "primitives/selection/pick.hpp"

namespace plait::nn::functional {

Tensor pairwise_distance(In a, In b, const PairwiseDistanceOptions& options) {
  if (is_autocasting()) return autocast(kSingleOnGpu, pairwise_distance, a, b, options);
  broadcast_shapes("pairwise_distance", a.shape(), b.shape());
  const DType dtype = real_type(result_type({a, b}));
  const DType working = working_type(dtype);
  return norm(a.to(working) - b.to(working) + options.eps, options.p, -1, options.keepdim).to(dtype);
}

Tensor pdist(In points, Number p) {
  if (is_autocasting()) return autocast(kSingleOnGpu, pdist, points, p);
  check_floating("pdist", points.dtype());
  check_rank("pdist", "the input", points, 2);
  if (!(p >= 0)) fail<ValueError>("pdist: p must be at least 0, not {}", double{p});
  if (auto found = try_pair_distances(points, p)) return std::move(*found);
  const Tensor rows = arange(points.size(0), {.device = points.device()});
  return cdist(points, points, p).flatten().index_select(0, nonzero_places(rows.unsqueeze(1) < rows));
}

}  // namespace plait::nn::functional
