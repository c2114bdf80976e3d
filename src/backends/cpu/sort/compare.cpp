// Selection in short rows: each element counts those that go before it, with a row in each lane.

#include "backends/cpu/sort/compare.hpp"

#include <algorithm>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/sort/keys.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sort/compare.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kTogether = 16;
constexpr int64_t kLongest = 64;

/// `keys[place][row]`, which are signed because every target compares those.
template <class Key>
void find_rank(const Key* keys, int64_t length, int64_t rank, Key* found) {
  const hn::CappedTag<Key, kTogether> d;
  for (std::size_t lane = 0; lane < kTogether; lane += hn::Lanes(d)) {
    auto place = hn::Zero(d);
    for (int64_t i = 1; i < length; ++i) {
      const auto own = hn::LoadU(d, keys + i * kTogether + lane);
      // A true comparison is -1. Of the earlier elements, all but the greater ones go before.
      auto greater = hn::Zero(d), less = hn::Zero(d);
      for (int64_t j = 0; j < i; ++j)
        greater = hn::Add(greater, hn::VecFromMask(d, hn::Lt(own, hn::LoadU(d, keys + j * kTogether + lane))));
      for (int64_t j = i + 1; j < length; ++j)
        less = hn::Add(less, hn::VecFromMask(d, hn::Lt(hn::LoadU(d, keys + j * kTogether + lane), own)));
      const auto has_rank = hn::Eq(hn::Sub(greater, less), hn::Set(d, static_cast<Key>(rank - i)));
      place = hn::IfThenElse(has_rank, hn::Set(d, static_cast<Key>(i)), place);
    }
    hn::StoreU(place, d, found + lane);
  }
}

template <class Bits>
HWY_NOINLINE void compare_rows(const Bits* in, int64_t rows, int64_t length, Keys<Bits> key, int64_t rank,
                               int64_t* places) {
  using Key = std::make_signed_t<Bits>;
  const CopyLoop copy = kernels().copy[dtype_of<Key>];
  for (int64_t first = 0; first < rows; first += kTogether, in += kTogether * length) {
    const int64_t count = std::min(kTogether, rows - first);
    Key flat[kLongest * kTogether], keys[kLongest * kTogether], found[kTogether];
    for (int64_t i = 0; i < count * length; ++i)
      flat[i] = static_cast<Key>(key(in[i]) ^ std::numeric_limits<Key>::min());
    std::fill(flat + count * length, flat + kTogether * length, 0);
    copy(keys, {kTogether, 1}, flat, {1, length}, length, kTogether);
    find_rank(keys, length, rank, found);
    std::copy_n(found, count, places + first);
  }
}

}  // namespace

/// The comparisons for each row grow with the square of its length, and fall with the lanes that are filled.
bool is_worth_comparing(DType dtype, int64_t rows, int64_t length) {
  constexpr int64_t kAlways = 24, kMostForEachElement = 5;
  const int64_t lanes = std::min({static_cast<int64_t>(HWY_MAX_BYTES / element_size(dtype)), kTogether, rows});
  return length <= kAlways || length <= std::min(kLongest, kMostForEachElement * lanes);
}

void compare_in_lanes(const void* in, DType dtype, int64_t rows, int64_t length, bool descending, int64_t rank,
                      int64_t* places) {
  const auto run = [&]<class Bits>(Bits) {
    compare_rows(static_cast<const Bits*>(in), rows, length, Keys<Bits>(dtype, descending), rank, places);
  };
  visit_bits(dtype, run);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(is_worth_comparing);
HWY_EXPORT(compare_in_lanes);

bool suits_comparing(DType dtype, int64_t rows, int64_t length) {
  return HWY_DYNAMIC_DISPATCH(is_worth_comparing)(dtype, rows, length);
}

void select_by_comparing(const void* in, DType dtype, int64_t rows, int64_t length, bool descending, int64_t rank,
                         int64_t* places) {
  HWY_DYNAMIC_DISPATCH(compare_in_lanes)(in, dtype, rows, length, descending, rank, places);
}

}  // namespace plait::cpu
#endif
