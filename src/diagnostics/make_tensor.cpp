#include <algorithm>
#include <cmath>

#include <plait/factories.hpp>
#include <plait/operators.hpp>
#include <plait/ops/floating.hpp>
#include <plait/ops/random.hpp>
#include <plait/runtime.hpp>
#include <plait/testing.hpp>

#include "core/dtypes.hpp"
#include "core/fail.hpp"

namespace plait::testing {
namespace {

/// From `low` up to `high`. The type holds every int64 and every double.
struct Interval {
  long double low;
  long double high;
};

Interval reach_of(DType dtype) {
  if (dtype == bool_) return {0, 2};
  if (is_floating_point(dtype)) return {finfo(dtype).min, finfo(dtype).max};
  // `randint` takes its end as an int64.
  return {static_cast<long double>(iinfo(dtype).min),
          static_cast<long double>(std::min<std::uint64_t>(iinfo(dtype).max, INT64_MAX - 1) + 1)};
}

Interval interval_for(const MakeTensorOptions& options) {
  const auto exactly = [](Scalar x) -> long double {
    return x.dtype() == int64 ? static_cast<long double>(x.to<std::int64_t>()) : x.to<double>();
  };
  const DType dtype = options.dtype;
  const bool is_real = is_floating_point(dtype);
  const Interval asked{exactly(options.low.value_or(dtype == bool_ ? 0 : -9)),
                       exactly(options.high.value_or(is_real ? 9 : 10))};
  const Interval reach = reach_of(dtype);
  Interval both{std::max(asked.low, reach.low), std::min(asked.high, reach.high)};
  if (!is_real) both = {std::ceil(both.low), std::ceil(both.high)};
  if (is_real ? both.low <= both.high : both.low < both.high) return both;
  fail<ValueError>("make_tensor: {} has no value from {} up to {}", dtype, static_cast<double>(asked.low),
                   static_cast<double>(asked.high));
}

Tensor uniform_reals(const Shape& shape, double low, double high, DType dtype) {
  const Tensor fraction = rand(shape, {.dtype = float64, .device = Device()});
  // `high - low` could overflow.
  Tensor x = clamp(low * (1 - fraction) + high * fraction, low, high).to(dtype);
  if (low == high || is_float8(dtype)) return x;
  // Rounding may have left the interval.
  x = where(x.to(float64) >= high, nextafter(x, full_like(x, finfo(dtype).min)), x);
  return where(x.to(float64) < low, nextafter(x, full_like(x, finfo(dtype).max)), x);
}

}  // namespace

Tensor make_tensor(const Shape& shape, const MakeTensorOptions& options) {
  const DType dtype = options.dtype;
  const bool is_real = is_floating_point(dtype);
  if (options.noncontiguous && options.memory_format)
    fail<ValueError>("make_tensor: give noncontiguous or a memory_format, not both");
  if (options.requires_grad && !is_real)
    fail<ValueError>("make_tensor: only a floating tensor can require a gradient, not one of {}", dtype);
  const auto [low, high] = interval_for(options);
  Tensor x = is_real
                 ? uniform_reals(shape, static_cast<double>(low), static_cast<double>(high), dtype)
                 : randint(static_cast<std::int64_t>(low), static_cast<std::int64_t>(high), shape, {.device = Device()})
                       .to(dtype);
  if (options.exclude_zero) x = where(x == 0, full_like(x, is_real ? finfo(dtype).tiny : 1), x);
  x = x.to(options.device.value_or(get_default_device()));
  if (options.noncontiguous && x.numel() > 1) x = stack({x, x}, -1).select(-1, 1).detach();
  if (options.memory_format) x = x.clone(*options.memory_format);
  return x.requires_grad_(options.requires_grad);
}

}  // namespace plait::testing
