// Distinct elements and slices, found by sorting.

#include "ops/pick.hpp"

namespace plait {
namespace {

/// The runs of equal keys in each sorted row.
class EqualRuns {
 public:
  explicit EqualRuns(In keys) {
    const auto [sorted, order] = keys.sort();
    order_ = order;
    starts_ = ones_like(keys, {bool_});
    if (const int64_t rest = keys.size(-1) - 1; rest > 0)
      starts_.narrow(-1, 1, rest).copy_(sorted.narrow(-1, 1, rest) != sorted.narrow(-1, 0, rest));
  }

  /// For each key, the number of its run.
  Tensor ranks() const { return empty_like(order_).scatter_(-1, order_, starts_.cumsum(-1) - 1); }

  // For a vector of keys.
  Tensor starts() const { return nonzero_places(starts_); }
  Tensor places_before_sorting(In places) const { return order_.index_select(0, places); }

 private:
  Tensor order_;
  Tensor starts_;
};

/// A key for each slice along `dim`, which sort as the slices do. Each round merges neighbouring coordinates by their
/// ranks, so that long slices take few rounds.
Tensor slice_keys(In x, std::size_t dim) {
  const int64_t count = x.size(dim);
  if (x.numel() == 0) return x.new_zeros({count});
  if (x.numel() == count) return x.flatten();
  if (count > INT32_MAX) fail<ShapeError>("unique: cannot compare as many as {} slices", count);
  Tensor keys = x.movedim(dim, -1).reshape({-1, count});
  while (keys.size(0) > 1) {
    Tensor ranks = EqualRuns(keys).ranks();
    if (ranks.size(0) % 2 == 1) ranks = cat({ranks, ranks.new_zeros({1, count})});
    const Tensor pairs = ranks.view({-1, 2, count});
    keys = pairs.select(1, 0) * count + pairs.select(1, 1);
  }
  return keys.select(0, 0);
}

UniqueParts find_unique(In x, std::optional<Dim> dim, bool wants_all) {
  if (dim && x.ndim() == 0) fail<DimensionError>("unique: a 0-d tensor has no dimension {}", int64_t{*dim});
  const std::size_t d = dim ? wrap_dim("unique", *dim, x.ndim()) : 0;
  const Tensor items = dim ? x : x.flatten();
  const EqualRuns runs(slice_keys(items.detach(), d));
  const Tensor starts = runs.starts();
  const Tensor indices = runs.places_before_sorting(starts);
  const Tensor values = items.index_select(d, indices);
  if (!wants_all) return {values, {}, {}, {}};
  const Tensor inverse = dim ? runs.ranks() : standalone(runs.ranks().view(x.shape()));
  return {values, indices, inverse, diff(starts, 1, 0, {}, items.size(d))};
}

}  // namespace

Tensor unique(In x, UniqueOptions options) { return find_unique(x, options.dim, false).values; }

UniqueParts unique_all(In x, UniqueOptions options) { return find_unique(x, options.dim, true); }

}  // namespace plait
