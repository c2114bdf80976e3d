#include "support/samples.hpp"

#include <algorithm>
#include <cmath>

#include "support/reference.hpp"

namespace plait::test {
namespace {

using Pick = Domain::Pick;

Reals edges(DType dtype) {
  const Real top = highest(dtype);
  if (is_floating_point(dtype))
    return {0, -0., 1, -1, 0.5, -0.5, 2, -2.5, 3, -3, ulp(dtype, 0), top, -top, kInf, -kInf, kNaN};
  const Real width = 8.L * static_cast<Real>(element_size(dtype));
  const Real half = std::floor(top / 2);
  return {0, 1, -1, 2, -2, 3, -7, 11, width - 1, width, 100, half + 2, top - 1, top, lowest(dtype), lowest(dtype) + 1};
}

// The standard distributions differ between libraries, and a seed must give the same data everywhere.
double uniform(Rng& rng, double low, double high) {
  return low + (high - low) * static_cast<double>(rng() >> 11) * 0x1p-53;
}

}  // namespace

Values draw(Rng& rng, DType dtype, const Shape& shape, Domain domain) {
  const bool floating = is_floating_point(dtype);
  const Pick pick = domain.pick;
  if (!floating && pick == Pick::factor) domain = {-3, 3};
  const auto low = static_cast<int64_t>(std::max<Real>(std::floor(domain.low), lowest(dtype)));
  const auto high = static_cast<int64_t>(std::min<Real>(std::ceil(domain.high), highest(dtype)));
  const Reals special = edges(dtype);

  Values values{dtype, shape, Reals(count(shape))};
  for (std::size_t i = 0; i < values.data.size(); ++i) {
    Real& x = values.data[i];
    if (pick == Pick::edges || pick == Pick::divisor_edges) {
      x = held(dtype, special[i % kEdgeCount]);
    } else if (floating && pick != Pick::whole) {
      x = held(dtype, uniform(rng, domain.low, domain.high));
    } else {
      const int64_t whole = low + static_cast<int64_t>(rng() % std::max<int64_t>(high - low + 1, 1));
      x = static_cast<Real>(pick == Pick::factor ? whole | 1 : whole);
    }
    if (!floating && x == 0 && (pick == Pick::divisor || pick == Pick::divisor_edges)) x = 1;
  }
  return values;
}

const char* name(Layout layout) {
  constexpr const char* kNames[] = {"dense", "transposed", "sliced", "reversed", "broadcast"};
  return kNames[static_cast<int>(layout)];
}

void repeat_first_row(Values& values) {
  if (values.shape.empty() || values.data.empty()) return;
  const std::size_t row = values.data.size() / values.shape[0];
  for (std::size_t i = row; i < values.data.size(); ++i) values.data[i] = values.data[i - row];
}

Tensor lay_out(const Values& values, Layout layout) {
  if (layout == Layout::dense) return to_tensor(values);
  const Shape& shape = values.shape;
  Shape strides = shape;
  int64_t offset = layout == Layout::sliced ? 3 : 0;
  int64_t step = 1;
  for (int64_t i = 0; i < values.rank(); ++i) {
    const int64_t d = layout == Layout::transposed ? i : values.rank() - 1 - i;
    const int64_t size = std::max<int64_t>(shape[d], 1);
    strides[d] = step;
    step *= layout == Layout::sliced ? size + 1 : size;
    if (layout == Layout::broadcast && d == 0) strides[d] = 0;
    if (layout == Layout::reversed) {
      offset += strides[d] * (size - 1);
      strides[d] = -strides[d];
    }
  }
  // A vector has no rows to leave gaps between, so it takes every second element.
  if (layout == Layout::sliced && values.rank() == 1) {
    strides[0] = 2;
    step *= 2;
  }

  const int64_t length = layout == Layout::sliced ? offset + step : step;
  Values memory{values.dtype, {length}, Reals(length, held(values.dtype, 99))};
  std::size_t next = 0;
  for_each_place(shape, [&](const Shape& place) {
    int64_t position = offset;
    for (std::size_t d = 0; d < place.size(); ++d) position += place[d] * strides[d];
    memory.data[position] = values.data[next++];
  });
  return {to_tensor(memory).storage(), shape, strides, offset};
}

Tensor whole_storage(const Tensor& x) { return {x.storage(), {x.storage().size()}, {1}}; }

}  // namespace plait::test
