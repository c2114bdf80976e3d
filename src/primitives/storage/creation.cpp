#include "array/result_order.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

std::span<const BatchDim> examples_in(In like) {
  return like.defined() ? dims_in(example_of(like).batch) : std::span<const BatchDim>();
}

}  // namespace

Tensor uninitialized(const Shape& shape, DType dtype, Device device, In like) {
  return for_each_example(examples_in(like), shape, [&](const Shape& all) { return empty_array(all, dtype, device); });
}

Tensor uninitialized(const Shape& shape, const Shape& strides, DType dtype, Device device, In like) {
  Tensor y = uninitialized(shape, dtype, device, like);
  if (!strides.empty()) impl_of(y).array.layout.strides = strides;
  return y;
}

Tensor empty_like(In x, const TensorOptions& options) {
  const TensorOptions own = like(x, options);
  return as_leaf(uninitialized(x.shape(), permuted_strides(example_of(x)), *own.dtype, *own.device, x),
                 own.requires_grad);
}

Tensor constant(const Shape& shape, Scalar value, DType dtype, Device device, In like) {
  return for_each_example(examples_in(like), shape,
                          [&](const Shape& all) { return fusion::full(all, value, dtype, device); });
}

Tensor positions(const Layout& layout, Device device) { return wrap(fusion::positions(layout, device)); }

Tensor coordinates(const Shape& shape, std::size_t dim, Device device) {
  Layout layout{shape, {}, 0};
  layout.strides.resize(shape.size(), 0);
  if (!shape.empty()) layout.strides[dim] = 1;
  return positions(layout, device);
}

Tensor diagonal_band(const Shape& shape, int64_t lowest, int64_t highest, Device device) {
  const std::size_t rank = shape.size();
  const int64_t rows = shape[rank - 2], columns = shape[rank - 1];
  const auto is_within = [&](In diagonals) {
    if (lowest == highest) return diagonals == lowest;
    return lowest <= -rows      ? diagonals <= highest
           : highest >= columns ? diagonals >= lowest
                                : (diagonals >= lowest) & (diagonals <= highest);
  };
  constexpr int64_t kLeastSide = 16;
  // Reading a byte is several times quicker for the CPU than comparing two int64, once a matrix has many of them.
  if (!device.is_cpu() || std::min(rows, columns) < kLeastSide || numel(shape) == 0)
    return is_within(coordinates(shape, rank - 1, device) - coordinates(shape, rank - 2, device));
  const Tensor line = is_within(positions({{rows + columns - 1}, {1}, 1 - rows}, device));
  return wrap(array_of(line).with_layout({{rows, columns}, {-1, 1}, rows - 1}));
}

Tensor to_tensor(const Operand& x, DType dtype, Device device) {
  return x.tensor() != nullptr ? *x.tensor() : constant({}, x.number(), dtype, device);
}

}  // namespace plait
