#include "backends/cpu/reference_program.hpp"

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <vector>

namespace plait::cpu::test {
namespace {

using std::uint32_t;
using std::uint64_t;

template <class F>
Scalar visit_compute_type(DType dtype, const F& f) {
  switch (compute_type(dtype)) {
    case float32: return f(float{});
    case float64: return f(double{});
    case int32: return f(std::int32_t{});
    case int64: return f(int64_t{});
    default: return f(uint64_t{});
  }
}

uint64_t philox(uint64_t counter, uint64_t key) {
  const auto words = philox4x32({static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32), 0, 0},
                                {static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)});
  return words[0] | uint64_t{words[1]} << 32;
}

uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (int bit = 63; bit >= 0; --bit) result *= result * ((exponent >> bit & 1) != 0 ? base : 1);
  return result;
}

/// The result modulo 2^64.
template <std::integral T>
uint64_t compute(Op op, T a, T b) {
  const uint64_t x = a;
  const uint64_t y = b;
  const bool a_negative = std::is_signed_v<T> && static_cast<int64_t>(x) < 0;
  const bool b_negative = std::is_signed_v<T> && static_cast<int64_t>(y) < 0;
  const bool b_minus_one = b_negative && y + 1 == 0;
  const bool shifts_out = y >= 8 * sizeof(T);
  switch (op) {
    case Op::neg: return -x;
    case Op::abs: return a_negative ? -x : x;
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return b == 0 ? 0 : b_minus_one ? -x : a / b;
    case Op::fmod: return b == 0 || b_minus_one ? 0 : a % b;
    case Op::pow: return b_negative && x != 1 && x + 1 != 0 ? 0 : power(x, y);
    case Op::minimum: return a < b ? x : y;
    case Op::maximum: return a > b ? x : y;
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::shift_left: return shifts_out ? 0 : x << y;
    case Op::shift_right: return shifts_out ? -uint64_t{a_negative} : a >> y;
    case Op::philox: return philox(x, y);
    default: throw std::logic_error(std::string(info(op).name) + " is not an integer primitive");
  }
}

template <std::floating_point T>
T compute(Op op, T a, T b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::sqrt: return std::sqrt(a);
    default: return static_cast<T>(exact_result(op, a, b));
  }
}

Scalar apply(Op op, DType operands, Scalar first, Scalar second) {
  return visit_compute_type(operands, [&]<class T>(T) -> Scalar {
    const T a = convert<T>(first);
    const T b = convert<T>(second);
    switch (op) {
      case Op::eq: return a == b;
      case Op::ne: return a != b;
      case Op::lt: return a < b;
      case Op::le: return a <= b;
      default: return static_cast<T>(compute(op, a, b));
    }
  });
}

int64_t position(const Access& access, const Shape& index) {
  int64_t at = access.offset;
  for (std::size_t d = 0; d < index.size(); ++d) at += index[d] * access.strides[d];
  return at;
}

void* address(void* memory, DType dtype, int64_t at) {
  return static_cast<char*>(memory) + at * static_cast<int64_t>(element_size(dtype));
}

Scalar evaluate(const Program& program, const Step& step, const Shape& index, const Scalar* values) {
  const auto [a, b, c] = step.args;
  switch (step.op) {
    case Op::load: {
      const Access& input = program.inputs[a];
      return load_scalar(address(input.memory, input.dtype, position(input, index)), input.dtype);
    }
    case Op::position: return position(program.inputs[a], index);
    case Op::constant: return load_scalar(&program.constants[a], compute_type(step.dtype));
    case Op::cast: return values[a];
    case Op::where: return values[a].to<bool>() ? values[b] : values[c];
    default: return apply(step.op, program.steps[a].dtype, values[a], values[info(step.op).arity == 2 ? b : a]);
  }
}

/// One result of one reduction.
class Fold {
 public:
  void take(Reduce kind, DType dtype, Scalar value) {
    const bool sum = kind == Reduce::sum;
    if (count_ == 0) {
      best_ = value;
      total_ = value.to<double>();
    } else if (sum || kind == Reduce::prod) {
      total_ = sum ? total_ + value.to<double>() : total_ * value.to<double>();
      best_ =
          is_floating_point(dtype) ? static_cast<double>(total_) : apply(sum ? Op::add : Op::mul, dtype, best_, value);
    } else if (!std::isnan(best_.to<double>())) {
      const bool larger = kind == Reduce::max || kind == Reduce::argmax;
      if (!apply(Op::le, dtype, larger ? value : best_, larger ? best_ : value).to<bool>()) {
        best_ = value;
        place_ = count_;
      }
    }
    ++count_;
  }

  Scalar result(Reduce kind, DType dtype) const { return is_arg(kind) ? place_ : round_to(compute_type(dtype), best_); }

 private:
  Scalar best_;
  long double total_ = 0;
  int64_t place_ = 0;
  int64_t count_ = 0;
};

}  // namespace

std::array<uint32_t, 4> philox4x32(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round, key[0] += 0x9e3779b9, key[1] += 0xbb67ae85) {
    const uint64_t p = uint64_t{0xd2511f53} * counter[0];
    const uint64_t q = uint64_t{0xcd9e8d57} * counter[2];
    counter = {static_cast<uint32_t>(q >> 32) ^ counter[1] ^ key[0], static_cast<uint32_t>(q),
               static_cast<uint32_t>(p >> 32) ^ counter[3] ^ key[1], static_cast<uint32_t>(p)};
  }
  return counter;
}

long double exact_result(Op op, long double a, long double b) {
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return std::fabs(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::trunc: return std::trunc(a);
    case Op::exp: return std::exp(a);
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log10: return std::log10(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    case Op::normal_cdf: return std::erfc(-a / std::sqrt(2.L)) / 2;
    case Op::lgamma: return std::lgamma(a);
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fmod: return std::fmod(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::atan2: return std::atan2(a, b);
    case Op::minimum: return std::isnan(a) || a < b ? a : b;
    case Op::maximum: return std::isnan(a) || a > b ? a : b;
    default: throw std::logic_error(std::string(info(op).name) + " is not a floating primitive");
  }
}

void run_reference(const Program& program) {
  const Shape& shape = program.shape;
  Shape kept = shape;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (contains(program.reduced, d)) kept[d] = 1;
  const Access results{.strides = Layout::dense(kept).broadcast_strides(shape)};
  std::vector<std::vector<Fold>> folds(program.reductions.size(), std::vector<Fold>(numel(kept)));

  Shape index;
  index.resize(shape.size(), 0);
  std::vector<Scalar> values(program.steps.size());
  for (int64_t left = numel(shape); left > 0; --left) {
    for (std::size_t s = 0; s < values.size(); ++s)
      values[s] = round_to(program.steps[s].dtype, evaluate(program, program.steps[s], index, values.data()));
    for (const auto& [target, step] : program.outputs)
      store_scalar(address(target.memory, target.dtype, position(target, index)), target.dtype, values[step]);
    for (std::size_t r = 0; r < folds.size(); ++r) {
      const Reduction& reduction = program.reductions[r];
      folds[r][position(results, index)].take(reduction.kind, program.steps[reduction.step].dtype,
                                              values[reduction.step]);
    }
    for (std::size_t d = shape.size(); d-- > 0 && ++index[d] == shape[d];) index[d] = 0;
  }

  for (std::size_t r = 0; r < folds.size(); ++r) {
    const auto [kind, step, dtype, memory] = program.reductions[r];
    for (std::size_t i = 0; i < folds[r].size(); ++i)
      store_scalar(address(memory, dtype, i), dtype, folds[r][i].result(kind, program.steps[step].dtype));
  }
}

}  // namespace plait::cpu::test
