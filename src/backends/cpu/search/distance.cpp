#include "backends/cpu/search/distance.hpp"

#include <algorithm>

#include "backends/cpu/partition.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/search/distance.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
/// Sums run over stretches of this many terms, which bounds their error and keeps the operands in L1.
constexpr int64_t kStretch = 128;

/// Measures rows of `a` against a block of the points of `b`, which it lays out coordinate by coordinate in panels.
template <class T>
class Measurer {
 public:
  // 4 rows by 2 vectors is 8 sums, which hides the latency of the FMA and leaves AVX2 registers for the differences.
  static constexpr int64_t kRows = 4, kPanel = 2 * kLanes<T>;
  static constexpr int64_t kRoom = 16384 / sizeof(T);
  static constexpr int64_t kMostRows = 512;

  static void run(const PointSets& p, Metric metric, T* out, int64_t begin, int64_t end) {
    Measurer measurer(p, metric);
    const int64_t columns = kRoom / std::min(p.width, kStretch) / kPanel * kPanel;
    for (int64_t row = begin, rows = 0; row < end; row += rows) {
      const int64_t set = row / p.n;
      rows = std::min({end - row, (set + 1) * p.n - row, kMostRows});
      for (int64_t column = 0; column < p.m; column += columns) {
        measurer.block(static_cast<const T*>(p.a) + row * p.width, rows,
                       static_cast<const T*>(p.b) + (set * p.m + column) * p.width, std::min(columns, p.m - column),
                       out + row * p.m + column);
      }
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  Measurer(const PointSets& p, Metric metric) : width_(p.width), m_(p.m), metric_(metric) {}

  void block(const T* a, int64_t rows, const T* b, int64_t columns, T* out) {
    for (start_ = 0; start_ < width_; start_ += kStretch) {
      depth_ = std::min(kStretch, width_ - start_);
      pack(b + start_, columns);
      for (int64_t row = 0; row < rows; row += kRows) {
        const int64_t height = std::min(kRows, rows - row);
        if (metric_ == Metric::euclidean) {
          strip<Metric::euclidean>(a + row * width_ + start_, height, columns, out + row * m_);
        } else {
          strip<Metric::manhattan>(a + row * width_ + start_, height, columns, out + row * m_);
        }
      }
    }
  }

  /// The last point fills the rest of its panel.
  void pack(const T* b, int64_t columns) {
    for (int64_t column = 0; column < round_up(columns, kPanel); ++column) {
      const T* point = b + std::min(column, columns - 1) * width_;
      T* to = panels_ + column / kPanel * kPanel * depth_ + column % kPanel;
      for (int64_t k = 0; k < depth_; ++k) to[k * kPanel] = point[k];
    }
  }

  template <Metric kMetric>
  static HWY_INLINE V add_gap(V sum, V gap) {
    return kMetric == Metric::euclidean ? hn::MulAdd(gap, gap, sum) : hn::Add(sum, hn::Abs(gap));
  }

  template <Metric kMetric>
  HWY_NOINLINE void strip(const T* a, int64_t height, int64_t columns, T* out) const {
    const D d;
    const int64_t depth = depth_, m = m_;
    const bool is_first = start_ == 0, takes_root = kMetric == Metric::euclidean && start_ + depth == width_;
    const T* points[kRows];
    for (int64_t r = 0; r < kRows; ++r) points[r] = a + std::min(r, height - 1) * width_;
    const T* panel = panels_;
    for (int64_t column = 0; column < columns; column += kPanel) {
      V sums[kRows][2];
      for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(d);
      for (int64_t k = 0; k < depth; ++k, panel += kPanel) {
        const V left = hn::Load(d, panel), right = hn::Load(d, panel + kLanes<T>);
        for (int64_t r = 0; r < kRows; ++r) {
          const V coordinate = hn::Set(d, points[r][k]);
          sums[r][0] = add_gap<kMetric>(sums[r][0], hn::Sub(coordinate, left));
          sums[r][1] = add_gap<kMetric>(sums[r][1], hn::Sub(coordinate, right));
        }
      }
      const auto finish = [&](T* to, int64_t stride) HWY_ATTR {
#pragma GCC unroll 8
        for (int64_t i = 0; i < 2 * kRows; ++i) {
          T* const place = to + i / 2 * stride + i % 2 * kLanes<T>;
          const V sum = is_first ? sums[i / 2][i % 2] : hn::Add(sums[i / 2][i % 2], hn::LoadU(d, place));
          hn::StoreU(takes_root ? hn::Sqrt(sum) : sum, d, place);
        }
      };
      const int64_t count = std::min(kPanel, columns - column);
      const bool is_whole = height == kRows && count == kPanel;
      if (!is_whole && !is_first) copy_tile(edge_, kPanel, out + column, m, height, count);
      finish(is_whole ? out + column : edge_, is_whole ? m : kPanel);
      if (!is_whole) copy_tile(out + column, m, edge_, kPanel, height, count);
    }
  }

  static HWY_INLINE void copy_tile(T* to, int64_t to_stride, const T* from, int64_t from_stride, int64_t height,
                                   int64_t count) {
    for (int64_t r = 0; r < height; ++r) std::copy_n(from + r * from_stride, count, to + r * to_stride);
  }

  HWY_ALIGN T panels_[kRoom];
  HWY_ALIGN mutable T edge_[kRows * kPanel] = {};  // stands in for a tile that the result has only part of
  int64_t width_, m_;
  int64_t start_ = 0, depth_ = 0;  // the stretch of coordinates that is packed
  Metric metric_;
};

/// `weighted_gaps` for a few points, a vector `D` of their coordinates at a time.
template <class D, class T = hn::TFromD<D>>
HWY_NOINLINE void add_weighted_gaps(D d, const PointSets& p, PairWeights weights, int64_t row, int64_t height, T* out) {
  // 6 sums and their 6 points fit in AVX2's registers.
  constexpr int64_t kRows = 6, kStep = hn::MaxLanes(D());
  const int64_t set = row / p.n, width = p.width, step = weights.is_transposed ? p.n : 1;
  const T* const b = static_cast<const T*>(p.b) + set * p.m * width;
  const T* const matrix = static_cast<const T*>(weights.elements) + set * p.n * p.m;
  for (int64_t first = 0; first < p.m; first += kStretch) {
    const int64_t last = std::min(first + kStretch, p.m);
    for (int64_t top = row; top < row + height; top += kRows) {
      int64_t rows[kRows];
      const T* factors[kRows];
      for (int64_t r = 0; r < kRows; ++r) {
        rows[r] = std::min(top + r, row + height - 1);
        factors[r] = matrix + (rows[r] - set * p.n) * (weights.is_transposed ? 1 : p.m);
      }
      for (int64_t done = 0; done < width; done += kStep) {
        // The last vector overlaps the one before it, and adds nothing there.
        const int64_t k = std::min(done, width - kStep);
        hn::Vec<D> points[kRows], sums[kRows];
        for (int64_t r = 0; r < kRows; ++r) {
          points[r] = hn::LoadU(d, static_cast<const T*>(p.a) + rows[r] * width + k);
          sums[r] = hn::Zero(d);
        }
        for (int64_t j = first; j < last; ++j) {
          const auto other = hn::LoadU(d, b + j * width + k);
          for (int64_t r = 0; r < kRows; ++r)
            sums[r] = hn::MulAdd(hn::Set(d, factors[r][j * step]), hn::Sub(points[r], other), sums[r]);
        }
#pragma GCC unroll 6
        for (int64_t r = 0; r < kRows; ++r) {
          if (top + r >= row + height) break;
          T* const to = out + rows[r] * width + k;
          hn::StoreU(hn::Add(hn::LoadU(d, to), hn::IfThenZeroElse(hn::FirstN(d, done - k), sums[r])), d, to);
        }
      }
    }
  }
}

template <class T>
void add_in_widest_vectors(const PointSets& p, PairWeights weights, int64_t row, int64_t height, T* out) {
  if (p.width >= kLanes<T>) return add_weighted_gaps(hn::ScalableTag<T>(), p, weights, row, height, out);
  if (p.width >= 2) return add_weighted_gaps(hn::CappedTag<T, 2>(), p, weights, row, height, out);
  add_weighted_gaps(hn::CappedTag<T, 1>(), p, weights, row, height, out);
}

template <class T>
void weighted_gaps_of(const PointSets& p, PairWeights weights, T* out, int64_t begin, int64_t end) {
  constexpr int64_t kMostRows = 96;
  for (int64_t row = begin, rows = 0; row < end; row += rows) {
    rows = std::min({end - row, p.n - row % p.n, kMostRows});
    std::fill_n(out + row * p.width, rows * p.width, T{0});
    add_in_widest_vectors(p, weights, row, rows, out);
  }
}

}  // namespace

// Both take the points of `a` from `begin` to `end`, counted through the batch.

void distance_rows(const PointSets& p, Metric metric, void* out, int64_t begin, int64_t end) {
  check_has_own_kernels("cdist", p.dtype);
  if (p.dtype == float32) return Measurer<float>::run(p, metric, static_cast<float*>(out), begin, end);
  Measurer<double>::run(p, metric, static_cast<double*>(out), begin, end);
}

void weighted_gap_rows(const PointSets& p, PairWeights weights, void* out, int64_t begin, int64_t end) {
  check_has_own_kernels("cdist", p.dtype);
  if (p.dtype == float32) return weighted_gaps_of(p, weights, static_cast<float*>(out), begin, end);
  weighted_gaps_of(p, weights, static_cast<double*>(out), begin, end);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
namespace {

/// Shares out the points of `a` in groups of `step`, or of fewer if some thread would have none.
template <class F>
void share_points(const PointSets& p, int64_t step, const F& f) {
  const int64_t rows = p.batch * p.n;
  const int workers = workers_for(static_cast<double>(rows) * p.m * (p.width + 8), 32 * kSmallElements);
  step = round_up(divide_up(rows, round_up(divide_up(rows, step), workers)), 4);
  parallel_ranges(workers, divide_up(rows, step),
                  [&](int, int64_t begin, int64_t end) { f(begin * step, std::min(end * step, rows)); });
}

}  // namespace

HWY_EXPORT(distance_rows);
HWY_EXPORT(weighted_gap_rows);

void distances(const PointSets& points, Metric metric, void* out) {
  // Each group packs all of `b` again.
  share_points(points, 512, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(distance_rows)(points, metric, out, begin, end);
  });
}

void weighted_gaps(const PointSets& points, PairWeights weights, void* out) {
  share_points(points, 96, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(weighted_gap_rows)(points, weights, out, begin, end);
  });
}

}  // namespace plait::cpu
#endif
