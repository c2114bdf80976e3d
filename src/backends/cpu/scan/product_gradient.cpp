// The gradient of each factor of a product, in float64 and in two passes over each row.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "core/dtypes.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

// The way back needs the running products. One is kept for each stretch, and the rest are found again from that.
constexpr int64_t kStretch = 1024;

template <class T>
struct Line {
  const T* x;
  const T* g;
  T* out;
  int64_t length;
  bool is_running;
  double* marks;

  void differentiate() const {
    // Only in float64 can the product of a span overflow the sums below while no running product does.
    constexpr bool kMayDivide = std::is_same_v<T, double>;
    const int64_t end = kMayDivide ? length : (length - 1) / kStretch * kStretch;
    double product = 1;
    bool is_normal = true;
    for (int64_t first = 0; first < length; first += kStretch) {
      marks[first / kStretch] = product;
      for (int64_t i = first; i < std::min(first + kStretch, end); ++i) {
        product *= convert<double>(x[i]);
        if constexpr (kMayDivide) is_normal &= std::isnormal(product);
      }
    }
    if (!kMayDivide || !is_normal || !try_dividing()) recur();
  }

  double gradient_at(int64_t i) const {
    return is_running ? convert<double>(g[i]) : i == length - 1 ? convert<double>(g[0]) : 0;
  }

  /// Sets each result, from the last, to `f(i, x[i], the product before it)`.
  template <class F>
  void go_back(F f) const {
    double factors[kStretch], before[kStretch];
    for (int64_t first = (length - 1) / kStretch * kStretch; first >= 0; first -= kStretch) {
      const int64_t count = std::min(kStretch, length - first);
      double product = marks[first / kStretch];
      for (int64_t j = 0; j < count; ++j) {
        before[j] = product;
        product *= factors[j] = convert<double>(x[first + j]);
      }
      for (int64_t j = count; j-- > 0;) out[first + j] = convert<T>(f(first + j, factors[j], before[j]));
    }
  }

  /// Divides each factor out of the products that hold it. Returns whether all stayed finite.
  bool try_dividing() const {
    double sum = 0;
    bool is_finite = true;
    go_back([&](int64_t i, double factor, double before) {
      sum += gradient_at(i) * (before * factor);
      is_finite &= std::isfinite(sum / factor);
      return sum / factor;
    });
    return is_finite;
  }

  /// The gradient at i is the product before i, times s[i] = g[i] + x[i + 1] * s[i + 1].
  void recur() const {
    // Among running products, an infinity stands for one that overflowed, and so gives 0 with a 0.
    const auto times = [forgives = is_running](double a, double b) {
      const double product = a * b;
      if (std::isnan(product) && forgives && !std::isunordered(a, b)) [[unlikely]]
        return 0.0;
      return product;
    };
    double later = 0;
    go_back([&](int64_t i, double factor, double before) {
      const double sum = gradient_at(i) + later;
      later = times(factor, sum);
      return times(before, sum);
    });
  }
};

template <class T>
void differentiate_rows(const ir::ProductGradient& work, T* out) {
  const T *const x = work.factors.data<T>(), *const g = work.gradient.data<T>();
  const int64_t length = work.factors.size(-1), rows = work.factors.numel() / length,
                stretches = divide_up(length, kStretch);
  const int workers = std::min<int64_t>(workers_for(rows * length, kSmallElements / 2.0), rows);
  const Scratch<double> marks(stretches == 1 ? 0 : workers * stretches);
  parallel_ranges(workers, rows, [&](int worker, int64_t begin, int64_t end) {
    double only_mark = 0;
    for (int64_t row = begin; row < end; ++row) {
      double* const own_marks = stretches == 1 ? &only_mark : marks.data() + worker * stretches;
      const T* const given = g + row * (work.is_running ? length : 1);
      Line<T>{x + row * length, given, out + row * length, length, work.is_running, own_marks}.differentiate();
    }
  });
}

}  // namespace

ir::Kernel offer_product_gradient(const ir::ProductGradient& asked) {
  const ir::Needs needs{kRowMajor, row_major_as(asked.factors.dtype)};
  return make_kernel(asked, needs, [](const ir::ProductGradient& p, ir::Launch& launch) {
    visit_among<float, double, Float16, BFloat16>("the gradient of a product", p.factors.dtype,
                                                  [&]<class T>(T) { differentiate_rows(p, launch.make<T>()); });
  });
}

}  // namespace plait::cpu
