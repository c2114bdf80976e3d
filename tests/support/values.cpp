#include "support/values.hpp"

#include <algorithm>
#include <cmath>

#include <plait/factories.hpp>

namespace plait::test {
namespace {

struct Format {
  int digits;
  int least_exponent;
  int greatest_exponent;
};

Format format(DType dtype) {
  switch (dtype) {
    case float16: return {11, -14, 15};
    case bfloat16: return {8, -126, 127};
    case float32: return {24, -126, 127};
    default: return {53, -1022, 1023};
  }
}

int width(DType dtype) { return dtype == bool_ ? 1 : 8 * static_cast<int>(element_size(dtype)); }

template <class T>
Tensor upload(const Values& values) {
  std::vector<T> elements;
  elements.reserve(values.data.size());
  for (const Real x : values.data) elements.push_back(static_cast<T>(x));
  return tensor(elements, values.shape, {.dtype = values.dtype});
}

template <class T>
Reals download(const Tensor& x) {
  const std::vector<T> elements = x.to_vector<T>();
  return {elements.begin(), elements.end()};
}

}  // namespace

void Values::push(Approx element) {
  data.push_back(element.value);
  if (element.error == 0 && error.empty()) return;
  error.resize(data.size());
  error.back() = element.error;
}

int64_t Values::position(const Shape& place) const {
  const std::size_t lead = place.size() - shape.size();
  int64_t result = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) result = result * shape[d] + (shape[d] == 1 ? 0 : place[lead + d]);
  return result;
}

int64_t count(const Shape& shape) {
  int64_t result = 1;
  for (const int64_t size : shape) result *= size;
  return result;
}

bool is_signed(DType dtype) { return is_floating_point(dtype) || (dtype >= int8 && dtype <= int64); }

Real highest(DType dtype) {
  if (!is_floating_point(dtype)) return std::ldexp(1.L, width(dtype) - (is_signed(dtype) ? 1 : 0)) - 1;
  return std::ldexp(2 - std::ldexp(1.L, 1 - format(dtype).digits), format(dtype).greatest_exponent);
}

Real lowest(DType dtype) {
  if (is_floating_point(dtype)) return -highest(dtype);
  return is_signed(dtype) ? -highest(dtype) - 1 : 0;
}

Real ulp(DType dtype, Real x) {
  const Format f = format(dtype);
  return std::ldexp(1.L, std::clamp(std::ilogb(x), f.least_exponent, f.greatest_exponent) + 1 - f.digits);
}

uint64_t bits(Real whole) { return whole < 0 ? -static_cast<uint64_t>(-whole) : static_cast<uint64_t>(whole); }

Real held(DType dtype, Real x) {
  switch (dtype) {
    case bool_: return x != 0 ? 1 : 0;
    case float32: return static_cast<float>(x);
    case float64: return static_cast<double>(x);
    case float16:
    case bfloat16: {
      const Real step = ulp(dtype, x);
      const Real nearest = std::rint(x / step) * step;
      return std::fabs(nearest) > highest(dtype) ? nearest * kInf : nearest;
    }
    default: {
      const int spare = 64 - width(dtype);
      const uint64_t top = bits(x) << spare;
      return is_signed(dtype) ? static_cast<Real>(static_cast<int64_t>(top) >> spare) : static_cast<Real>(top >> spare);
    }
  }
}

Tensor to_tensor(const Values& values) {
  if (is_floating_point(values.dtype)) return upload<double>(values);
  return is_signed(values.dtype) ? upload<int64_t>(values) : upload<uint64_t>(values);
}

Values to_values(const Tensor& x) {
  if (x.is_floating_point()) return {x.dtype(), x.shape(), download<double>(x)};
  return {x.dtype(), x.shape(), is_signed(x.dtype()) ? download<int64_t>(x) : download<uint64_t>(x)};
}

}  // namespace plait::test
