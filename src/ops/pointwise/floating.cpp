// The parts of floating numbers, by arithmetic that is exact on every device.

#include <bit>
#include <cmath>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/floating.hpp>
#include <plait/ops/math.hpp>

#include "ops/pointwise/composed.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// 2 to each integer `exponent` whose power is a normal number of `dtype`.
Tensor whole_power_of_two(In exponent, DType dtype) {
  if (has_exact_powers_of_two(exponent.device())) return exp2(exponent.to(dtype));
  constexpr int kLowBits = 5;
  const Tensor size = abs(exponent).to(int64);
  Tensor high = bitwise_left_shift(1, bitwise_right_shift(size, kLowBits)).to(dtype);
  for (int bit = 0; bit < kLowBits; ++bit) high = high * high;
  const Tensor power = high * bitwise_left_shift(1, bitwise_and(size, (1 << kLowBits) - 1)).to(dtype);
  return where(exponent < 0, 1 / power, power);
}

/// `x * 2 ** exponent` for integer exponents, rounded once, in a dtype that may be wider than that of `x`.
Tensor times_power_of_two(In x, In exponent) {
  const Tensor wide = in_widest(x);
  const DType dtype = wide.dtype();
  const int64_t most = -std::ilogb(finfo(dtype).tiny);
  const Tensor whole = (exponent.dtype() == uint64 ? minimum(exponent, 3 * most) : exponent).to(int64);
  const Tensor last = clamp(whole, -most, most);
  if (dtype == float64 && x.dtype() != float64) return wide * whole_power_of_two(last, dtype);
  // Three factors span the range. The greatest comes last, so an earlier product is subnormal only on the way to 0.
  const Tensor middle = clamp(whole - last, -most, most);
  const Tensor first = clamp(whole - last - middle, -most, most);
  return wide * whole_power_of_two(first, dtype) * whole_power_of_two(middle, dtype) * whole_power_of_two(last, dtype);
}

/// The number of `dtype` next to `x`, towards `goal`. Both are in its working type.
Tensor neighbour_towards(In x, In goal, DType dtype) {
  const FloatInfo limits = finfo(dtype);
  // Times or over the number just below 1, a normal number rounds to its neighbour. Subnormal ones are evenly spaced.
  const double below_one = 1 - limits.eps / 2, least = limits.tiny * limits.eps;
  const Tensor size = abs(x);
  const Tensor grows = (x == 0) | ((x < goal) ^ (x < 0));
  const Tensor moved = where(size <= limits.tiny, where(grows, size + least, size - least),
                             where(grows, size / below_one, minimum(size * below_one, limits.max)));
  const Tensor next = where(where(x == 0, goal, x) < 0, -moved, moved);
  return where((x < goal) | (x > goal), next, where(x == goal, goal, kNaN));
}

/// `x * 2 ** -exponent`, where that is near 1. The power itself may be beyond the dtype.
Tensor mantissa_of(In x, In exponent) {
  const Tensor wide = widened(x), half = exponent >> 1;
  return wide * whole_power_of_two(-half, wide.dtype()) * whole_power_of_two(half - exponent, wide.dtype());
}

Tensor binary_exponent(In x) {
  const Tensor size = abs(widened(x));
  const Tensor is_ordinary = (size > 0) & (size < kInfinity);
  // The nearest power of two is the one just above or the one just below, whatever the logarithm's rounding.
  const Tensor nearest = round(log2(where(is_ordinary, size, 1)));
  const Tensor is_above =
      has_exact_powers_of_two(x.device()) ? size >= exp2(nearest) : mantissa_of(size, nearest.to(int32)) >= 1;
  return nearest.to(int32) + (is_ordinary & is_above).to(int32);
}

}  // namespace

Tensor signbit(In x) {
  if (!x.is_floating_point()) return x < 0;
  // No arithmetic reveals the sign of a NaN.
  constexpr DType kOfSize[] = {int8, int16, int32, int64};
  return view(x.detach(), kOfSize[std::countr_zero(element_size(x.dtype()))]) < 0;
}

Tensor copysign(In a, const Operand& b) {
  const DType dtype = real_type(result_type({a, b}));
  const Tensor is_negative = signbit(to_tensor(b, float64, Device()));
  broadcast_shapes("copysign", a.shape(), is_negative.shape());
  Tensor y = unrecorded([&] {
    const Tensor size = abs(a.to(dtype));
    return ordered_as({a, b}, where(is_negative, -size, size));
  });
  const auto by_a = [](In g, In a, In y) { return g * (sign(a) * sign(y)); };
  record_elementwise("copysign", y, wrt(a, by_a, a, y), wrt(b, zero_gradient));
  return y;
}

Tensor nextafter(In a, In b) {
  const DType dtype = result_type({a, b});
  check_floating("nextafter", dtype);
  const auto step = [dtype](In x, In goal) {
    if (x.dtype() != dtype) return neighbour_towards(x, goal, dtype);
    return replayed([](In x, In goal) { return neighbour_towards(x, goal, x.dtype()); }, x, goal);
  };
  Tensor y = of_pair("nextafter", a.to(dtype), b.to(dtype), dtype, step);
  const auto by_a = [](In g, In a, In b) { return where(a != b, g, 0); };
  record_elementwise("nextafter", y, wrt(a, by_a, a, b), wrt(b, zero_gradient));
  return y;
}

Tensor ldexp(In x, In exponent) {
  broadcast_shapes("ldexp", x.shape(), exponent.shape());
  if (exponent.is_floating_point()) {
    const DType dtype = result_type({x, exponent});
    return (x.to(working_type(dtype)) * exp2(exponent.to(working_type(dtype)))).to(dtype);
  }
  const DType dtype = real_type(x.dtype());
  const auto value = [](In x, In exponent) { return times_power_of_two(x, exponent).to(x.dtype()); };
  Tensor y = unrecorded([&] { return replayed(value, x.to(dtype), exponent); });
  const auto rule = [](In g, In exponent) { return ldexp(g, exponent); };
  record_elementwise("ldexp", y, wrt(x, rule, exponent));
  return y;
}

std::pair<Tensor, Tensor> frexp(In x) {
  check_floating("frexp", x.dtype());
  const Tensor exponent = unrecorded([&] { return replayed(binary_exponent, x); });
  Tensor mantissa = unrecorded([&] { return replayed(mantissa_of, x, exponent).to(x.dtype()); });
  const auto rule = [](In g, In exponent) { return ldexp(g, -exponent); };
  record_elementwise("frexp", mantissa, wrt(x, rule, exponent));
  return {mantissa, exponent};
}

}  // namespace plait
