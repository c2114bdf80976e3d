#include "backends/cpu/attention/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/attention/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/elementary-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::attention::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Loops {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  static constexpr D d{};
  static constexpr int64_t N = hn::MaxLanes(d);
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr T kLeastExponent = std::is_same_v<T, float> ? -87 : -708;

  static HWY_INLINE V all(T value) { return hn::Set(D(), value); }

  /// e^x for an `x` that is not positive. What would be subnormal is 0, which is quicker to multiply by.
  static HWY_INLINE V weight_of(V x) {
    const cpu::HWY_NAMESPACE::Bundle<T, 0> one(x);
    return hn::IfThenZeroElse(hn::Lt(x, all(kLeastExponent)),
                              cpu::HWY_NAMESPACE::elementary::Exponential(one).value().v[0]);
  }

  static void hide_future(const Band<T>& scores, T scale, int64_t visible) {
    const int64_t cols = scores.cols;
    for (int64_t i = 0; i < scores.rows; ++i) {
      T* const row = scores.row(i);
      const int64_t kept = std::min(visible + i, cols);
      int64_t j = 0;
      for (; j + N <= kept; j += N) hn::Store(hn::Mul(hn::Load(d, row + j), all(scale)), d, row + j);
      for (; j < cols; j += N) {
        const auto is_kept = hn::FirstN(d, std::max<int64_t>(kept - j, 0));
        hn::Store(hn::IfThenElse(is_kept, hn::Mul(hn::Load(d, row + j), all(scale)), all(-kInfinity)), d, row + j);
      }
    }
  }

  static HWY_INLINE T masked(T score, std::uint8_t is_seen) { return is_seen != 0 ? score : -kInfinity; }
  template <class Bias>
  static HWY_INLINE T masked(T score, Bias bias) {
    return score + bias;
  }

  template <class Mark>
  static void apply_mask(const Band<T>& scores, T scale, Matrix<Mark> mask) {
    const int64_t cols = scores.cols;
    for (int64_t i = 0; i < scores.rows; ++i) {
      T* __restrict const row = scores.row(i);
      const Mark* const marks = mask.from(i, 0).data;
      if (mask.col == 1) {
        for (int64_t j = 0; j < cols; ++j) row[j] = masked(row[j] * scale, marks[j]);
      } else {
        PLAIT_ROLLED
        for (int64_t j = 0; j < cols; ++j) row[j] = masked(row[j] * scale, marks[j * mask.col]);
      }
      for (int64_t j = cols; j % N != 0; ++j) row[j] = -kInfinity;
    }
  }

  static void weigh(const Band<T>& scores, Tally<T>* tallies, T* sums, int64_t width) {
    const int64_t cols = scores.cols;
    // Every peak is found first, so that the exponentials need not wait for one. A NaN that is missed here reaches the
    // sum.
    for (int64_t i = 0; i < scores.rows; ++i) {
      const T* const row = scores.row(i);
      V peaks = all(-kInfinity);
      for (int64_t j = 0; j < cols; j += N) peaks = hn::Max(peaks, hn::Load(d, row + j));
      const T peak = hn::GetLane(hn::MaxOfLanes(d, peaks));
      Tally<T>& tally = tallies[i];
      if (tally.sum != 0 && peak > tally.peak) {
        const T decay = hn::GetLane(weight_of(all(tally.peak - peak)));
        tally.sum *= decay;
        for (int64_t j = 0; j < width; ++j) sums[i * width + j] *= decay;
      }
      tally.peak = std::max(tally.peak, peak);
    }
    for (int64_t i = 0; i < scores.rows; ++i) {
      T* const row = scores.row(i);
      const V peak = all(tallies[i].peak);
      V total = all(0);
      for (int64_t j = 0; j < cols; j += N) {
        const V weights = weight_of(hn::Sub(hn::Load(d, row + j), peak));
        hn::Store(weights, d, row + j);
        total = hn::Add(total, weights);
      }
      tallies[i].sum += hn::GetLane(hn::SumOfLanes(d, total));
    }
  }

  static int64_t mix(const T* weights, int64_t count, Matrix<T> values, int64_t width, T* sums) {
    constexpr int kVectors = 8;
    int64_t done = 0;
    for (; done + kVectors * N <= width; done += kVectors * N) {
      V totals[kVectors];
      PLAIT_UNROLLED
      for (V& total : totals) total = all(0);
      for (int64_t j = 0; j < count; ++j) {
        const T* const row = values.data + j * values.row + done;
        PLAIT_UNROLLED
        for (int v = 0; v < kVectors; ++v)
          totals[v] = hn::MulAdd(all(weights[j]), hn::LoadU(d, row + v * N), totals[v]);
      }
      PLAIT_UNROLLED
      for (int v = 0; v < kVectors; ++v)
        hn::StoreU(hn::Add(totals[v], hn::LoadU(d, sums + done + v * N)), d, sums + done + v * N);
    }
    return done;
  }

  static void differentiate(const Band<T>& scores, T* gradients, const Normalizer<T>* normalizers, const T* levels,
                            T scale) {
    const int64_t cols = scores.cols;
    for (int64_t i = 0; i < scores.rows; ++i, gradients += scores.stride) {
      T* const row = scores.row(i);
      const V peak = all(normalizers[i].peak), share = all(normalizers[i].share), level = all(levels[i]);
      for (int64_t j = 0; j < cols; j += N) {
        const V weights = hn::Mul(weight_of(hn::Sub(hn::Load(d, row + j), peak)), share);
        hn::Store(weights, d, row + j);
        hn::Store(hn::Mul(hn::Mul(weights, hn::Sub(hn::Load(d, gradients + j), level)), all(scale)), d, gradients + j);
      }
    }
  }

  static void dot_rows(Matrix<T> a, Matrix<T> b, int64_t rows, int64_t cols, T* out) {
    for (int64_t i = 0; i < rows; ++i, a.data += a.row, b.data += b.row) {
      V totals = all(0);
      int64_t j = 0;
      for (; a.col == 1 && j + N <= cols; j += N)
        totals = hn::MulAdd(hn::LoadU(d, a.data + j), hn::LoadU(d, b.data + j), totals);
      T total = hn::GetLane(hn::SumOfLanes(d, totals));
      PLAIT_ROLLED
      for (; j < cols; ++j) total += a.data[j * a.col] * b.data[j];
      out[i] = total;
    }
  }

  static bool all_finite(const T* values, int64_t count) {
    int faults = 0;
    for (int64_t i = 0; i < count; ++i) faults |= !(std::abs(values[i]) <= std::numeric_limits<T>::max());
    return faults == 0;
  }

  static constexpr Kernels<T> kKernels{
      hide_future, apply_mask<std::uint8_t>, apply_mask<T>, apply_mask<float>, weigh, mix, differentiate, dot_rows,
      all_finite};
};

const KernelTable* target_table() {
  static constexpr KernelTable kTable{Loops<float>::kKernels, Loops<double>::kKernels};
  return &kTable;
}

}  // namespace plait::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu::attention {

HWY_EXPORT(target_table);

const KernelTable& kernel_table() { return *HWY_DYNAMIC_DISPATCH(target_table)(); }

}  // namespace plait::cpu::attention
#endif
