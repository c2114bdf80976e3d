#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace plait {

/// How one dimension of `from` places is resized to `to`. Places are worked out in the precision that PyTorch uses,
/// since rounding decides which neighbour is the nearest.
struct Resampling {
  enum class Kind : std::uint8_t { same, nearest, nearest_exact, linear, linear_from_corner };

  /// A place of the result is the input's `before`, or if it blends `before * (1 - share) + after * share`. Neither
  /// of the two falls from one place to the next.
  struct Source {
    std::int64_t before, after;
    double share;
  };

  bool blends() const { return kind == Kind::linear || kind == Kind::linear_from_corner; }

  Source source(std::int64_t i) const {
    if (blends()) return is_double ? blended<double>(i) : blended<float>(i);
    const auto place = static_cast<float>((static_cast<double>(i) + (kind == Kind::nearest_exact ? 0.5 : 0)) * step);
    const std::int64_t nearest = kind == Kind::same ? i : std::min(static_cast<std::int64_t>(place), from - 1);
    return {nearest, nearest, 0};
  }

  /// Whether each place is copied as often as any other.
  bool is_repetition() const {
    if (blends() || to % from != 0) return false;
    const std::int64_t copies = to / from;
    for (std::int64_t i = 0; i < from; ++i)
      if (source(i * copies).before != i || source(i * copies + copies - 1).before != i) return false;
    return true;
  }

  Kind kind = Kind::same;
  std::int64_t from = 1, to = 1;
  /// The distance in the input between neighbours in the result, rounded to that precision.
  double step = 1;
  bool is_double = false;

 private:
  template <class T>
  Source blended(std::int64_t i) const {
    const auto own = static_cast<T>(i), gap = static_cast<T>(step);
    const T place = kind == Kind::linear ? std::max<T>(std::fma(gap, own + T{0.5}, T{-0.5}), 0) : gap * own;
    const std::int64_t before = std::min(static_cast<std::int64_t>(place), from - 1);
    return {before, std::min(before + 1, from - 1), std::min<T>(place - static_cast<T>(before), 1)};
  }
};

}  // namespace plait
