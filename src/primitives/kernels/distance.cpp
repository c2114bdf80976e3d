#include "primitives/kernels/distance.hpp"

#include "ir/descriptors/distance.hpp"
#include "primitives/kernels/call.hpp"

namespace plait::kernels {
namespace {

int64_t points_of(const Array& x) { return x.shape()[x.rank() - 2]; }

Work pairs_work(const Array& a, const Array& b) { return {static_cast<double>(a.numel()) * points_of(b) / 8, "cdist"}; }

}  // namespace

bool takes_distances(const Array& a, const Array& b, double p) {
  return static_cast<bool>(ask(ir::Distances{p}, {&a, &b}));
}

std::optional<Array> distances(const Array& a, const Array& b, double p) {
  return ask(ir::Distances{p}, {&a, &b})
      .result({ending_in(a.shape(), {points_of(b)}), compute_type(a.dtype())}, pairs_work(a, b));
}

bool takes_weighted_gaps(const Array& a, const Array& b, const Array& weights) {
  return static_cast<bool>(ask(ir::WeightedGaps{false}, {&a, &b, &weights}));
}

std::optional<Array> weighted_gaps(const Array& a, const Array& b, const Array& weights) {
  Array flipped = weights;
  std::swap(flipped.layout.shape.back(), flipped.layout.shape[weights.rank() - 2]);
  std::swap(flipped.layout.strides.back(), flipped.layout.strides[weights.rank() - 2]);
  const bool is_transposed = flipped.layout.is_contiguous();
  return ask(ir::WeightedGaps{is_transposed}, {&a, &b, is_transposed ? &flipped : &weights})
      .result({a.shape(), compute_type(a.dtype())}, pairs_work(a, b));
}

}  // namespace plait::kernels
