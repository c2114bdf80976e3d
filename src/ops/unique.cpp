// Distinct elements and slices, found by sorting, or by counting.

#include "fusion/search.hpp"
#include "ops/pick.hpp"
#include "ops/view.hpp"

namespace plait {
namespace {

/// The runs of equal keys in each sorted row.
class EqualRuns {
 public:
  explicit EqualRuns(In keys) {
    const auto [sorted, order] = keys.sort();
    sorted_ = sorted;
    order_ = order;
    starts_ = ones_like(keys, {bool_});
    if (const int64_t rest = keys.size(-1) - 1; rest > 0)
      starts_.narrow(-1, 1, rest).copy_(sorted.narrow(-1, 1, rest) != sorted.narrow(-1, 0, rest));
  }

  /// For each key, the number of its run.
  Tensor ranks() const { return empty_like(order_).scatter_(-1, order_, starts_.cumsum(-1) - 1); }

  // For a vector of keys.
  Tensor starts() const { return nonzero_places(starts_); }
  Tensor keys() const { return masked_select(sorted_, starts_); }
  Tensor places_before_sorting(In places) const { return order_.index_select(0, places); }

 private:
  Tensor sorted_;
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

/// For integers that span at most twice as many numbers as there are of them, a table of those numbers is quicker than
/// a sort.
std::optional<UniqueParts> unique_by_counting(In x, bool wants_all) {
  if (!x.device().is_cpu() || !is_integer(x.dtype()) || x.dtype() == uint64 || x.numel() == 0) return {};
  const auto least = x.min().item<int64_t>();
  const std::uint64_t span = static_cast<std::uint64_t>(x.max().item<int64_t>()) - least;
  if (span / 2 >= static_cast<std::uint64_t>(x.numel())) return {};
  const Tensor counts = wrap(fusion::count_values(array_of(x), least, static_cast<int64_t>(span) + 1));
  const Tensor present = nonzero_places(counts);
  const Tensor values = (present + least).to(x.dtype());
  if (!wants_all) return UniqueParts{values, {}, {}, {}};
  const Tensor ranks = empty_like(counts).scatter_(0, present, coordinates(present.shape(), 0, Device()));
  const Tensor inverse = ranks.index_select(0, x.flatten().to(int64) - least);
  // Of several writes to a place the last wins, so they go backwards.
  Array backwards = array_of(inverse);
  take_range(backwards.layout, 0, x.numel() - 1, x.numel(), -1);
  const Tensor places = wrap(fusion::positions(backwards.layout, Device()));
  const Tensor first = empty_like(present).scatter_(0, wrap(std::move(backwards)), places);
  return UniqueParts{values, first, standalone(inverse.view(x.shape())), counts.index_select(0, present)};
}

UniqueParts find_unique(In x, std::optional<Dim> dim, bool wants_all) {
  if (dim && x.ndim() == 0) fail<DimensionError>("unique: a 0-d tensor has no dimension {}", int64_t{*dim});
  const std::size_t d = dim ? wrap_dim("unique", *dim, x.ndim()) : 0;
  if (const std::optional<UniqueParts> parts = dim ? std::nullopt : unique_by_counting(x, wants_all)) return *parts;
  const Tensor items = dim ? x : x.flatten();
  const EqualRuns runs(slice_keys(items.detach(), d));
  if (!wants_all && !dim && !is_recorded(x)) return {runs.keys(), {}, {}, {}};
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
