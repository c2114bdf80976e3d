// Binary search. Without the CPU's kernel, each halving is one gather and one fused pass for all values at once.

#include <cmath>

#include "primitives/kernels/search.hpp"
#include "primitives/pick.hpp"
#include "primitives/slabs.hpp"

namespace plait {
namespace {

bool searches_right(const char* name, const SearchOptions& options) {
  if (!options.side.empty() && options.side != "left" && options.side != "right")
    fail<ValueError>(R"({}: side is "{}", not "left" or "right")", name, options.side);
  if (options.side == "left" && options.right) fail<ValueError>(R"({}: side is "left", but right is true)", name);
  return options.right || options.side == "right";
}

/// Whether `element` lies before the place of `value`, with NaN as the largest.
Tensor lies_before(In element, const Operand& value, bool right) {
  if (!is_floating_point(result_type({element, value}))) return right ? le(element, value) : lt(element, value);
  return right ? le(element, value) | ne(value, value) : ~ge(element, value) & ~isnan(element);
}

/// The places of `values` in the rows of `sequence`; `shape` has the same rank.
Tensor bisect(const char* name, In sequence, const Operand& values, const Shape& shape, bool right) {
  const int64_t length = sequence.size(-1);
  // The answer is one of the `count` places from `first` on.
  Tensor first = sequence.new_zeros(shape, {int64});
  for (int64_t count = length + 1; count > 1; count -= count / 2) {
    const int64_t half = count / 2;
    const Tensor ahead = sequence.narrow(-1, half - 1, length - half + 1);
    const Tensor middle = take(ahead, along(name, shape, shape.size() - 1, first));
    first.add_(lies_before(middle, values, right).to(int64) * half);
  }
  return first;
}

/// The places by a kernel, which compares in one dtype. Undefined where that would not do, or there is none.
Tensor search_by_kernel(const char* name, In sequence, const Operand& values, bool right) {
  const Tensor* wanted = values.tensor();
  if (sequence.numel() == 0 || (wanted != nullptr && wanted->numel() == 0)) return {};
  DType dtype = result_type({sequence, values});
  if (wanted == nullptr && !is_floating_point(dtype)) {
    const double number = values.number().to<double>();
    if (round_to(dtype, values.number()).to<double>() != number || std::abs(number) >= 0x1p63) return {};
  } else if (wanted != nullptr && !is_half(dtype)) {
    dtype = operand_type(name, dtype, {sequence, values});
  }
  auto places =
      kernels::search_sorted(array_of(sequence), array_of(to_tensor(values, dtype, sequence.device())), dtype, right);
  return places ? wrap(std::move(*places)) : Tensor();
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
  if (wanted != nullptr && !(shape.empty() && wanted->device().is_cpu())) check_same_device(name, sequence, *wanted);

  const NoGrad guard;
  const DType dtype = options.out_int32 ? int32 : int64;
  // The places are found as int64.
  if (const Slabs slabs{shape, sequence.ndim() > 1 ? dim_bit(shape.size() - 1) : 0, slab_elements(sequence.device())};
      options.out_int32 && !slabs.is_single()) {
    const auto search = [&](In rows, In part) { return search_rows(name, rows, part, {.right = right}).to(int32); };
    if (sequence.ndim() > 1) return by_slabs(slabs, search, sequence, *wanted);
    return by_slabs(
        slabs, [&, row = sequence.contiguous()](In part) { return search(row, part); }, *wanted);
  }
  if (const Tensor places = search_by_kernel(name, sequence, values, right); places.defined()) return places.to(dtype);
  const Tensor rows = sequence.ndim() == 1 && shape.size() > 1 ? wanted->flatten() : Tensor();
  // A number or a 0-d tensor stays one, so that it is promoted as one.
  const Tensor places = rows.defined() ? bisect(name, sequence, rows, rows.shape(), right)
                                       : bisect(name, sequence, values, shape.empty() ? Shape{1} : shape, right);
  return standalone(places.view(shape).to(dtype));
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

}  // namespace plait
