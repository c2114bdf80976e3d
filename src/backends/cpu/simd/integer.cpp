// The integer operations, as op.hpp defines them. divide.cpp has division.

#include <algorithm>
#include <bit>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/integer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/bundle-inl.hpp"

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

/// With one exponent, every element takes the same steps.
template <class T>
void power_by_splat(void* out, const void* a, const void* b, size_t count) {
  using U = std::make_unsigned_t<T>;
  const T exponent = *static_cast<const T*>(b);
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min<size_t>(kBlock, count - done);
    const U* bases = static_cast<const U*>(a) + done;
    U results[kBlock];
    if (exponent > 0) {
      std::copy_n(bases, size, results);
      for (U bit = std::bit_floor<U>(exponent) / 2; bit != 0; bit /= 2) {
        for (size_t i = 0; i < size; ++i) results[i] *= results[i];
        if ((exponent & bit) == 0) continue;
        for (size_t i = 0; i < size; ++i) results[i] *= bases[i];
      }
    } else {
      for (size_t i = 0; i < size; ++i) results[i] = power<T>(bases[i], exponent);
    }
    std::copy_n(results, size, static_cast<U*>(out) + done);
  }
}

template <Op kOp>
struct Wrapping {
  static constexpr int kArity = info(kOp).arity;
  static constexpr bool kCommutes = kOp != Op::sub && kOp != Op::pow && kOp != Op::shift_left && kOp != Op::shift_right;

  template <class T>
  static HWY_INLINE T apply(T a, T b) {
    using U = std::make_unsigned_t<T>;
    constexpr U kWidth = 8 * sizeof(T);
    constexpr bool kSigned = std::is_signed_v<T>;
    // A narrower one would be promoted to int, which may overflow.
    const std::common_type_t<U, unsigned> x = static_cast<U>(a);
    const U y = b;
    if constexpr (kOp == Op::neg) return -x;
    if constexpr (kOp == Op::abs) return a > 0 || !kSigned ? x : -x;
    if constexpr (kOp == Op::add) return x + y;
    if constexpr (kOp == Op::sub) return x - y;
    if constexpr (kOp == Op::mul) return x * y;
    if constexpr (kOp == Op::pow) return power(a, b);
    if constexpr (kOp == Op::minimum) return a < b ? a : b;
    if constexpr (kOp == Op::maximum) return a > b ? a : b;
    if constexpr (kOp == Op::bit_and) return x & y;
    if constexpr (kOp == Op::bit_or) return x | y;
    if constexpr (kOp == Op::bit_xor) return x ^ y;
    if constexpr (kOp == Op::shift_left) return y < kWidth ? x << y : 0;
    if constexpr (kOp == Op::shift_right) return kSigned || y < kWidth ? a >> std::min<U>(y, kWidth - 1) : 0;
  }
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each 32-bit word has the low half of a 64-bit lane, and the
/// high halves are ignored.
template <Op>
struct Philox {
  static constexpr int kArity = 2;
  static constexpr bool kInterleaves = true;

  template <size_t... K>
  static HWY_INLINE auto times(Bundle<std::uint64_t, K...> words, std::uint32_t factor) {
    const hn::ScalableTag<std::uint32_t> halves;
    return decltype(words)(hn::MulEven(hn::BitCast(halves, words.v[K]), hn::Set(halves, factor))...);
  }

  template <class B>
  static HWY_INLINE B apply(B counter, B key) {
    B word0 = counter;
    B word1 = counter.template right<32>();
    B word2 = 0;
    B word3 = 0;
    B key0 = key;
    B key1 = key.template right<32>();
    PLAIT_UNROLLED
    for (int round = 0; round < 10; ++round) {
      const B product0 = times(word0, 0xd2511f53U);
      const B product2 = times(word2, 0xcd9e8d57U);
      word0 = product2.template right<32>() ^ (word1 ^ key0);
      word2 = product0.template right<32>() ^ (word3 ^ key1);
      word1 = product2;
      word3 = product0;
      key0 = key0 + 0x9e3779b9U;
      key1 = key1 + 0xbb67ae85U;
    }
    return (word0 & 0xffffffffU) | word1.template left<32>();
  }
};

#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
/// Compilers widen 8 and 16 bits to shift them, unless the count is a constant.
template <Op kOp, class T>
struct Shifted {
  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, size_t i) const {
    return kOp == Op::shift_left ? hn::ShiftLeftSame(a.load(d, i), count) : hn::ShiftRightSame(a.load(d, i), count);
  }

  Operand<T, false> a;
  int count;
};

template <Op kOp, class T>
void shift_by_splat(void* out, const void* a, const void* b, size_t count) {
  const auto bits = *static_cast<const std::make_unsigned_t<T>*>(b);
  if (bits < 8 * sizeof(T)) return write_vectors(static_cast<T*>(out), count, Shifted<kOp, T>{a, bits});
  plain_loop<Wrapping<kOp>, T, Splat::second>(out, a, b, count);
}
#endif

template <class Signed>
void install_width(Kernels& table) {
  using enum Op;
  using Unsigned = std::make_unsigned_t<Signed>;
  install<Wrapping, Unsigned, neg, add, sub, mul, bit_and, bit_or, bit_xor, shift_left>(table);
  install<Wrapping, Signed, abs, minimum, maximum>(table);
  install<Wrapping, Unsigned, abs, minimum, maximum, shift_right>(table);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  if constexpr (sizeof(Signed) < 4) {
    loops_of<Unsigned>(table, shift_left)[Splat::second] = shift_by_splat<shift_left, Unsigned>;
    loops_of<Unsigned>(table, shift_right)[Splat::second] = shift_by_splat<shift_right, Unsigned>;
    loops_of<Signed>(table, shift_right)[Splat::second] = shift_by_splat<shift_right, Signed>;
  }
#endif
  // GCC does not vectorise this one by an array of narrow counts, which are better widened.
  if constexpr (sizeof(Signed) >= 4) install<Wrapping, Signed, shift_right>(table);
  // Their bits do not depend on the sign.
  for (const Op op : {neg, add, sub, mul, bit_and, bit_or, bit_xor, shift_left})
    loops_of<Signed>(table, op) = loops_of<Unsigned>(table, op);
}

template <class T>
void install_power(Kernels& table) {
  auto& loops = loops_of<T>(table, Op::pow);
  loops[Splat::none] = plain_loop<Wrapping<Op::pow>, T, Splat::none>;
  loops[Splat::first] = plain_loop<Wrapping<Op::pow>, T, Splat::first>;
  loops[Splat::second] = power_by_splat<T>;
}

}  // namespace

void install_integers(Kernels& table) {
  using enum Op;
  install_width<std::int32_t>(table);
  install_width<std::int64_t>(table);
  install_power<std::int32_t>(table);
  install_power<std::int64_t>(table);
  install_power<std::uint64_t>(table);
  install<Philox, std::uint64_t, philox>(table);
  table.map[philox][int64] = table.map[philox][uint64];

#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  install_width<std::int8_t>(table);
  install_width<std::int16_t>(table);
  // Masks are combined as the bytes that they are.
  for (const Op op : {bit_and, mul, minimum}) table.narrow[op][bool_] = table.narrow[bit_and][uint8];
  for (const Op op : {bit_or, add, maximum}) table.narrow[op][bool_] = table.narrow[bit_or][uint8];
  table.narrow[bit_xor][bool_] = table.narrow[bit_xor][uint8];
#endif
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
