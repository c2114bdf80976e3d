// Sorts, and searches in sorted sequences.

#include "primitives/selection/search.hpp"

#include <plait/ops/order.hpp>
#include <plait/ops/search.hpp>

#include "primitives/selection/pick.hpp"
#include "primitives/selection/sort.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

bool searches_right(const char* name, const SearchOptions& options) {
  if (!options.side.empty() && options.side != "left" && options.side != "right")
    fail<ValueError>(R"({}: side is "{}", not "left" or "right")", name, options.side);
  if (options.side == "left" && options.right) fail<ValueError>(R"({}: side is "left", but right is true)", name);
  return options.right || options.side == "right";
}

Tensor search_rows(const char* name, In sequence, const Operand& values, const SearchOptions& options) {
  const bool right = searches_right(name, options);
  const Tensor* wanted = values.tensor();
  const Shape shape = wanted != nullptr ? wanted->shape() : Shape();
  if (sequence.ndim() == 0) fail<DimensionError>("{}: the sequence needs a dimension, but is 0-d", name);
  if (sequence.ndim() > 1 && (shape.size() != sequence.shape().size() ||
                              !std::equal(shape.begin(), shape.end() - 1, sequence.shape().begin())))
    fail<ShapeError>("{}: the sequence {} must be a vector, or match the values {} in all but the last dimension", name,
                     sequence.shape(), shape);
  if (options.out_int32 && sequence.size(-1) > INT32_MAX)
    fail<ValueError>("{}: int32 cannot hold places up to {}", name, sequence.size(-1));
  if (wanted != nullptr) (shape.empty() ? check_same_device_or_cpu : check_same_device)(name, sequence, *wanted);

  const Unrecorded guard;
  // The places are found as int64.
  if (const Slabs slabs{shape, sequence.ndim() > 1 ? dim_bit(shape.size() - 1) : 0, slab_elements(sequence.device())};
      options.out_int32 && !slabs.is_single()) {
    const auto search = [&](In rows, In part) { return search_rows(name, rows, part, {.right = right}).to(int32); };
    if (sequence.ndim() > 1) return by_slabs(slabs, search, sequence, *wanted);
    return by_slabs(
        slabs, [&, row = sequence.contiguous()](In part) { return search(row, part); }, *wanted);
  }
  return places_in_sorted(name, sequence, values, right).to(options.out_int32 ? int32 : int64);
}

Tensor is_among(const Operand& elements, const Operand& tests) {
  const auto is_one_value = [](const Operand& x) { return x.tensor() == nullptr || x.tensor()->ndim() == 0; };
  if (is_one_value(tests)) return eq(elements, tests);
  if (is_one_value(elements)) return eq(elements, tests).any();
  const Tensor& x = *elements.tensor();
  const Tensor candidates = tests.tensor()->flatten();
  check_same_device("isin", x, candidates);
  // A sort and a search cost about as much as this many comparisons, for each element and for a call.
  constexpr int64_t kMostCompared = 32, kMostPairs = 4096;
  const int64_t count = candidates.numel();
  if (count <= kMostCompared || x.numel() <= kMostPairs / count)
    return standalone((candidates.unsqueeze(1) == x.flatten()).any(0).view(x.shape()));
  const Tensor sorted = candidates.sort().values;
  const auto search = [&](In part) {
    const Tensor places = minimum(places_in_sorted("isin", sorted, part, false), count - 1);
    return sorted.index_select(0, places.flatten()).view(part.shape()) == part;
  };
  return by_slabs(slabs_of(x, 0), search, x);
}

}  // namespace

Tensor isin(const Operand& elements, const Operand& test_elements, IsinOptions options) {
  const Tensor found = unrecorded([&] { return is_among(elements, test_elements); });
  return (options.invert ? ~found : found).contiguous();
}

Tensor searchsorted(In sequence, const Operand& values, SearchOptions options) {
  return search_rows("searchsorted", sequence, values, options);
}

Tensor searchsorted(In sequence, const Operand& values, In sorter, SearchOptions options) {
  constexpr const char* kName = "searchsorted";
  if (sorter.shape() != sequence.shape())
    fail<ShapeError>("{}: the sorter has shape {}, but the sequence {}", kName, sorter.shape(), sequence.shape());
  if (sequence.ndim() == 0) return searchsorted(sequence, values, options);
  const Picks order = along(kName, sorter.shape(), sorter.ndim() - 1, as_indices(kName, sequence, sorter));
  return searchsorted(take(sequence.detach(), order), values, options);
}

Tensor bucketize(const Operand& x, In boundaries, SearchOptions options) {
  check_rank("bucketize", "the boundaries", boundaries, 1);
  return search_rows("bucketize", boundaries, x, options);
}

ValuesAndIndices sort(In x, Dim dim, Flag descending) {
  return first_in_order("sort", x, wrap_dim("sort", dim, x.ndim()), descending, {});
}

Tensor argsort(In x, Dim dim, Flag descending) {
  return first_in_order("argsort", x.detach(), wrap_dim("argsort", dim, x.ndim()), descending, {}).indices;
}

Tensor msort(In x) { return first_in_order("msort", x, 0, false, {}).values; }

ValuesAndIndices topk(In x, int64_t k, Dim dim, Flag largest) {
  const std::size_t d = wrap_dim("topk", dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.size(d);
  if (k < 0 || k > length) fail<ValueError>("topk: cannot take {} from a dimension of size {}", k, length);
  return first_in_order("topk", x, d, largest, k);
}

}  // namespace plait
