#include "ir/descriptors/pool.hpp"
#include "primitives/images/pooling.hpp"
#include "primitives/kernels/call.hpp"

namespace plait {
namespace {

/// The places of the maxima of `x[planes, depth, rows, columns]`.
struct BoxArgmax {
  std::array<int64_t, 3> longest;

  std::optional<Tensor> kernel(In x, In depths, In rows, In columns) const {
    return wrap_found(
        kernels::ask(ir::BoxArgmax{}, {&array_of(x), &array_of(depths), &array_of(rows), &array_of(columns)})
            .result({{x.size(0), depths.size(1), rows.size(1), columns.size(1)}, int64}));
  }

  Tensor twin(In x, In depths, In rows, In columns) const {
    // A short range repeats its last place. The boxes lie along dimensions 1 to 3, and their places along 4 to 6.
    const auto along = [&](In bounds, int64_t d) {
      Shape shape{x.size(0), 1, 1, 1, 1, 1, 1};
      shape[1 + d] = bounds.size(1);
      shape[4 + d] = longest[d];
      const Tensor steps = arange(longest[d], {.device = x.device()});
      return minimum(bounds.narrow(2, 0, 1) + steps, bounds.narrow(2, 1, 1) - 1).reshape(shape);
    };
    const Tensor places = ((along(depths, 0) * x.size(2) + along(rows, 1)) * x.size(3) + along(columns, 2)).flatten(4);
    const Tensor values = gather(x.flatten(1), 1, places.flatten(1)).reshape(places.shape());
    // Ties rank below zero in reverse order, and NaNs above it.
    const Tensor rank =
        where(isnan(values), places, where(values == values.amax(4, true), -1 - places, INT64_MIN)).amax(4);
    return where(rank < 0, -1 - rank, rank);
  }

  Tensor batched(const Batcher& batch, In x, In depths, In rows, In columns) const {
    return batch.unmerged(
        compute(*this, batch.merged(x), batch.merged(depths), batch.merged(rows), batch.merged(columns)), x.size(0));
  }
};

}  // namespace

ValuesAndIndices box_maxima(In x, std::vector<Ranges> ranges) {
  const int64_t first = x.ndim() - std::ssize(ranges);
  Shape shape(x.shape().begin(), x.shape().begin() + first), volumes{numel(shape)};
  volumes.resize(4 - ranges.size(), 1);
  for (std::size_t d = 0; d < ranges.size(); ++d) {
    shape.push_back(ranges[d].bounds.size(1));
    volumes.push_back(x.size(first + d));
  }
  while (ranges.size() < 3) ranges.insert(ranges.begin(), {arange(2, {.device = x.device()}).view({1, 1, 2}), 1});
  const auto bounds = [&](int d) { return ranges[d].bounds.expand({volumes[0], -1, 2}); };
  const BoxArgmax argmax{{ranges[0].longest, ranges[1].longest, ranges[2].longest}};
  const Tensor planes = x.reshape(volumes);
  const Tensor places = compute(argmax, planes, bounds(0), bounds(1), bounds(2)).flatten(1);
  return {standalone(gather(planes.flatten(1), 1, places).reshape(shape)), standalone(places.reshape(shape))};
}

}  // namespace plait
