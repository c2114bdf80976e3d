// Elementwise operations that choose between, bound or mix their operands.

#include <cmath>

#include <plait/ops/elementwise.hpp>

#include "primitives/common.hpp"

namespace plait {
namespace {

Tensor choose(const char* name, In condition, const Operand& a, const Operand& b, DType dtype) {
  check_mask(name, condition);
  check_storable(name, a, dtype);
  check_storable(name, b, dtype);
  const auto value = [&](const Operand& x) -> Operand { return x.tensor() ? x : round_to(dtype, x.number()); };
  Tensor y = elementwise(name, {Op::where, dtype, dtype}, {condition, value(a), value(b)});
  const auto by_a = [](In g, In condition) { return where(condition, g, 0); };
  const auto by_b = [](In g, In condition) { return where(condition, 0, g); };
  record_elementwise(name, y, wrt(a, by_a, condition), wrt(b, by_b, condition));
  return y;
}

/// `x + value * term(a, b)`.
Tensor add_term(const char* name, In x, In a, In b, Scalar value, Tensor (*term)(In, In)) {
  const DType dtype = result_type({x, a, b});
  check_not_bool(name, dtype);
  check_factor(name, value, dtype);
  const Shape shape = broadcast_shapes(name, x.shape(), broadcast_shapes(name, a.shape(), b.shape()));
  const DType working = working_type(dtype);
  Tensor scaled = is_one(value) ? a.to(working) : a.to(working) * round_to(working, value);
  // Else the gradient would be summed over `x` before it meets `b`, and a sum of nothing over 0 is NaN.
  if (is_recorded(a, b) && scaled.shape() != shape) scaled = scaled.expand(shape);
  return ordered_as({x, a, b}, (x.to(working) + term(scaled, b.to(working))).to(dtype));
}

/// A small CPU tensor has been computed already, and looking at it costs less than the steps for the other case.
bool is_known_to_be_finite(In x) { return is_at_hand(x) && std::isfinite(x.sum().item<double>()); }

/// `x * share`, where no share of an infinity is 0.
Tensor share_of(In x, In share) {
  if (is_at_hand(share) && (share.ndim() == 0 ? share.item<double>() != 0 : holds_everywhere(share != 0)))
    return x * share;
  return where((share == 0) & isinf(x), 0, x) * share;
}

Tensor triangle(const char* name, In x, int64_t diagonal, bool upper) {
  if (x.ndim() < 2) fail<DimensionError>("{}: needs at least 2 dimensions, not shape {}", name, x.shape());
  const Tensor is_kept =
      diagonal_band(x.shape(), upper ? diagonal : INT64_MIN, upper ? INT64_MAX : diagonal, x.device());
  return choose(name, is_kept, x, 0, x.dtype()).contiguous();
}

}  // namespace

Tensor where(In condition, const Operand& a, const Operand& b) {
  return choose("where", condition, a, b, result_type({a, b}));
}

Tensor masked_fill(In x, In mask, const Operand& value) {
  if (value.tensor() != nullptr) check_rank("masked_fill", "the value", *value.tensor(), 0);
  return choose("masked_fill", mask, value, x, x.dtype()).contiguous();
}

Tensor triu(In x, int64_t diagonal) { return triangle("triu", x, diagonal, true); }
Tensor tril(In x, int64_t diagonal) { return triangle("tril", x, diagonal, false); }

Tensor clamp(In x, const Bound& min, const Bound& max) {
  if (!min && !max) fail<ValueError>("clamp: give min, max or both");
  const DType dtype = result_type({x, min.value_or(false), max.value_or(false)});
  for (const Bound& bound : {min, max}) check_fits("clamp", bound.value_or(false), dtype);
  const DType wide = operand_type("clamp", dtype, {min.value_or(false), max.value_or(false)});
  // Half precision is rounded once, at the end. An integer dtype holds both bounds.
  const DType between = is_narrow_float(wide) ? float32 : wide;
  Tensor y = x;
  if (min) y = elementwise("clamp", {Op::maximum, wide, max ? between : dtype}, {y, *min});
  if (max) y = elementwise("clamp", {Op::minimum, min ? between : wide, dtype}, {y, *max});
  const Operand low = min.value_or(-kInfinity);
  const Operand high = max.value_or(kInfinity);
  const auto by_x = [](In g, In x, In low, In high) { return where((x >= low) & (x <= high), g, 0); };
  const auto by_low = [has_max = max.has_value()](In g, In x, In low, In high) {
    return where(has_max ? (x < low) & (low < high) : x < low, g, 0);
  };
  const auto by_high = [](In g, In x, In low, In high) { return where((x > high) | (high < low), g, 0); };
  record_elementwise("clamp", y, wrt(x, by_x, x, low, high), wrt(low, by_low, x, low, high),
                     wrt(high, by_high, x, low, high));
  return y;
}

Tensor lerp(In start, In end, const Operand& weight) {
  check_floating("lerp", start.dtype());
  check_same_dtype("lerp", start, end);
  const DType working = working_type(start.dtype());
  const Tensor w = to_tensor(weight, working, Device()).to(working);
  broadcast_shapes("lerp", w.shape(), broadcast_shapes("lerp", start.shape(), end.shape()));
  Tensor y = unrecorded([&] {
    const Tensor from = widened(start), to = widened(end), gap = to - from;
    // Stepping from the nearer end makes both ends exact.
    const auto from_start = [&] { return from + w * gap; };
    const auto from_end = [&] { return to - gap * (1 - w); };
    const auto from_nearer = [&] {
      const Tensor is_late = abs(w) >= 0.5;
      return where(is_late, to, from) + gap * (w - is_late.to(working));
    };
    const Tensor stepped = weight.tensor() != nullptr                     ? from_nearer()
                           : std::abs(weight.number().to<double>()) < 0.5 ? from_start()
                                                                          : from_end();
    if (is_known_to_be_finite(gap)) return stepped.to(start.dtype());
    // The gap overflows between far ends, and an infinite end has none. A mixture needs no gap.
    return where(abs(gap) < kInfinity, stepped, share_of(from, 1 - w) + share_of(to, w)).to(start.dtype());
  });
  y = ordered_as({start, end, w}, std::move(y));
  const auto by_start = [](In g, In w) { return widened(g) * (1 - w); };
  const auto by_end = [](In g, In w) { return widened(g) * w; };
  const auto by_weight = [](In g, In start, In end) {
    const Tensor gap = widened(end) - widened(start);
    if (is_known_to_be_finite(gap)) return widened(g) * gap;
    return where(abs(gap) < kInfinity, widened(g) * gap,
                 share_of(widened(end), widened(g)) - share_of(widened(start), widened(g)));
  };
  record_elementwise("lerp", y, wrt(start, by_start, w), wrt(end, by_end, w), wrt(w, by_weight, start, end));
  return y;
}

Tensor addcmul(In x, In a, In b, ValueOption options) {
  if (is_autocasting()) return autocast(kCommonOnGpu, addcmul, x, a, b, options);
  return add_term("addcmul", x, a, b, options.value, [](In a, In b) { return a * b; });
}

Tensor addcdiv(In x, In a, In b, ValueOption options) {
  if (is_autocasting()) return autocast(kCommonOnGpu, addcdiv, x, a, b, options);
  check_floating("addcdiv", result_type({a, b}));
  return add_term("addcdiv", x, a, b, options.value, [](In a, In b) { return a / b; });
}

Tensor nan_to_num(In x, const NanToNumOptions& options) {
  if (!x.is_floating_point()) return x.clone();
  const FloatInfo limits = finfo(x.dtype());
  const Tensor finite_above = where(x == kInfinity, options.posinf.value_or(limits.max), x);
  return where(isnan(x), options.nan, where(x == -kInfinity, options.neginf.value_or(limits.min), finite_above));
}

}  // namespace plait
