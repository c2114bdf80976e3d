// Sorts, and searches in sorted sequences.

#include "primitives/selection/search.hpp"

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

}  // namespace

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

ValuesAndIndices topk(In x, int64_t k, Dim dim, Flag largest) {
  const std::size_t d = wrap_dim("topk", dim, x.ndim());
  const int64_t length = x.ndim() == 0 ? 1 : x.size(d);
  if (k < 0 || k > length) fail<ValueError>("topk: cannot take {} from a dimension of size {}", k, length);
  return first_in_order("topk", x, d, largest, k);
}

}  // namespace plait
