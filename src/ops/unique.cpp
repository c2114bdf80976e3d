// Distinct elements and slices, found by sorting, or by counting.

#include <plait/ops/search.hpp>

#include "primitives/selection/count.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/support/slabs.hpp"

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
  Tensor ranks() const {
    Tensor ranks = empty_like(order_);
    Tensor last;
    for (int64_t begin = 0, length = order_.size(-1); begin < length; begin += kSlabElements) {
      const int64_t count = std::min(kSlabElements, length - begin);
      const Tensor running =
          starts_.narrow(-1, begin, count).cumsum(-1).add_(last.defined() ? Operand(last) : Operand(-1));
      ranks.scatter_(-1, order_.narrow(-1, begin, count), running);
      last = running.narrow(-1, count - 1, 1).clone();
    }
    return ranks;
  }

  // For a vector of keys.
  Tensor starts() const { return nonzero_places(starts_); }
  Tensor keys() const { return masked_select(sorted_, starts_); }
  Tensor places_before_sorting(In places) const { return order_.index_select(0, places); }

 private:
  Tensor sorted_;
  Tensor order_;
  Tensor starts_;
};

/// A key for each column of `keys`, which sort as the columns do. Each round merges neighbouring coordinates by their
/// ranks, so that long columns take few rounds.
Tensor merged_keys(Tensor keys) {
  const int64_t count = keys.size(1);
  while (keys.size(0) > 1) {
    Tensor ranks = EqualRuns(keys).ranks();
    if (ranks.size(0) % 2 == 1) ranks = cat({ranks, ranks.new_zeros({1, count})});
    const Tensor pairs = ranks.view({-1, 2, count});
    keys = pairs.select(1, 0) * count + pairs.select(1, 1);
  }
  return keys.select(0, 0);
}

/// A key for each slice along `dim`, which sort as the slices do.
Tensor slice_keys(In x, std::size_t dim) {
  const int64_t count = x.size(dim);
  if (x.numel() == 0) return x.new_zeros({count});
  if (x.numel() == count) return x.flatten();
  if (count > INT32_MAX) fail<ShapeError>("unique: cannot compare as many as {} slices", count);
  const Tensor columns = x.movedim(dim, -1);
  // The first few coordinates often tell all the slices apart.
  constexpr int64_t kFew = 8;
  if (x.numel() / count > 4 * kFew) {
    Tensor first = columns;
    while (first.ndim() > 2) first = first.select(0, 0);
    Tensor ranks = EqualRuns(merged_keys(first.narrow(0, 0, std::min(kFew, first.size(0))))).ranks();
    if (ranks.max().item<int64_t>() == count - 1) return ranks;
  }
  // A rank takes many times the memory of a coordinate.
  const Slabs slabs(columns.shape(), dim_bit(x.ndim() - 1), slab_elements(x.device()) / 4);
  Tensor keys;
  bool are_distinct = false;
  slabs.for_each([&](const Slab& slab) {
    if (keys.defined() && !are_distinct) {
      keys = EqualRuns(keys).ranks();
      are_distinct = keys.max().item<int64_t>() == count - 1;
    }
    if (are_distinct) return;
    const Tensor next = merged_keys(slab.of(columns).reshape({-1, count}));
    keys = keys.defined() ? keys * count + EqualRuns(next).ranks() : next;
  });
  return keys;
}

/// The gaps between the ascending `starts`, and from the last to `end`.
Tensor run_lengths(In starts, int64_t end) {
  Tensor lengths = empty_like(starts);
  if (const int64_t rest = starts.numel() - 1; rest >= 0) {
    lengths.narrow(0, 0, rest).copy_(starts.narrow(0, 1, rest) - starts.narrow(0, 0, rest));
    lengths.narrow(0, rest, 1).copy_(end - starts.narrow(0, rest, 1));
  }
  return lengths;
}

/// For integers that span at most twice as many numbers as there are of them, a table of those numbers is quicker than
/// a sort.
std::optional<UniqueParts> unique_by_counting(In x, bool wants_all) {
  if (!is_integer(x.dtype()) || x.dtype() == uint64 || x.numel() == 0 || !counts_quickly(x, 2 * x.numel())) return {};
  const auto least = x.min().item<int64_t>();
  const std::uint64_t span = static_cast<std::uint64_t>(x.max().item<int64_t>()) - least;
  if (span / 2 >= static_cast<std::uint64_t>(x.numel())) return {};
  const Tensor counts = count_values("unique", x, least, static_cast<int64_t>(span) + 1);
  const Tensor present = nonzero_places(counts);
  const Tensor values = (present + least).to(x.dtype());
  if (!wants_all) return UniqueParts{values, {}, {}, {}};
  const Tensor ranks = empty_like(counts).scatter_(0, present, coordinates(present.shape(), 0, x.device()));
  const Tensor inverse = ranks.index_select(0, x.flatten().to(int64) - least);
  // Of several writes to a place the last wins, so they go backwards.
  const Tensor backwards = inverse[slice({}, {}, -1)];
  const Tensor first = empty_like(present).scatter_(0, backwards, positions(layout_of(backwards), x.device()));
  return UniqueParts{values, first, standalone(inverse.view(x.shape())), counts.index_select(0, present)};
}

UniqueParts find_unique(In x, std::optional<Dim> dim, bool wants_all) {
  if (dim && x.ndim() == 0) fail<DimensionError>("unique: a 0-d tensor has no dimension {}", int64_t{*dim});
  const std::size_t d = dim ? wrap_dim("unique", *dim, x.ndim()) : 0;
  if (const std::optional<UniqueParts> parts = dim ? std::nullopt : unique_by_counting(x, wants_all)) return *parts;
  const Tensor items = dim ? x : x.flatten();
  Tensor starts, indices, inverse;
  {
    const EqualRuns runs(slice_keys(items.detach(), d));
    if (!wants_all && !dim && !is_recorded(x)) return {runs.keys(), {}, {}, {}};
    if (wants_all) inverse = dim ? runs.ranks() : standalone(runs.ranks().view(x.shape()));
    starts = runs.starts();
    indices = runs.places_before_sorting(starts);
  }
  const Tensor counts = wants_all ? run_lengths(std::exchange(starts, {}), items.size(d)) : Tensor();
  return {items.index_select(d, indices), indices, inverse, counts};
}

UniqueParts find_runs(In x, std::optional<Dim> dim, bool wants_all) {
  constexpr const char* kName = "unique_consecutive";
  if (dim && x.ndim() == 0) fail<DimensionError>("{}: a 0-d tensor has no dimension {}", kName, int64_t{*dim});
  const std::size_t d = dim ? wrap_dim(kName, *dim, x.ndim()) : 0;
  const Tensor items = dim ? x : x.flatten();
  const int64_t count = items.size(d);
  const Tensor is_start = x.new_ones({count}, {bool_});
  if (count > 1) {
    const Tensor differs = items.narrow(d, 1, count - 1) != items.narrow(d, 0, count - 1);
    is_start.narrow(0, 1, count - 1)
        .copy_(items.ndim() == 1 ? differs : differs.any(dims_besides(x.shape(), dim_bit(d))));
  }
  if (!wants_all && items.ndim() == 1) return {masked_select(items, is_start), {}, {}, {}};
  const Tensor starts = nonzero_places(is_start), values = items.index_select(d, starts);
  if (!wants_all) return {values, {}, {}, {}};
  if (count > 0) is_start.select(0, 0).fill_(false);
  const Tensor inverse = is_start.cumsum(0);
  return {values, starts, dim ? inverse : standalone(inverse.view(x.shape())), run_lengths(starts, count)};
}

}  // namespace

Tensor unique(In x, UniqueOptions options) { return find_unique(x, options.dim, false).values; }

UniqueParts unique_all(In x, UniqueOptions options) { return find_unique(x, options.dim, true); }

Tensor unique_consecutive(In x, UniqueOptions options) { return find_runs(x, options.dim, false).values; }

UniqueParts unique_consecutive_all(In x, UniqueOptions options) { return find_runs(x, options.dim, true); }

}  // namespace plait
