#include "primitives/arithmetic/plain.hpp"

#include "primitives/kernels/call.hpp"

namespace plait {

std::optional<ValuesAndIndices> try_plain_pool(const PlainPool& pool, In x, const Shape& shape, In samples) {
  if (is_recorded(x) || is_batched(x, samples) || (samples.defined() && samples.dtype() != x.dtype())) return {};
  auto found = wrap_found(
      kernels::ask(pool, {&array_of(x), array_or_null(samples)}).results<2>({{{shape, x.dtype()}, {shape, int64}}}));
  if (!found) return {};
  return ValuesAndIndices{std::move((*found)[0]), std::move((*found)[1])};
}

std::optional<Tensor> try_margin_losses(const MarginLosses& losses, In scores, In targets, In weight) {
  if (is_recorded(scores, weight) || is_batched(scores, targets, weight)) return {};
  return wrap_found(kernels::ask(losses, {&array_of(scores), &array_of(targets), array_or_null(weight)})
                        .result({{scores.size(0)}, scores.dtype()}));
}

std::optional<Tensor> try_pair_distances(In points, double p) {
  if (is_recorded(points) || is_batched(points)) return {};
  auto call = kernels::ask(ir::PairDistances{p}, {&array_of(points)});
  if (!call) return {};
  return wrap_found(call.result({{points.size(0) * (points.size(0) - 1) / 2}, points.dtype()}));
}

}  // namespace plait
