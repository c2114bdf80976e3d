#include "primitives/common.hpp"

#include <cmath>

namespace plait {
namespace {

[[noreturn]] void fail_to_fit(const char* operation, Scalar number, DType dtype) {
  const std::string text = number.dtype() == float64  ? fmt::format("{}", number.to<double>())
                           : number.dtype() == uint64 ? fmt::format("{}", number.to<std::uint64_t>())
                                                      : fmt::format("{}", number.to<int64_t>());
  fail<ValueError>("{}: {} is outside the range of {}", operation, text, dtype);
}

}  // namespace

bool holds(DType dtype, Scalar integer) {
  const IntegerInfo limits = iinfo(dtype);
  if (integer.dtype() == uint64) return integer.to<std::uint64_t>() <= limits.max;
  const auto value = integer.to<int64_t>();
  return value < 0 ? value >= limits.min : static_cast<std::uint64_t>(value) <= limits.max;
}

void check_fits(const char* operation, const Operand& value, DType dtype) {
  if (value.tensor() != nullptr || !is_integer(dtype)) return;
  const Scalar number = value.number();
  if (number.dtype() == float64) {
    const IntegerInfo limits = iinfo(dtype);
    const double whole = std::trunc(number.to<double>());
    if (whole >= static_cast<double>(limits.min) && whole < static_cast<double>(limits.max) + 1) return;
  } else if (holds(dtype, number)) {
    return;
  }
  fail_to_fit(operation, number, dtype);
}

void check_storable(const char* operation, const Operand& value, DType dtype) {
  const Scalar number = value.number();
  const bool wraps = is_unsigned_integer(dtype) && value.tensor() == nullptr && number.dtype() == int64 &&
                     number.to<int64_t>() < 0 && -number.to<std::uint64_t>() <= iinfo(dtype).max;
  if (!wraps) check_fits(operation, value, dtype);
}

void check_factor(const char* operation, Scalar factor, DType dtype) {
  if (factor.dtype() == float64 && !is_floating_point(dtype) && std::fmod(factor.to<double>(), 1) != 0)
    fail<TypeError>("{}: the factor must be an integer for {} operands, not {}", operation, dtype, factor.to<double>());
}

void check_each(const char* operation, const Tensor& values, const Tensor& is_valid, const char* rule) {
  if (holds_everywhere(is_valid)) return;
  const auto first = all_examples(batched_like(is_valid, values)).argmin().item<int64_t>();
  fail<ValueError>("{}: {}, not {:.9g}", operation, rule,
                   all_examples(batched_like(values, is_valid)).flatten()[first].item<double>());
}

void check_probability(const char* operation, const char* what, double value) {
  if (!(value >= 0 && value <= 1)) fail<ValueError>("{}: {} must be within [0, 1], not {}", operation, what, value);
}

void check_floating(const char* operation, DType dtype) {
  if (!is_floating_point(dtype))
    fail<TypeError>("{}: needs a floating dtype, not {}; convert with to(float32)", operation, dtype);
}

void check_not_bool(const char* operation, DType dtype) {
  if (dtype == bool_)
    fail<TypeError>("{}: does not take bool; convert with to(), or use a logical operation", operation);
}

void check_mask(const char* operation, const Tensor& mask) {
  if (mask.dtype() != bool_) fail<TypeError>("{}: the mask must be bool, not {}", operation, mask.dtype());
}

void check_same_dtype(const char* operation, const Tensor& a, const Tensor& b) {
  if (example_of(a).dtype() != example_of(b).dtype())
    fail<TypeError>("{}: the operands are {} and {}; convert one with to()", operation, a.dtype(), b.dtype());
}

void check_same_device(const char* operation, const Tensor& a, const Tensor& b) {
  if (example_of(a).device() != example_of(b).device())
    fail<DeviceError>("{}: the operands are on {} and {}; move one with to()", operation, a.device(), b.device());
}

void check_alike(const char* operation, const Tensor& a, const Tensor& b) {
  check_same_dtype(operation, a, b);
  check_same_device(operation, a, b);
}

void check_rank(const char* operation, const char* what, const Tensor& x, int64_t rank) {
  if (x.ndim() != rank)
    fail<DimensionError>("{}: {} must have {} dimension{}, but has shape {}", operation, what, rank,
                         rank == 1 ? "" : "s", x.shape());
}

}  // namespace plait
