// Tensors made from a rule: constants, ranges and grids.

#include <plait/ops/creation.hpp>

#include "core/limits.hpp"
#include "primitives/common.hpp"
#include "primitives/support/devices.hpp"

#include <algorithm>
#include <cmath>

namespace plait {
namespace {

Device device_of(const TensorOptions& options) { return options.device.value_or(get_default_device()); }

Tensor filled(const char* name, const Shape& shape, Scalar value, DType natural, const TensorOptions& options,
              In like = {}) {
  check_shape(name, shape);
  const DType dtype = options.dtype.value_or(natural);
  check_storable(name, value, dtype);
  return as_leaf(constant(shape, value, dtype, device_of(options), like), options.requires_grad);
}

/// 0, 1, ... in the most precise floating dtype that the device has.
Tensor counting(const char* name, int64_t count, Device device) {
  check_shape(name, {count});
  return coordinates({count}, 0, device).to(widest_float(device));
}

Tensor integer_range(int64_t start, int64_t end, int64_t step, DType dtype, Device device) {
  // Unsigned, because the distance may be beyond int64.
  const auto distance = step > 0 ? static_cast<std::uint64_t>(end) - start : static_cast<std::uint64_t>(start) - end;
  const auto stride = step > 0 ? static_cast<std::uint64_t>(step) : -static_cast<std::uint64_t>(step);
  const auto count =
      static_cast<int64_t>(std::min<std::uint64_t>(distance / stride + (distance % stride != 0), INT64_MAX));
  check_shape("arange", {count});
  if (count > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange", static_cast<int64_t>(start + static_cast<std::uint64_t>(step) * (count - 1)), dtype);
  }
  Tensor values = coordinates({count}, 0, device);
  if (step != 1) values = values * step;
  return (start != 0 ? values + start : values).to(dtype);
}

/// As in PyTorch, a range of integers starts from a whole number and steps or ends by one.
double bound_for(DType dtype, double bound) { return is_integer(dtype) ? std::trunc(bound) : bound; }

Tensor evenly_spaced(const char* name, double first, double final, int64_t steps, const TensorOptions& options) {
  if (steps < 0) fail<ValueError>("{}: the number of steps must not be negative, but is {}", name, steps);
  const DType dtype = options.dtype.value_or(get_default_dtype());
  const double start = bound_for(dtype, first);
  const double end = bound_for(dtype, final);
  const Tensor place = counting(name, steps, device_of(options));
  if (steps <= 1) return full_like(place, start);
  // Between far ends, a single step overflows.
  if (steps == 2) return where(place == 0, full_like(place, start), end);
  // Each half counts from its own end, so that both ends are exact.
  const auto last = static_cast<double>(steps - 1);
  const double step = std::isinf(end - start) ? end / last - start / last : (end - start) / last;
  return where(place < last / 2, start + place * step, end - (last - place) * step);
}

Tensor with_strides(const Shape& shape, const Shape& strides, const TensorOptions& options, In like) {
  const Layout layout(shape, strides, 0);
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0; }))
    fail<ValueError>("empty_strided: the strides {} must not be negative", strides);
  check_within("empty_strided", layout, kMostElements);
  const Tensor room = uninitialized({layout.numel() == 0 ? 0 : layout.reach().last + 1},
                                    options.dtype.value_or(get_default_dtype()), device_of(options), like);
  return as_leaf(standalone(room.as_strided(shape, strides)), options.requires_grad);
}

}  // namespace

Tensor empty(const Shape& shape, const TensorOptions& options) {
  check_shape("empty", shape);
  const DType dtype = options.dtype.value_or(get_default_dtype());
  return as_leaf(uninitialized(shape, dtype, device_of(options)), options.requires_grad);
}

Tensor empty_strided(const Shape& shape, const Shape& strides, const TensorOptions& options) {
  return with_strides(shape, strides, options, {});
}

Tensor new_empty_strided(In x, const Shape& shape, const Shape& strides, const TensorOptions& options) {
  return with_strides(shape, strides, like(x, options), x);
}

Tensor empty_permuted(const Shape& shape, const Dims& order, const TensorOptions& options) {
  check_shape("empty_permuted", shape);
  if (order.size() != shape.size())
    fail<DimensionError>("empty_permuted: {} does not name each dimension of shape {}", order, shape);
  wrap_dims("empty_permuted", order, shape.size());
  Shape strides = shape;
  int64_t stride = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const std::size_t d = wrap_dim("empty_permuted", order[i], shape.size());
    strides[d] = std::exchange(stride, stride * std::max<int64_t>(shape[d], 1));
  }
  return with_strides(shape, strides, options, {});
}

Tensor scalar_tensor(Scalar value, const TensorOptions& options) {
  return filled("scalar_tensor", {}, value, get_default_dtype(), options);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) {
  return filled("zeros", shape, 0, get_default_dtype(), options);
}

Tensor ones(const Shape& shape, const TensorOptions& options) {
  return filled("ones", shape, 1, get_default_dtype(), options);
}

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  return filled("full", shape, value, result_type({value}), options);
}

Tensor zeros_like(In x, const TensorOptions& options) { return ordered_as({x}, x.new_zeros(x.shape(), options)); }
Tensor ones_like(In x, const TensorOptions& options) { return ordered_as({x}, x.new_ones(x.shape(), options)); }
Tensor full_like(In x, Scalar value, const TensorOptions& options) {
  return ordered_as({x}, x.new_full(x.shape(), value, options));
}

Tensor Tensor::new_empty(const Shape& shape, const TensorOptions& options) const {
  check_shape("empty", shape);
  const TensorOptions own = like(*this, options);
  return as_leaf(uninitialized(shape, *own.dtype, *own.device, *this), own.requires_grad);
}
Tensor Tensor::new_zeros(const Shape& shape, const TensorOptions& options) const {
  return filled("zeros", shape, 0, dtype(), like(*this, options), *this);
}
Tensor Tensor::new_ones(const Shape& shape, const TensorOptions& options) const {
  return filled("ones", shape, 1, dtype(), like(*this, options), *this);
}
Tensor Tensor::new_full(const Shape& shape, Scalar value, const TensorOptions& options) const {
  return filled("full", shape, value, dtype(), like(*this, options), *this);
}

Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options) {
  const auto from = start.to<double>();
  const auto to = end.to<double>();
  const auto by = step.to<double>();
  const bool is_whole = start.dtype() != float64 && end.dtype() != float64 && step.dtype() != float64;
  const DType dtype = options.dtype.value_or(is_whole ? int64 : get_default_dtype());
  check_not_bool("arange", dtype);
  const bool ascends = is_whole ? end.to<int64_t>() > start.to<int64_t>() : to > from;
  const bool descends = is_whole ? end.to<int64_t>() < start.to<int64_t>() : to < from;
  if (!std::isfinite(from) || !std::isfinite(to) || !(by > 0 ? !descends : by < 0 && !ascends))
    fail<ValueError>("arange: steps of {} do not lead from {} to {}", by, from, to);

  if (is_whole) {
    for (const Scalar number : {start, end, step}) check_fits("arange", number, int64);
    return as_leaf(integer_range(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>(), dtype, device_of(options)),
                   options.requires_grad);
  }
  if (dtype == int64) {
    for (const Scalar number : {start, end, step}) check_fits("arange", number, int64);
    if (std::abs(by) < 1) fail<ValueError>("arange: a step of {} is 0 in int64; use a floating dtype", by);
    return arange(round_to(int64, start), round_to(int64, end), round_to(int64, step), options);
  }
  const Tensor place = counting("arange", convert<int64_t>(std::ceil((to - from) / by)), device_of(options));
  return as_leaf((bound_for(dtype, from) + place * bound_for(dtype, by)).to(dtype), options.requires_grad);
}

Tensor arange(Scalar start, Scalar end, const TensorOptions& options) { return arange(start, end, 1, options); }
Tensor arange(Scalar end, const TensorOptions& options) { return arange(0, end, 1, options); }

Tensor closed_range(double start, double end, double step, const TensorOptions& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  check_not_bool("range", dtype);
  const double from = bound_for(dtype, start), by = bound_for(dtype, step), steps = (bound_for(dtype, end) - from) / by;
  if (!std::isfinite(steps) || !std::isfinite(by) || steps < 0)
    fail<ValueError>("range: steps of {} do not lead from {} to {}", by, start, end);
  const Tensor place = counting("range", convert<int64_t>(steps + 1), device_of(options));
  return as_leaf((from + place * by).to(dtype), options.requires_grad);
}

Tensor linspace(double start, double end, int64_t steps, const TensorOptions& options) {
  const Tensor values = evenly_spaced("linspace", start, end, steps, options);
  return as_leaf(values.to(options.dtype.value_or(get_default_dtype())), options.requires_grad);
}

Tensor logspace(double start, double end, int64_t steps, double base, const TensorOptions& options) {
  const Tensor values = pow(base, evenly_spaced("logspace", start, end, steps, options));
  return as_leaf(values.to(options.dtype.value_or(get_default_dtype())), options.requires_grad);
}

Tensor eye(int64_t size, const TensorOptions& options) { return eye(size, size, options); }

Tensor eye(int64_t rows, int64_t columns, const TensorOptions& options) {
  const Shape shape{rows, columns};
  check_shape("eye", shape);
  if (numel(shape) >= kSmallElements && has_quick_picks(device_of(options))) {
    Tensor identity = zeros(shape, {options.dtype, options.device});
    identity.diagonal().fill_(1);
    return as_leaf(std::move(identity), options.requires_grad);
  }
  const Tensor diagonal = diagonal_band(shape, 0, 0, device_of(options));
  return as_leaf(diagonal.to(options.dtype.value_or(get_default_dtype())).contiguous(), options.requires_grad);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridOptions options) {
  if (options.indexing != "ij" && options.indexing != "xy")
    fail<ValueError>(R"(meshgrid: indexing must be "ij" or "xy", not "{}")", options.indexing);
  if (vectors.empty()) fail<ValueError>("meshgrid: needs at least one tensor");
  const bool swaps = options.indexing == "xy" && vectors.size() > 1;
  const auto dim_of = [&](std::size_t i) { return swaps && i < 2 ? 1 - i : i; };
  Shape shape;
  for (std::size_t d = 0; d < vectors.size(); ++d) {
    const Tensor& vector = vectors[dim_of(d)];
    if (vector.ndim() > 0) check_rank("meshgrid", "each tensor", vector, 1);
    check_alike("meshgrid", vectors[0], vector);
    shape.push_back(vector.numel());
  }
  std::vector<Tensor> grids;
  for (const Tensor& vector : vectors) {
    Shape along;
    along.resize(shape.size(), 1);
    along[dim_of(grids.size())] = vector.numel();
    grids.push_back(vector.view(along).expand(shape));
  }
  return grids;
}

}  // namespace plait
