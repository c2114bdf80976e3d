#pragma once

// How the float32 kernels reach half precision: a few sets of elements at a time, so that the copies stay in cache.

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/simd/kernels.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {

/// The elements that make it worth another thread's while to fetch them from this one's cache.
inline constexpr int64_t kLeastToShare = 2 * kSmallElements;

/// Up to this many elements, the composition's many calls cost more than any shape costs a kernel.
inline constexpr int64_t kAlwaysQuicker = 512;

/// The kernels work along rows and share out whole ones. The composition is quicker on many that are shorter than
/// `least_length`, and on a single long one. Each thread widens whole rows of half precision, so long ones take memory.
inline bool suits_rows(DType dtype, int64_t count, int64_t length, int64_t least_length) {
  constexpr int64_t kMostUnshared = 1 << 16, kLongestWidened = 1 << 19;
  if (compute_type(dtype) != float32 || (is_half(dtype) && length > kLongestWidened)) return false;
  return count <= kAlwaysQuicker || (length >= least_length && (count > length || count <= kMostUnshared));
}

/// Dense operands of one dtype. `second` and `out` may be null.
struct SetOperands {
  DType dtype;
  const void *first, *second;
  void* out;
};

/// `count` sets that start `step` apart. Each has `runs` runs of `step` elements, which lie `stride` apart.
struct SetLayout {
  int64_t count, step;
  int64_t runs = 1, stride = 0;
};

/// The sets from `begin` to `end` in float32, with the runs of each `stride` apart. Each pointer is to set `begin`.
struct SetPiece {
  int64_t begin, end, stride;
  const float *first, *second;
  float* out;
};

/// Covers the sets with calls of `f(piece)` on threads. Each `unit` of sets goes to one thread, in order.
template <class F>
void for_each_piece(const SetOperands& all, const SetLayout& sets, int64_t unit, const F& f) {
  constexpr int64_t kPiece = 2048;
  const int64_t units = divide_up(sets.count, unit), size = sets.runs * sets.step;
  const int workers = static_cast<int>(std::min<int64_t>(workers_for(sets.count * size, kLeastToShare), units));
  if (all.dtype == float32) {
    return parallel_ranges(workers, units, [&](int, int64_t begin, int64_t end) {
      const auto at = [&](auto* data) { return data == nullptr ? nullptr : data + begin * unit * sets.step; };
      f(SetPiece{begin * unit, std::min(end * unit, sets.count), sets.stride, at(static_cast<const float*>(all.first)),
                 at(static_cast<const float*>(all.second)), at(static_cast<float*>(all.out))});
    });
  }
  const DenseLoop widen = kernels().convert[all.dtype][float32], narrow = kernels().convert[float32][all.dtype];
  const auto bytes = static_cast<int64_t>(element_size(all.dtype));
  const int64_t together = std::min(divide_up(kPiece, size), sets.count), room = round_up(together * size, kCacheLine);
  const int64_t copies = all.second == nullptr ? 2 : 3;
  const Scratch<float> scratch(copies * room * workers);
  parallel_ranges(workers, units, [&](int worker, int64_t begin, int64_t end) {
    float* const results = scratch.data() + copies * room * worker;
    for (int64_t set = begin * unit, last = std::min(end * unit, sets.count); set < last; set += together) {
      const int64_t count = std::min(together, last - set), length = count * sets.step;
      const auto place = [&](int64_t run) { return (set * sets.step + run * sets.stride) * bytes; };
      const auto widened = [&](const void* from, float* to) -> const float* {
        if (from == nullptr) return nullptr;
        for (int64_t run = 0; run < sets.runs; ++run)
          widen(to + run * length, static_cast<const std::byte*>(from) + place(run), nullptr, length);
        return to;
      };
      f(SetPiece{set, set + count, length, widened(all.first, results + room), widened(all.second, results + 2 * room),
                 all.out == nullptr ? nullptr : results});
      for (int64_t run = 0; run < sets.runs && all.out != nullptr; ++run)
        narrow(static_cast<std::byte*>(all.out) + place(run), results + run * length, nullptr, length);
    }
  });
}

}  // namespace plait::cpu
