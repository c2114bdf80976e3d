// Casts, as `convert` in core/dtypes.hpp defines them, written without branches so that they vectorise.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"
#include "core/float8.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

using std::bit_cast;
using std::uint16_t;
using std::uint32_t;

HWY_INLINE float from_float16(uint32_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 255U - 31U : 127U - 15U) << 23);
  const auto subnormal = bit_cast<uint32_t>(static_cast<float>(static_cast<std::int32_t>(magnitude)) * 0x1p-24F);
  return bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000U) << 16);
}

HWY_INLINE uint16_t to_float16(float value) {
  const float size = std::fabs(value);
  const uint32_t rebiased = bit_cast<uint32_t>(size) - ((127U - 15U) << 23);
  uint32_t half = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  // The last place of 0.5 is 2^-24, so adding it rounds to a subnormal float16.
  half = size < 0x1p-14F ? bit_cast<uint32_t>(size + 0.5F) - bit_cast<uint32_t>(0.5F) : half;
  half = size >= 65520.F ? 0x7c00 : half;
  half = std::isnan(size) ? 0x7e00 : half;
  return half | ((bit_cast<uint32_t>(value) >> 16) & 0x8000);
}

HWY_INLINE uint16_t to_bfloat16(float value) {
  const auto word = bit_cast<uint32_t>(value);
  return (std::isnan(value) ? 0x7fc00000U : word + 0x7fff + ((word >> 16) & 1)) >> 16;
}

template <class To, class From>
HWY_INLINE To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLeast = static_cast<From>(Limits::min());
  constexpr auto kBeyond = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
  const auto whole = static_cast<To>(value > kLeast && value < kBeyond ? value : 0);
  return value >= kBeyond ? Limits::max() : value <= kLeast ? Limits::min() : whole;
}

/// How an element lies in memory, as a type that compilers vectorise.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool> || is_float8(dtype_of<T>), std::uint8_t,
                                  std::conditional_t<is_half(dtype_of<T>), uint16_t, T>>;

template <class From, class To>
struct Cast {
  static constexpr int kArity = 1;

  static HWY_INLINE Stored<To> apply(Stored<From> value, Stored<From>) {
    if constexpr (std::is_same_v<From, Float16>) {
      return from_float16(value);
    } else if constexpr (std::is_same_v<From, BFloat16>) {
      return bit_cast<float>(uint32_t{value} << 16);
    } else if constexpr (std::is_same_v<To, Float16>) {
      return to_float16(value);
    } else if constexpr (std::is_same_v<To, BFloat16>) {
      return to_bfloat16(value);
    } else if constexpr (is_float8(dtype_of<From>)) {
      return from_float8<dtype_of<From>>(value);
    } else if constexpr (is_float8(dtype_of<To>)) {
      return to_float8<dtype_of<To>>(value);
    } else if constexpr (std::is_same_v<To, bool>) {
      return value != 0;
    } else if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
      return static_cast<To>(saturate<ComputeType<To>>(value));
    } else {
      return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    }
  }
};

/// Before AVX-512, x86 has vector conversions to int32 only. That holds nearly every number that is ever cast.
template <class From, class To>
void by_way_of_int32(void* out, const void* in, const void*, size_t count) {
  const auto* from = static_cast<const From*>(in);
  auto* to = static_cast<To*>(out);
  for (size_t done = 0; done < count; done += kBlock) {
    const size_t size = std::min<size_t>(kBlock, count - done);
    int misfits = 0;
    for (size_t i = 0; i < size; ++i) misfits |= !(std::fabs(from[done + i]) < From{0x1p31});
    if (misfits != 0) {
      plain_loop<Cast<From, To>, From, Splat::none>(to + done, from + done, nullptr, size);
      continue;
    }
    PLAIT_INDEPENDENT
    for (size_t i = 0; i < size; ++i) to[done + i] = static_cast<std::int32_t>(from[done + i]);
  }
}

#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
/// `To` is int32, or an unsigned type of 8 or 16 bits. Highway's conversions saturate, but leave NaN to the processor.
template <class From, class To>
void truncation_loop(void* out, const void* in, const void*, size_t count) {
  const hn::ScalableTag<From> reals;
  const hn::Rebind<std::int32_t, decltype(reals)> wholes;
  const hn::Rebind<To, decltype(reals)> results;
  const auto* from = static_cast<const From*>(in);
  auto* to = static_cast<To*>(out);
  const size_t end = count - count % kLanes<From>;
  _Pragma("GCC unroll 2") for (size_t i = 0; i < end; i += kLanes<From>) {
    auto x = hn::LoadU(reals, from + i);
    x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    auto whole = hn::Zero(wholes);
    if constexpr (sizeof(From) == 4) whole = hn::ConvertTo(wholes, x);
    if constexpr (sizeof(From) == 8) whole = hn::DemoteTo(wholes, x);
    if constexpr (sizeof(To) == 4) {
      hn::StoreU(whole, results, to + i);
    } else {
      hn::StoreU(hn::TruncateTo(results, hn::BitCast(hn::RebindToUnsigned<decltype(wholes)>(), whole)), results,
                 to + i);
    }
  }
  for (size_t i = end; i < count; ++i) to[i] = convert<To>(from[i]);
}
#endif

/// Pairs of dtypes whose casts give the same bits share a loop.
template <class From, class To>
constexpr DenseLoop cast_loop() {
  constexpr bool kFromInteger = std::is_integral_v<From>;
  constexpr bool kToInteger = std::is_integral_v<To>;
  if constexpr (std::is_same_v<From, bool>) {
    return cast_loop<std::uint8_t, To>();
  } else if constexpr (kFromInteger && kToInteger && std::is_signed_v<From> && sizeof(To) <= sizeof(From)) {
    return cast_loop<std::make_unsigned_t<From>, To>();
  } else if constexpr (kToInteger && std::is_signed_v<To> && (kFromInteger || sizeof(To) < 4)) {
    return cast_loop<From, std::make_unsigned_t<To>>();
  } else if constexpr (std::is_floating_point_v<From> && std::is_same_v<ComputeType<To>, int64_t>) {
    return by_way_of_int32<From, To>;
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  } else if constexpr (std::is_floating_point_v<From> && std::is_same_v<ComputeType<To>, std::int32_t> &&
                       !std::is_same_v<To, bool>) {
    return truncation_loop<From, To>;
#endif
  } else {
    return plain_loop<Cast<From, To>, Stored<From>, Splat::none>;
  }
}

template <class From, class To>
void install_cast(Kernels& table) {
  if constexpr (!std::is_same_v<From, To>) table.convert[dtype_of<From>][dtype_of<To>] = cast_loop<From, To>();
}

template <class From, class... To>
void install_from(Kernels& table) {
  (install_cast<From, To>(table), ...);
}

template <class... Types>
void install_among(Kernels& table) {
  (install_from<Types, bool, Types...>(table), ...);
}

/// Casts to and from the compute type. Any other cast can be made of these.
template <class... Types>
void install_through_compute_type(Kernels& table, detail::TypeList<Types...>) {
  (install_cast<Types, ComputeType<Types>>(table), ...);
  (install_cast<ComputeType<Types>, Types>(table), ...);
}

// These targets convert float16 in one instruction. Highway's emulation elsewhere has no infinity or NaN.
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
template <class From, class To>
void float16_loop(void* out, const void* in, const void*, size_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> narrow;
  const hn::Rebind<uint16_t, decltype(wide)> bits;
  const auto* from = static_cast<const Stored<From>*>(in);
  auto* to = static_cast<Stored<To>*>(out);
  size_t i = 0;
  for (; i + kLanes<float> <= count; i += kLanes<float>) {
    if constexpr (std::is_same_v<To, float>) {
      // A key-value cache is widened a few pages at a time, and the processor's prefetcher stops at each page.
      constexpr size_t kAhead = 2048;
      if (count > kAhead) __builtin_prefetch(from + i + kAhead);
      hn::StoreU(hn::PromoteTo(wide, hn::BitCast(narrow, hn::LoadU(bits, from + i))), wide, to + i);
    } else {
      hn::StoreU(hn::BitCast(bits, hn::DemoteTo(narrow, hn::LoadU(wide, from + i))), bits, to + i);
    }
  }
  if (i < count) plain_loop<Cast<From, To>, Stored<From>, Splat::none>(to + i, from + i, nullptr, count - i);
}

void install_float16(Kernels& table) {
  table.convert[float16][float32] = float16_loop<Float16, float>;
  table.convert[float32][float16] = float16_loop<float, Float16>;
}
#endif

}  // namespace

void install_conversions(Kernels& table) {
  install_among<std::int32_t, std::int64_t, std::uint64_t, float, double>(table);
  install_through_compute_type(table, detail::Elements());
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  install_float16(table);
  install_among<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, uint16_t, uint32_t,
                std::uint64_t, float, double>(table);
#endif
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
