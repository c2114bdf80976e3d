#include <algorithm>
#include <cmath>

#include <plait/ops/order.hpp>
#include <plait/ops/scatter.hpp>
#include <plait/ops/segments.hpp>

#include "primitives/selection/search.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

constexpr const char* kSegmentReduce = "segment_reduce";

double segment_identity(std::string_view reduce) {
  if (reduce == "sum" || reduce == "mean") return 0;
  if (reduce == "prod") return 1;
  if (reduce == "max" || reduce == "min") return reduce == "max" ? -kInfinity : kInfinity;
  fail<ValueError>(R"({}: reduce is "{}", not "sum", "prod", "mean", "max" or "min")", kSegmentReduce, reduce);
}

/// Ascending places along `axis` of `x`, one more than there are segments.
Tensor segment_bounds(In x, int64_t axis, const SegmentOptions& options) {
  const std::optional<Operand>& given = options.offsets ? options.offsets : options.lengths;
  const Tensor* cuts = given ? given->tensor() : nullptr;
  if (cuts == nullptr || !is_integer(cuts->dtype()))
    fail<TypeError>("{}: needs an integer tensor of lengths or of offsets", kSegmentReduce);
  check_same_device_or_cpu(kSegmentReduce, x, *cuts);
  if (cuts->ndim() != axis + 1 || !std::equal(x.shape().begin(), x.shape().begin() + axis, cuts->shape().begin()) ||
      (options.offsets && cuts->size(-1) == 0))
    fail<ShapeError>("{}: lengths or offsets of shape {} do not cut dimension {} of shape {}", kSegmentReduce,
                     cuts->shape(), axis, x.shape());
  const int64_t size = x.size(axis);
  Tensor numbers = cuts->to(x.device(), int64);
  check_each(kSegmentReduce, numbers, (numbers >= 0) & (numbers <= size), "a length or offset must be within the data");
  if (options.offsets) {
    const Tensor lengths = diff(numbers);
    check_each(kSegmentReduce, lengths, lengths >= 0, "a step between offsets must not be negative");
    return numbers;
  }
  Tensor bounds = cat({numbers.new_zeros(ending_in(numbers.shape(), {1})), numbers.cumsum(-1)}, -1);
  const Tensor totals = bounds.select(-1, -1);
  check_each(kSegmentReduce, totals, options.unsafe ? totals <= size : totals == size,
             "the sum of the lengths must be the size of the data");
  return bounds;
}

}  // namespace

Tensor segment_reduce(In x, std::string_view reduce, const SegmentOptions& options) {
  check_floating(kSegmentReduce, x.dtype());
  const double identity = segment_identity(reduce);
  if (x.ndim() == 0) fail<DimensionError>("{}: a 0-d tensor has no dimension to cut", kSegmentReduce);
  const auto axis = static_cast<int64_t>(wrap_dim(kSegmentReduce, options.axis, x.ndim()));
  const Tensor bounds = segment_bounds(x, axis, options);
  const auto for_each_element = [&](Tensor lines) {
    while (lines.ndim() < x.ndim()) lines = lines.unsqueeze(-1);
    return lines;
  };

  // What lies before the first segment and after the last goes to two more places, which are then dropped.
  const int64_t count = bounds.size(-1) - 1;
  const Tensor places = coordinates(ending_in(bounds.shape(), {x.size(axis)}), axis, x.device());
  const Tensor targets = for_each_element(places_in_sorted(kSegmentReduce, bounds, places, true)).expand(x.shape());
  Shape shape = x.shape();
  shape[axis] = count + 2;
  const Tensor wide = widened(x);
  const bool is_extreme = std::isinf(identity);
  Tensor y = scatter_reduce(wide.new_full(shape, identity), axis, targets, wide, reduce == "mean" ? "sum" : reduce,
                            {.include_self = !is_extreme})
                 .narrow(axis, 1, count);

  if (const std::optional<double> initial = options.initial) {
    if (is_extreme) y = where(isnan(y) | (reduce == "max" ? y >= *initial : y <= *initial), y, *initial);
    if (!is_extreme) y = reduce == "prod" ? y * *initial : y + *initial;
  }
  if (reduce == "mean") {
    const Tensor lengths = for_each_element(diff(bounds));
    y = where(lengths > 0, y / maximum(lengths, 1), options.initial.value_or(kNaN));
  }
  return row_major_copy(y.to(x.dtype()));
}

}  // namespace plait
