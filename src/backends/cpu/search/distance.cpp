// Distances that are summed from the differences, so that near points lose no digits, and their gradient.

#include <algorithm>

#include "backends/cpu/offers.hpp"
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

  explicit Measurer(const ir::Distances& p) : p_(p), width_(p.a.size(-1)), m_(p.b.size(-2)) {}

  void run(T* out, int64_t begin, int64_t end) {
    const int64_t n = p_.a.size(-2), columns = kRoom / std::min(width_, kStretch) / kPanel * kPanel;
    for (int64_t row = begin, rows = 0; row < end; row += rows) {
      rows = std::min({end - row, n - row % n, kMostRows});
      for (int64_t column = 0; column < m_; column += columns)
        block(p_.a.data<T>() + row * width_, rows, p_.b.data<T>() + (row / n * m_ + column) * width_,
              std::min(columns, m_ - column), out + row * m_ + column);
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  void block(const T* a, int64_t rows, const T* b, int64_t columns, T* out) {
    for (start_ = 0; start_ < width_; start_ += kStretch) {
      depth_ = std::min(kStretch, width_ - start_);
      pack(b + start_, columns);
      const auto measure = p_.p == 2 ? &Measurer::strip<true> : &Measurer::strip<false>;
      for (int64_t row = 0; row < rows; row += kRows)
        (this->*measure)(a + row * width_ + start_, std::min(kRows, rows - row), columns, out + row * m_);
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

  template <bool kIsEuclidean>
  static HWY_INLINE V add_gap(V sum, V gap) {
    return kIsEuclidean ? hn::MulAdd(gap, gap, sum) : hn::Add(sum, hn::Abs(gap));
  }

  template <bool kIsEuclidean>
  HWY_NOINLINE void strip(const T* a, int64_t height, int64_t columns, T* out) const {
    const D d;
    const int64_t depth = depth_, m = m_;
    const bool is_first = start_ == 0, takes_root = kIsEuclidean && start_ + depth == width_;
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
          sums[r][0] = add_gap<kIsEuclidean>(sums[r][0], hn::Sub(coordinate, left));
          sums[r][1] = add_gap<kIsEuclidean>(sums[r][1], hn::Sub(coordinate, right));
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
  const ir::Distances& p_;
  int64_t width_, m_;
  int64_t start_ = 0, depth_ = 0;  // the stretch of coordinates that is packed
};

/// The weighted gaps of a few points, a vector `D` of their coordinates at a time.
template <class D, class T = hn::TFromD<D>>
HWY_NOINLINE void add_weighted_gaps(const ir::WeightedGaps& p, int64_t row, int64_t height, T* out) {
  // 6 sums and their 6 points fit in AVX2's registers.
  constexpr int64_t kRows = 6, kStep = hn::MaxLanes(D());
  const D d;
  const int64_t n = p.a.size(-2), m = p.b.size(-2), width = p.a.size(-1), set = row / n, step = p.is_transposed ? n : 1;
  const T *const a = p.a.data<T>(), *const b = p.b.data<T>() + set * m * width;
  const T* const matrix = p.weights.data<T>() + set * n * m;
  for (int64_t first = 0; first < m; first += kStretch) {
    const int64_t last = std::min(first + kStretch, m);
    for (int64_t top = row; top < row + height; top += kRows) {
      int64_t rows[kRows];
      const T* factors[kRows];
      for (int64_t r = 0; r < kRows; ++r) {
        rows[r] = std::min(top + r, row + height - 1);
        factors[r] = matrix + (rows[r] - set * n) * (p.is_transposed ? 1 : m);
      }
      for (int64_t done = 0; done < width; done += kStep) {
        // The last vector overlaps the one before it, and adds nothing there.
        const int64_t k = std::min(done, width - kStep);
        hn::Vec<D> points[kRows], sums[kRows];
        for (int64_t r = 0; r < kRows; ++r) {
          points[r] = hn::LoadU(d, a + rows[r] * width + k);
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
void weighted_gaps_of(const ir::WeightedGaps& p, T* out, int64_t begin, int64_t end) {
  constexpr int64_t kMostRows = 96;
  const int64_t n = p.a.size(-2), width = p.a.size(-1);
  const auto add = width >= kLanes<T> ? add_weighted_gaps<hn::ScalableTag<T>>
                   : width >= 2       ? add_weighted_gaps<hn::CappedTag<T, 2>>
                                      : add_weighted_gaps<hn::CappedTag<T, 1>>;
  for (int64_t row = begin, rows = 0; row < end; row += rows) {
    rows = std::min({end - row, n - row % n, kMostRows});
    std::fill_n(out + row * width, rows * width, T{0});
    add(p, row, rows, out);
  }
}

}  // namespace

// Both take the points of `a` from `begin` to `end`, counted through the batch.

void distance_rows(const ir::Distances& p, void* out, int64_t begin, int64_t end) {
  if (p.a.dtype == float32) return Measurer<float>(p).run(static_cast<float*>(out), begin, end);
  Measurer<double>(p).run(static_cast<double*>(out), begin, end);
}

void weighted_gap_rows(const ir::WeightedGaps& p, void* out, int64_t begin, int64_t end) {
  if (p.a.dtype == float32) return weighted_gaps_of(p, static_cast<float*>(out), begin, end);
  weighted_gaps_of(p, static_cast<double*>(out), begin, end);
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
namespace {

HWY_EXPORT(distance_rows);
HWY_EXPORT(weighted_gap_rows);

/// The kernels first rearrange the points of `b`, which pays only if there are several on each side.
bool suits_points(const ir::Operand& a, const ir::Operand& b) {
  constexpr int64_t kLeastPoints = 4, kAlwaysQuicker = 1024;
  check_has_own_kernels("cdist", compute_type(a.dtype));
  return std::min(a.size(-2), b.size(-2)) >= kLeastPoints || a.numel() + b.numel() <= kAlwaysQuicker;
}

/// Shares out the points of `a` in groups of `step`, or of fewer if some thread would have none.
template <class Descriptor, class F>
void share_points(const Descriptor& p, void* out, int64_t step, const F& f) {
  const int64_t rows = p.a.numel() / p.a.size(-1);
  const int workers = workers_for(static_cast<double>(rows) * p.b.size(-2) * (p.a.size(-1) + 8), 32 * kSmallElements);
  step = round_up(divide_up(rows, round_up(divide_up(rows, step), workers)), 4);
  parallel_ranges(workers, divide_up(rows, step),
                  [&](int, int64_t begin, int64_t end) { f(p, out, begin * step, std::min(end * step, rows)); });
}

}  // namespace

ir::Kernel offer_distances(const ir::Distances& asked) {
  if ((asked.p != 1 && asked.p != 2) || !suits_points(asked.a, asked.b)) return {};
  const ir::Need need = row_major_as(compute_type(asked.a.dtype));
  return make_kernel(asked, {need, need}, [](const ir::Distances& p, ir::Launch& launch) {
    // Each group packs all of `b` again.
    share_points(p, launch.make(), 512, HWY_DYNAMIC_DISPATCH(distance_rows));
  });
}

ir::Kernel offer_weighted_gaps(const ir::WeightedGaps& asked) {
  if (!suits_points(asked.a, asked.b)) return {};
  const ir::Need need = row_major_as(compute_type(asked.a.dtype));
  return make_kernel(asked, {need, need, need}, [](const ir::WeightedGaps& p, ir::Launch& launch) {
    share_points(p, launch.make(), 96, HWY_DYNAMIC_DISPATCH(weighted_gap_rows));
  });
}

}  // namespace plait::cpu
#endif
