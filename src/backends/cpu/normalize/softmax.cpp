#include <limits>

#include "backends/cpu/normalize/pieces.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/normalize/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/normalize/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

/// A long row takes its exponentials in stretches that stay in L1. Rows that go together fit in one.
constexpr int64_t kStretch = 2048;

/// A NaN may be missed, but then it reaches the sum.
HWY_INLINE float peak_of(const float* x, int64_t count) {
  if (count < kStep) return *std::max_element(x, x + count);
  const hn::ScalableTag<float> d;
  auto even = hn::LoadU(d, x), odd = hn::LoadU(d, x + count - kStep);
  int64_t i = kStep;
  for (; i + 2 * kStep < count; i += 2 * kStep) {
    even = hn::Max(even, hn::LoadU(d, x + i));
    odd = hn::Max(odd, hn::LoadU(d, x + i + kStep));
  }
  if (i + kStep < count) even = hn::Max(even, hn::LoadU(d, x + i));
  return hn::GetLane(hn::MaxOfLanes(d, hn::Max(even, odd)));
}

HWY_INLINE float total_of(const float* x, int64_t count) {
  return static_cast<float>(sum_of(count, [=](auto d, int64_t i) HWY_ATTR { return hn::LoadU(d, x + i); }));
}

}  // namespace

void softmax_rows(const ir::Softmax& p, int64_t all_rows, const float* all_x, float* all_out) {
  const DenseLoop exp = dense_loop(Op::exp, float32, Splat::none), log = dense_loop(Op::log, float32, Splat::none);
  const int64_t length = p.x.size(-1), step = rows_at_once(length);
  HWY_ALIGN float weights[kStretch];
  float peaks[kMostRows], totals[kMostRows];
  for (int64_t first = 0; first < all_rows; first += step) {
    const int64_t rows = std::min(step, all_rows - first);
    const float* const x = all_x + first * length;
    float* const out = all_out + first * length;
    for (int64_t r = 0; r < rows; ++r) peaks[r] = peak_of(x + r * length, length);
    for (int64_t r = 0; r < rows && p.allows_empty_rows; ++r)
      peaks[r] = std::max(peaks[r], std::numeric_limits<float>::lowest());
    double earlier = 0;
    for (int64_t start = 0; start < length; start += kStretch) {
      const int64_t count = std::min(kStretch, length - start);
      for (int64_t r = 0; r < rows; ++r) {
        cover(count, [from = x + r * length + start, to = weights + r * count, peak = peaks[r]](auto d, int64_t i)
                         HWY_ATTR { hn::StoreU(hn::Sub(hn::LoadU(d, from + i), hn::Set(d, peak)), d, to + i); });
      }
      float* const kept = p.is_log || length <= kStretch ? weights : out + start;
      exp(kept, weights, nullptr, rows * count);
      for (int64_t r = 0; r < rows; ++r) totals[r] = total_of(kept + r * count, count);
      earlier += totals[0];
    }
    totals[0] = static_cast<float>(earlier);
    // The peak of any other row has a weight of 1.
    for (int64_t r = 0; r < rows && p.allows_empty_rows; ++r) totals[r] = std::max(totals[r], 1.F);
    if (p.is_log) log(totals, totals, nullptr, rows);
    for (int64_t r = 0; r < rows; ++r) {
      float* const to = out + r * length;
      if (p.is_log) {
        cover(length, [to, from = x + r * length, peak = peaks[r], total = totals[r]](auto d, int64_t i) HWY_ATTR {
          hn::StoreU(hn::Sub(hn::Sub(hn::LoadU(d, from + i), hn::Set(d, peak)), hn::Set(d, total)), d, to + i);
        });
      } else if (const float share = 1 / totals[r]; length <= kStretch) {
        cover(length, [to, from = weights + r * length, share](auto d, int64_t i)
                          HWY_ATTR { hn::StoreU(hn::Mul(hn::LoadU(d, from + i), hn::Set(d, share)), d, to + i); });
      } else {
        for (int64_t i = 0; i < length; ++i) to[i] *= share;
      }
    }
  }
}

void softmax_gradient_rows(const ir::SoftmaxGradient& p, int64_t all_rows, const float* all_y, const float* all_g,
                           float* all_out) {
  const DenseLoop exp = dense_loop(Op::exp, float32, Splat::none);
  const int64_t length = p.y.size(-1), step = rows_at_once(length);
  HWY_ALIGN float weights[kStretch];
  float totals[kMostRows];
  for (int64_t first = 0; first < all_rows; first += step) {
    const int64_t rows = std::min(step, all_rows - first);
    for (int64_t r = 0; r < rows; ++r) {
      const float *const y = all_y + (first + r) * length, *const g = all_g + (first + r) * length;
      const auto product = [=](auto d, int64_t i)
                               HWY_ATTR { return hn::Mul(hn::LoadU(d, g + i), hn::LoadU(d, y + i)); };
      totals[r] = p.is_log ? total_of(g, length) : static_cast<float>(sum_of(length, product));
    }
    for (int64_t start = 0; start < length; start += kStretch) {
      const int64_t count = std::min(kStretch, length - start);
      if (p.is_log) exp(weights, all_y + first * length + start, nullptr, rows * count);
      for (int64_t r = 0; r < rows; ++r) {
        const int64_t place = (first + r) * length + start;
        const float *const y = p.is_log ? weights + r * count : all_y + place, *const g = all_g + place;
        cover(count, [y, g, to = all_out + place, total = totals[r], is_log = p.is_log](auto d, int64_t i) HWY_ATTR {
          const auto weight = hn::LoadU(d, y + i), given = hn::LoadU(d, g + i), sum = hn::Set(d, total);
          hn::StoreU(is_log ? hn::Sub(given, hn::Mul(weight, sum)) : hn::Mul(weight, hn::Sub(given, sum)), d, to + i);
        });
      }
    }
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_gradient_rows);

static SetLayout rows_of(const ir::Operand& x) { return {x.numel() / x.size(-1), x.size(-1)}; }
static bool suits_softmax(const ir::Operand& x) { return suits_rows(x.dtype, x.numel(), x.size(-1), 8); }

ir::Kernel offer_softmax(const ir::Softmax& asked) {
  if (!suits_softmax(asked.x)) return {};
  return make_kernel(asked, {kRowMajor}, [](const ir::Softmax& p, ir::Launch& launch) {
    for_each_piece({p.x.dtype, p.x.data(), nullptr, launch.make()}, rows_of(p.x), 1, [&](const SetPiece& piece) {
      HWY_DYNAMIC_DISPATCH(softmax_rows)(p, piece.end - piece.begin, piece.first, piece.out);
    });
  });
}

ir::Kernel offer_softmax_gradient(const ir::SoftmaxGradient& asked) {
  if (!suits_softmax(asked.y)) return {};
  const ir::Needs needs{kRowMajor, row_major_as(asked.y.dtype)};
  return make_kernel(asked, needs, [](const ir::SoftmaxGradient& p, ir::Launch& launch) {
    const SetOperands operands{p.y.dtype, p.y.data(), p.gradient.data(), launch.make()};
    for_each_piece(operands, rows_of(p.y), 1, [&](const SetPiece& piece) {
      HWY_DYNAMIC_DISPATCH(softmax_gradient_rows)(p, piece.end - piece.begin, piece.first, piece.second, piece.out);
    });
  });
}

}  // namespace plait::cpu
#endif
