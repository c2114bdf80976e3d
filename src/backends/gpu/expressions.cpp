#include "backends/gpu/expressions.hpp"

#include <fmt/format.h>

#include "backends/gpu/text.hpp"

namespace plait::gpu {
namespace {

// Signed overflow is undefined in every dialect, so integer arithmetic goes through the unsigned type, `$U`.
const char* pattern(Op op, DType type) {
  const bool real = is_floating_point(type);
  switch (op) {
    case Op::neg: return real ? "(-$a)" : "($T)(0 - ($U)$a)";
    case Op::abs: return real ? "fabs($a)" : type == uint64 ? "$a" : "($a < 0 ? ($T)(0 - ($U)$a) : $a)";
    case Op::round: return "rint($a)";
    case Op::sigmoid: return "sigmoid_$T($a)";
    case Op::normal_cdf: return "normal_cdf_$T($a)";
    case Op::add: return real ? "($a + $b)" : "($T)(($U)$a + ($U)$b)";
    case Op::sub: return real ? "($a - $b)" : "($T)(($U)$a - ($U)$b)";
    case Op::mul: return real ? "($a * $b)" : "($T)(($U)$a * ($U)$b)";
    case Op::div: return real ? "($a / $b)" : "quotient_$T($a, $b)";
    case Op::fmod: return real ? "fmod($a, $b)" : "remainder_$T($a, $b)";
    case Op::pow: return real ? "pow($a, $b)" : "power_$T($a, $b)";
    case Op::atan2: return "atan2($a, $b)";
    case Op::minimum: return real ? "($a < $b || $a != $a ? $a : $b)" : "($a < $b ? $a : $b)";
    case Op::maximum: return real ? "($a > $b || $a != $a ? $a : $b)" : "($a > $b ? $a : $b)";
    case Op::bit_and: return "($a & $b)";
    case Op::bit_or: return "($a | $b)";
    case Op::bit_xor: return "($a ^ $b)";
    case Op::shift_left: return "(($U)$b < 8 * sizeof($T) ? ($T)(($U)$a << $b) : 0)";
    case Op::shift_right:
      return type == uint64 ? "($b < 64 ? $a >> $b : 0)" : "(($U)$b < 8 * sizeof($T) ? $a >> $b : $a < 0 ? -1 : 0)";
    case Op::philox: return "($T)philox($a, $b)";
    case Op::eq: return "($a == $b)";
    case Op::ne: return "($a != $b)";
    case Op::lt: return "($a < $b)";
    case Op::le: return "($a <= $b)";
    case Op::where: return "($a ? $b : $c)";
    default: return "$name($a)";  // named as in <cmath>, and overloaded by every dialect
  }
}

}  // namespace

std::string value_type(DType dtype) { return std::string(traits(compute_type(dtype)).gpu); }

std::string bits_type(DType dtype) { return fmt::format("u{}", 8 * element_size(dtype)); }

std::string decode(DType dtype, const std::string& bits) {
  if (is_floating_point(dtype)) return fmt::format("{}_from_bits({})", traits(dtype).gpu, bits);
  if (dtype == bool_) return fmt::format("(i32)({} != 0)", bits);
  return fmt::format("({})({}){}", value_type(dtype), traits(dtype).gpu, bits);
}

std::string encode(DType dtype, const std::string& value) {
  if (is_floating_point(dtype)) return fmt::format("{}_bits({})", traits(dtype).gpu, value);
  if (dtype == bool_) return fmt::format("(u8)({} != 0)", value);
  return fmt::format("({}){}", bits_type(dtype), value);
}

std::string narrow(DType dtype, const std::string& value) {
  return dtype == compute_type(dtype) ? value : decode(dtype, encode(dtype, value));
}

std::string cast(DType from, DType to, const std::string& value) {
  if (from == to) return value;
  if (to == bool_) return fmt::format("(i32)({} != 0)", value);
  if (is_floating_point(from) && !is_floating_point(to))
    return narrow(to, fmt::format("saturate_{}_{}({})", value_type(from), value_type(to), value));
  return narrow(to, fmt::format("({}){}", value_type(to), value));
}

std::string apply(Op op, DType dtype, const std::string& a, const std::string& b, const std::string& c) {
  const DType type = compute_type(dtype);
  return fill(pattern(op, type),
              {{"T", value_type(type)}, {"U", bits_type(type)}, {"name", info(op).name}, {"a", a}, {"b", b}, {"c", c}});
}

std::string identity(Reduce kind, DType dtype) {
  const DType type = compute_type(dtype);
  if (kind == Reduce::sum || kind == Reduce::prod)
    return fmt::format("({}){}", value_type(type), kind == Reduce::sum ? 0 : 1);
  const bool highest = kind == Reduce::min || kind == Reduce::argmin;
  if (is_floating_point(type))
    return fmt::format("({})f32_from_bits({})", value_type(type), highest ? "0x7f800000" : "0xff800000");
  const IntegerInfo limits = iinfo(type);
  return fmt::format("({}){:#x}", value_type(type), highest ? limits.max : ~limits.max);
}

std::string combine(Reduce kind, DType dtype, const std::string& a, const std::string& b) {
  switch (kind) {
    case Reduce::sum: return apply(Op::add, dtype, a, b);
    case Reduce::prod: return apply(Op::mul, dtype, a, b);
    case Reduce::min: return apply(Op::minimum, dtype, a, b);
    default: return apply(Op::maximum, dtype, a, b);
  }
}

}  // namespace plait::gpu
