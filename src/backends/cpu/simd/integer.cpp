// The integer operations, as op.hpp defines them.

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/integer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  }
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> square = base; exponent != 0; exponent >>= 1, square *= square)
    if (exponent % 2 != 0) result *= square;
  return result;
}

template <Op kOp>
struct Wrapping {
  static constexpr int kArity = info(kOp).arity;

  template <class T>
  static HWY_INLINE T apply(T a, T b) {
    using U = std::make_unsigned_t<T>;
    constexpr U kWidth = 8 * sizeof(T);
    constexpr bool kSigned = std::is_signed_v<T>;
    const U x = a;
    const U y = b;
    if constexpr (kOp == Op::neg) return -x;
    if constexpr (kOp == Op::abs) return a > 0 || !kSigned ? x : -x;
    if constexpr (kOp == Op::add) return x + y;
    if constexpr (kOp == Op::sub) return x - y;
    if constexpr (kOp == Op::mul) return x * y;
    if constexpr (kOp == Op::div) return b == 0 ? 0 : kSigned && b == T(-1) ? T(-x) : a / b;
    if constexpr (kOp == Op::fmod) return b == 0 || (kSigned && b == T(-1)) ? 0 : a % b;
    if constexpr (kOp == Op::pow) return power(a, b);
    if constexpr (kOp == Op::minimum) return a < b ? a : b;
    if constexpr (kOp == Op::maximum) return a > b ? a : b;
    if constexpr (kOp == Op::bit_and) return x & y;
    if constexpr (kOp == Op::bit_or) return x | y;
    if constexpr (kOp == Op::bit_xor) return x ^ y;
    if constexpr (kOp == Op::shift_left) return y < kWidth ? x << y : 0;
    if constexpr (kOp == Op::shift_right) return kSigned || y < kWidth ? a >> std::min(y, kWidth - 1) : 0;
  }
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each 32-bit word has the low half of a 64-bit lane, and the
/// high halves are ignored.
template <Op>
struct Philox {
  static constexpr int kArity = 2;
  static constexpr bool kCheap = false;

  template <class D, class V>
  static HWY_INLINE V apply(D d, V counter, V key) {
    const hn::ScalableTag<std::uint32_t> halves;
    V word0 = counter;
    V word1 = hn::ShiftRight<32>(counter);
    V word2 = hn::Zero(d);
    V word3 = hn::Zero(d);
    V key0 = key;
    V key1 = hn::ShiftRight<32>(key);
    PLAIT_UNROLLED
    for (int round = 0; round < 10; ++round) {
      const V product0 = hn::MulEven(hn::BitCast(halves, word0), hn::Set(halves, 0xd2511f53U));
      const V product2 = hn::MulEven(hn::BitCast(halves, word2), hn::Set(halves, 0xcd9e8d57U));
      word0 = hn::Xor(hn::ShiftRight<32>(product2), hn::Xor(word1, key0));
      word2 = hn::Xor(hn::ShiftRight<32>(product0), hn::Xor(word3, key1));
      word1 = product2;
      word3 = product0;
      key0 = hn::Add(key0, hn::Set(d, 0x9e3779b9U));
      key1 = hn::Add(key1, hn::Set(d, 0xbb67ae85U));
    }
    return hn::Or(hn::And(word0, hn::Set(d, 0xffffffffU)), hn::ShiftLeft<32>(word1));
  }
};

}  // namespace

void install_integers(Kernels& table) {
  using enum Op;
  install<Wrapping, std::int32_t, neg, add, sub, mul, bit_and, bit_or, bit_xor, shift_left>(table);
  install<Wrapping, std::uint64_t, neg, add, sub, mul, bit_and, bit_or, bit_xor, shift_left>(table);
  install<Philox, std::uint64_t, philox>(table);
  // Their bits do not depend on the sign.
  for (const Op op : {neg, add, sub, mul, bit_and, bit_or, bit_xor, shift_left, philox})
    table.map[op][int64] = table.map[op][uint64];

  install<Wrapping, std::int32_t, abs, div, fmod, pow, minimum, maximum, shift_right>(table);
  install<Wrapping, std::int64_t, abs, div, fmod, pow, minimum, maximum, shift_right>(table);
  install<Wrapping, std::uint64_t, abs, div, fmod, pow, minimum, maximum, shift_right>(table);

  // Masks are combined as the bytes that they are.
  install<Wrapping, std::uint8_t, bit_and, bit_or, bit_xor>(table);
  for (const Op op : {bit_and, bit_or, bit_xor}) table.map[op][bool_] = table.map[op][uint8];
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
