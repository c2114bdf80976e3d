// Integer division without the division instruction, which is slow and takes no vectors.

#include <algorithm>
#include <bit>
#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/divide.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using std::uint64_t;

/// A floating quotient rounds to a whole number only if it is one, as long as the type holds the dividend exactly.
template <Op kOp>
struct Division {
  static constexpr int kArity = 2;

  template <class T>
  static HWY_INLINE T apply(T a, T b) {
    using U = std::make_unsigned_t<T>;
    const bool negates = std::is_signed_v<T> && b == T(-1);
    const T divisor = b == 0 || negates ? 1 : b;
    T quotient = 0;
    if constexpr (sizeof(T) == 8) {
      quotient = a / divisor;
    } else {
      using Real = std::conditional_t<sizeof(T) == 4, double, float>;
      quotient = static_cast<std::int32_t>(static_cast<Real>(a) / static_cast<Real>(divisor));
    }
    if constexpr (kOp == Op::fmod) return a - quotient * divisor;
    return b == 0 ? 0 : negates ? -static_cast<U>(quotient) : quotient;
  }
};

template <class T>
void install_plain(Kernels& table) {
  install<Division, T, Op::div, Op::fmod>(table);
}

#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON

/// Divides blocks of 64-bit integers in float64 if they are all below 2^51, as nearly all are.
template <Op kOp, class T>
void divide_wide(void* out, const void* a, const void* b, size_t count) {
  // A number of that size is converted by adding it to the bits of this, which AVX2 can do where it cannot convert.
  constexpr double kCarrier = 0x1.8p52;
  constexpr auto kCarrierBits = std::bit_cast<uint64_t>(kCarrier);
  constexpr uint64_t kLift = std::is_signed_v<T> ? uint64_t{1} << 50 : 0;
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min<size_t>(kBlock, count - done);
    const uint64_t* x = static_cast<const uint64_t*>(a) + done;
    const uint64_t* y = static_cast<const uint64_t*>(b) + done;
    uint64_t* to = static_cast<uint64_t*>(out) + done;
    uint64_t misfits = 0;
    for (size_t i = 0; i < size; ++i) misfits |= (x[i] + kLift) | (y[i] + kLift) | -uint64_t{y[i] == 0};
    if (misfits >> 51 != 0) {
      plain_loop<Division<kOp>, T, Splat::none>(to, x, y, size);
      continue;
    }
    PLAIT_INDEPENDENT
    for (size_t i = 0; i < size; ++i) {
      const double dividend = std::bit_cast<double>(x[i] + kCarrierBits) - kCarrier;
      const double divisor = std::bit_cast<double>(y[i] + kCarrierBits) - kCarrier;
      const double quotient = std::trunc(dividend / divisor);
      const double result = kOp == Op::div ? quotient : dividend - quotient * divisor;
      to[i] = std::bit_cast<uint64_t>(result + kCarrier) - kCarrierBits;
    }
  }
}

/// Division by one number that is not 0, as a product and two shifts (Granlund and Montgomery, 1994). With `high` as
/// the upper half of `n * factor`, the quotient is `(high + ((n - high) >> first_shift)) >> second_shift`.
template <class U>
struct Reciprocal {
  explicit Reciprocal(U divisor) {
    using Twice = std::conditional_t<sizeof(U) == 8, __uint128_t, uint64_t>;
    const int bits = std::bit_width<U>(divisor - 1);
    factor = (((Twice{1} << bits) - divisor) << 8 * sizeof(U)) / divisor + 1;
    first_shift = std::min(bits, 1);
    second_shift = bits - first_shift;
  }

  U factor;
  int first_shift, second_shift;
};

template <class D, class V>
HWY_INLINE V high_product(D d, V a, V b) {
  if constexpr (sizeof(hn::TFromD<D>) == 2) {
    return hn::MulHigh(a, b);
  } else {
    const hn::RepartitionToWide<D> pairs;
    const V odd = hn::BitCast(d, hn::ShiftRight<32>(hn::BitCast(pairs, a)));
    return hn::OddEven(hn::BitCast(d, hn::MulEven(odd, b)), hn::BitCast(d, hn::ShiftRight<32>(hn::MulEven(a, b))));
  }
}

/// Bytes cannot be multiplied, so the even and the odd ones take turns in lanes of 16 bits. There, `n / size` is the
/// upper half of `(n + 1) * (65535 / size)`.
template <Op kOp, class D, class V>
HWY_INLINE V divide_bytes(D d, V n, std::uint8_t size) {
  const hn::RepartitionToWide<D> pairs;
  const auto both = hn::BitCast(pairs, n);
  const auto one = hn::Set(pairs, 1);
  const auto factor = hn::Set(pairs, 0xffff / size);
  const auto even = hn::MulHigh(hn::Add(hn::And(both, hn::Set(pairs, 0xff)), one), factor);
  const auto odd = hn::MulHigh(hn::Add(hn::ShiftRight<8>(both), one), factor);
  const auto quotients = hn::Or(even, hn::ShiftLeft<8>(odd));
  // No product exceeds its dividend, so neither byte carries into the other.
  return hn::BitCast(d, kOp == Op::div ? quotients : hn::Sub(both, hn::Mul(quotients, hn::Set(pairs, size))));
}

/// Divides the sizes, and then gives the result its sign. Returns how many elements it has done.
template <Op kOp, class T>
HWY_INLINE size_t divide_by(T* out, const T* in, T divisor, size_t count) {
  using U = std::make_unsigned_t<T>;
  constexpr bool kSigned = std::is_signed_v<T>;
  const U flip = kSigned && static_cast<int64_t>(divisor) < 0 ? ~U{0} : 0;
  const U size = (static_cast<U>(divisor) ^ flip) - flip;
  [[maybe_unused]] const Reciprocal<U> by(size);
  if constexpr (sizeof(T) == 8) {
    for (size_t i = 0; i < count; ++i) {
      U sign = kSigned ? in[i] >> 63 : 0;
      const U n = (in[i] ^ sign) - sign;
      const U high = __uint128_t{n} * by.factor >> 64;
      const U quotient = (high + ((n - high) >> by.first_shift)) >> by.second_shift;
      if (kOp == Op::div) sign ^= flip;
      out[i] = ((kOp == Op::div ? quotient : n - quotient * size) ^ sign) - sign;
    }
    return count;
  } else {
    const hn::ScalableTag<U> d;
    const hn::Rebind<T, decltype(d)> stored;
    size_t i = 0;
    for (; i + kLanes<U> <= count; i += kLanes<U>) {
      const auto x = hn::LoadU(stored, in + i);
      auto sign = hn::Zero(d);
      if constexpr (kSigned) sign = hn::BitCast(d, hn::BroadcastSignBit(x));
      const auto n = hn::Sub(hn::Xor(hn::BitCast(d, x), sign), sign);
      auto result = n;
      if constexpr (sizeof(T) == 1) {
        result = divide_bytes<kOp>(d, n, size);
      } else {
        const auto high = high_product(d, n, hn::Set(d, by.factor));
        const auto quotient =
            hn::ShiftRightSame(hn::Add(high, hn::ShiftRightSame(hn::Sub(n, high), by.first_shift)), by.second_shift);
        result = kOp == Op::div ? quotient : hn::Sub(n, hn::Mul(quotient, hn::Set(d, size)));
      }
      if (kOp == Op::div) sign = hn::Xor(sign, hn::Set(d, flip));
      hn::StoreU(hn::BitCast(stored, hn::Sub(hn::Xor(result, sign), sign)), stored, out + i);
    }
    return i;
  }
}

template <Op kOp, class T>
void divide_by_splat(void* out, const void* a, const void* b, size_t count) {
  T* to = static_cast<T*>(out);
  const T* from = static_cast<const T*>(a);
  const T divisor = *static_cast<const T*>(b);
  if (divisor == 0) return void(std::fill_n(to, count, 0));
  [[maybe_unused]] const size_t done = divide_by<kOp>(to, from, divisor, count);
  if constexpr (sizeof(T) < 8) {
    for (size_t i = done; i < count; ++i)
      to[i] = kOp == Op::div ? int64_t{from[i]} / divisor : int64_t{from[i]} % divisor;
  }
}

template <Op kOp, class T>
void install_quick(Kernels& table) {
  auto& loops = loops_of<T>(table, kOp);
  loops[Splat::second] = divide_by_splat<kOp, T>;
  if constexpr (sizeof(T) == 8) loops[Splat::none] = divide_wide<kOp, T>;
}

template <class... T>
void install_quick_types(Kernels& table) {
  ((install_quick<Op::div, T>(table), install_quick<Op::fmod, T>(table)), ...);
}

#endif

}  // namespace

void install_divisions(Kernels& table) {
  install_plain<std::int32_t>(table);
  install_plain<int64_t>(table);
  install_plain<uint64_t>(table);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  // Narrow operands that are divided by an array are widened, which costs little beside the division.
  install_quick_types<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, int64_t,
                      uint64_t>(table);
#endif
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
