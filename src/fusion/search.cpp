#include "fusion/search.hpp"

#include "backends/cpu/scan/product_gradient.hpp"
#include "backends/cpu/search/count.hpp"
#include "backends/cpu/search/search.hpp"
#include "backends/cpu/selection/mask.hpp"
#include "backends/cpu/sort/select.hpp"
#include "backends/cpu/sort/sort_first.hpp"
#include "fusion/announce.hpp"
#include "fusion/dense.hpp"

namespace plait::fusion {
namespace {

int64_t* integers_of(const Array& x) { return static_cast<int64_t*>(x.address()); }

cpu::PointSets point_sets(const Array& a, const Array& b, const Dense<void>& a_elements,
                          const Dense<void>& b_elements) {
  const int64_t n = a.shape()[a.rank() - 2], m = b.shape()[b.rank() - 2], width = a.shape().back();
  announce_kernel(static_cast<double>(a.numel()) * m / 8);
  return {a.numel() / (n * width), n, m, width, a.dtype(), a_elements.data(), b_elements.data()};
}

}  // namespace

Array chosen_places(const Array& mask) {
  const Dense<void> bytes(&mask);
  announce_kernel(mask.numel());
  const cpu::Mask counted(bytes.data(), mask.numel());
  Array result = empty_array({counted.count()}, int64, Device());
  counted.places(integers_of(result));
  return result;
}

Array chosen_elements(const Array& x, const Array& mask) {
  const Dense<void> elements(&x), bytes(&mask);
  announce_kernel(mask.numel());
  const cpu::Mask counted(bytes.data(), mask.numel());
  Array result = empty_array({counted.count()}, x.dtype(), Device());
  counted.compress(elements.data(), x.dtype(), result.address());
  return result;
}

Array count_values(const Array& x, int64_t least, int64_t bins) {
  const Dense<void> elements(&x);
  Array result = empty_array({bins}, int64, Device());
  announce_kernel(std::max(x.numel(), bins));
  cpu::count_values(elements.data(), x.dtype(), x.numel(), least, bins, integers_of(result));
  return result;
}

std::optional<Array> repeat_places(const char* operation, const Array& counts) {
  const Dense<int64_t> each(&counts);
  const int64_t total = cpu::total_count(each.data(), counts.numel());
  if (total < 0) return std::nullopt;
  check_shape(operation, {total});
  Array result = empty_array({total}, int64, Device());
  announce_kernel(std::max(counts.numel(), total));
  cpu::repeat_places(each.data(), counts.numel(), total, integers_of(result));
  return result;
}

std::pair<Array, Array> sort_first(const Array& x, bool descending, int64_t count) {
  Shape shape = x.shape();
  const int64_t length = std::exchange(shape.back(), count);
  Array values = empty_array(shape, x.dtype(), Device()), indices = empty_array(shape, int64, Device());
  if (x.numel() > 0) {
    const Array dense = filled_contiguous(x);
    announce_kernel(x.numel());
    cpu::sort_first({x.numel() / length,
                     length,
                     descending,
                     {dense.address(), x.dtype(), 0, {}},
                     values.address(),
                     indices.address()},
                    count);
  }
  return {std::move(values), std::move(indices)};
}

Array select_place(const Array& x, bool descending, int64_t rank) {
  Shape shape = x.shape();
  const int64_t length = std::exchange(shape.back(), 1);
  Array indices = empty_array(shape, int64, Device());
  if (x.numel() == 0) return indices;
  const Array dense = filled_contiguous(x);
  announce_kernel(x.numel());
  cpu::select_place({indices.numel(), length, descending, dense.access(x.shape()), nullptr, indices.address()}, rank);
  return indices;
}

Array product_gradient(const Array& factors, const Array& gradient, bool is_running) {
  const Dense<void> x(&factors), g(&gradient);
  const int64_t length = factors.shape().back();
  Array result = empty_array(factors.shape(), factors.dtype(), Device());
  announce_kernel(factors.numel());
  cpu::product_gradient(
      {factors.numel() / length, length, factors.dtype(), is_running, x.data(), g.data(), result.address()});
  return result;
}

Array search_sorted(const Array& sequence, const Array& values, bool right) {
  const Dense<void> sorted(&sequence), wanted(&values);
  const int64_t length = sequence.shape().back(), rows = sequence.numel() / length;
  Array result = empty_array(values.shape(), int64, Device());
  announce_kernel(values.numel());
  cpu::search(
      {rows, length, values.numel() / rows, values.dtype(), right, sorted.data(), wanted.data(), integers_of(result)});
  return result;
}

Array point_distances(const Array& a, const Array& b, Metric metric) {
  Shape shape = a.shape();
  shape.back() = b.shape()[b.rank() - 2];
  check_shape("cdist", shape);
  Array result = empty_array(shape, a.dtype(), Device());
  const Dense<void> from(&a), to(&b);
  cpu::distances(point_sets(a, b, from, to), metric, result.address());
  return result;
}

Array weighted_gaps(const Array& a, const Array& b, const Array& weights) {
  Array flipped = weights;
  const std::size_t last = weights.rank() - 1;
  std::swap(flipped.layout.shape[last], flipped.layout.shape[last - 1]);
  std::swap(flipped.layout.strides[last], flipped.layout.strides[last - 1]);
  const bool is_transposed = flipped.layout.is_contiguous();
  const Dense<void> from(&a), to(&b), factors(is_transposed ? &flipped : &weights);
  Array result = empty_array(a.shape(), a.dtype(), Device());
  cpu::weighted_gaps(point_sets(a, b, from, to), {factors.data(), is_transposed}, result.address());
  return result;
}

}  // namespace plait::fusion
