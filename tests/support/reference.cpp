#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::test {

void for_each_place(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape place;
  place.resize(shape.size(), 0);
  for (int64_t left = count(shape); left > 0; --left) {
    visit(place);
    for (std::size_t d = shape.size(); d-- > 0 && ++place[d] == shape[d];) place[d] = 0;
  }
}

Values tabulate(DType dtype, const Shape& shape, const std::function<Approx(const Shape&)>& element) {
  Values result{dtype, shape};
  result.data.reserve(count(shape));
  for_each_place(shape, [&](const Shape& place) { result.push(element(place)); });
  return result;
}

Values remap(const Values& x, const Shape& shape, const std::function<Shape(const Shape&)>& source) {
  return tabulate(x.dtype, shape, [&](const Shape& place) { return x.at(source(place)); });
}

Values reshaped(Values x, const Shape& shape) {
  x.shape = shape;
  return x;
}

Values converted(Values x, DType dtype) {
  x.dtype = dtype;
  for (Real& element : x.data) element = held(dtype, element);
  return x;
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (std::size_t d = 0; d < b.size(); ++d)
    if (b[d] != 1) result[a.size() - b.size() + d] = b[d];
  return result;
}

Values elementwise(DType dtype, const std::vector<Values>& inputs, const std::function<Approx(const Reals&)>& f) {
  Shape shape;
  for (const Values& input : inputs) shape = broadcast(shape, input.shape);
  Reals operands(inputs.size());
  return tabulate(dtype, shape, [&](const Shape& place) {
    for (std::size_t i = 0; i < inputs.size(); ++i) operands[i] = inputs[i].at(place);
    return f(operands);
  });
}

Values reduce(DType dtype, const Values& x, const Dims& dims, bool keepdim,
              const std::function<Approx(const Reals&)>& f) {
  Values kept{dtype, x.shape};
  Shape dropped;
  for (int64_t d = 0; d < x.rank(); ++d) {
    const auto names_it = [&](int64_t dim) { return dim == d || dim + x.rank() == d; };
    if (dims.empty() || std::any_of(dims.begin(), dims.end(), names_it)) {
      kept.shape[d] = 1;
    } else {
      dropped.push_back(x.shape[d]);
    }
  }
  std::vector<Reals> groups(count(kept.shape));
  std::size_t next = 0;
  for_each_place(x.shape, [&](const Shape& place) { groups[kept.position(place)].push_back(x.data[next++]); });
  for (const Reals& group : groups) kept.push(f(group));
  if (!keepdim) kept.shape = dropped;
  return kept;
}

Values map_lines(DType dtype, const Values& x, int64_t dim, int64_t length,
                 const std::function<std::vector<Approx>(const Reals&)>& f) {
  if (x.rank() == 0) return reshaped(map_lines(dtype, reshaped(x, {1}), 0, 1, f), {});
  if (dim < 0) dim += x.rank();
  Shape starts = x.shape;
  starts[dim] = 1;
  Values result{dtype, x.shape};
  result.shape[dim] = length;
  result.data = result.error = Reals(count(result.shape));
  Reals line(x.shape[dim]);
  for_each_place(starts, [&](Shape place) {
    for (place[dim] = 0; place[dim] < x.shape[dim]; ++place[dim]) line[place[dim]] = x.at(place);
    const std::vector<Approx> mapped = f(line);
    for (place[dim] = 0; place[dim] < length; ++place[dim]) {
      result.data[result.position(place)] = mapped[place[dim]].value;
      result.error[result.position(place)] = mapped[place[dim]].error;
    }
  });
  return result;
}

Real sum_depth(std::size_t terms) {
  constexpr Real kBlock = 16;
  const auto n = static_cast<Real>(terms);
  return n <= kBlock ? n : kBlock + std::log2(n / kBlock);
}

Approx total(const Reals& terms) {
  Real sum = 0;
  Real magnitude = 0;
  for (const Real term : terms) {
    sum += term;
    magnitude += std::fabs(term);
  }
  return {sum, sum_depth(terms.size()) * magnitude};
}

std::vector<int64_t> sorted_places(const Reals& line, bool descending) {
  std::vector<int64_t> places(line.size());
  std::iota(places.begin(), places.end(), 0);
  std::stable_sort(places.begin(), places.end(), [&](int64_t i, int64_t j) {
    const Real a = line[descending ? j : i];
    const Real b = line[descending ? i : j];
    return a < b || (std::isnan(b) && !std::isnan(a));
  });
  return places;
}

}  // namespace plait::test
