#include "optim/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace plait::optim {
namespace {

constexpr double kEnoughDecrease = 1e-4;
constexpr double kEnoughFlattening = 0.9;

/// Where the cubic through two probes is least, within the bounds.
double cubic_minimum(const Probe& a, const Probe& b, double least, double most) {
  if (a.t > b.t) return cubic_minimum(b, a, least, most);
  const double bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t);
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double t = b.t - (b.t - a.t) * ((b.slope + root - bend) / (b.slope - a.slope + 2 * root));
  return std::isnan(t) ? (least + most) / 2 : std::min(std::max(t, least), most);
}

class WolfeSearch {
 public:
  WolfeSearch(const std::function<Probe(double)>& probe, const Probe& start, std::int64_t most_probes,
              double least_width)
      : probe_(probe), start_(start), most_probes_(most_probes), least_width_(least_width) {}

  /// Goes further and further, until a minimum has been passed.
  Probe bracket(double first) {
    Probe last = start_;
    Probe at = probe_(first);
    while (probes_ < most_probes_) {
      if (is_too_high(at) || (probes_ > 1 && at.loss >= last.loss)) return zoom(last, at);
      if (is_flat(at)) return at;
      if (at.slope >= 0) return zoom(last, at);
      const double t = cubic_minimum(last, at, at.t + 0.01 * (at.t - last.t), at.t * 10);
      last = std::exchange(at, next_probe(t));
    }
    return at.loss < start_.loss ? at : start_;
  }

 private:
  /// A loss of NaN is too high.
  bool is_too_high(const Probe& at) const { return !(at.loss <= start_.loss + kEnoughDecrease * at.t * start_.slope); }
  bool is_flat(const Probe& at) const { return std::abs(at.slope) <= -kEnoughFlattening * start_.slope; }

  Probe next_probe(double t) {
    ++probes_;
    return probe_(t);
  }

  Probe zoom(Probe low, Probe high) {
    if (high.loss < low.loss) std::swap(low, high);
    while (probes_ < most_probes_ && !(std::abs(high.t - low.t) < least_width_)) {
      Probe at = next_probe(trial_between(low, high));
      if (is_too_high(at) || at.loss >= low.loss) {
        high = std::move(at);
        if (high.loss < low.loss) std::swap(low, high);
      } else if (is_flat(at)) {
        return at;
      } else {
        if (at.slope * (high.t - low.t) >= 0) high = low;
        low = std::move(at);
      }
    }
    return low;
  }

  /// A trial near an end hardly narrows the bracket, so a second in a row is moved inwards.
  double trial_between(const Probe& a, const Probe& b) {
    const auto [left, right] = std::minmax(a.t, b.t);
    const double t = cubic_minimum(a, b, left, right);
    const double margin = 0.1 * (right - left);
    const bool is_near_end = std::min(right - t, t - left) < margin;
    const bool moves = is_near_end && (was_near_end_ || t >= right || t <= left);
    was_near_end_ = is_near_end && !moves;
    if (!moves) return t;
    return right - t < t - left ? right - margin : left + margin;
  }

  const std::function<Probe(double)>& probe_;
  const Probe& start_;
  std::int64_t most_probes_;
  double least_width_;
  std::int64_t probes_ = 0;
  bool was_near_end_ = false;
};

}  // namespace

Probe strong_wolfe(const std::function<Probe(double t)>& probe, const Probe& start, double first,
                   std::int64_t most_probes, double least_width) {
  return WolfeSearch(probe, start, most_probes, least_width).bracket(first);
}

}  // namespace plait::optim
