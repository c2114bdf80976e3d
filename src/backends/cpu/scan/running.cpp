// Scans whose state is more than a total: the extreme so far with its place, and sums of exponentials.

#include <cmath>
#include <limits>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/sort/keys.hpp"

namespace plait::cpu {
namespace {

/// Calls `step(state, position, place)` along each line of the dense `x`, from the state `start`. Neighbouring lines go
/// together, so that memory is read in order. An element takes as long as `cost` additions.
template <class State, class Step>
void walk_lines(const ir::Operand& x, std::size_t dim, double cost, State start, const Step& step) {
  constexpr int64_t kBand = 256;
  int64_t inner = 1;
  for (std::size_t d = dim + 1; d < x.rank(); ++d) inner *= x.shape()[d];
  const int64_t length = x.shape()[dim], bands = divide_up(inner, kBand), tasks = x.numel() / (length * inner) * bands;
  const int workers = workers_for(cost * static_cast<double>(x.numel()), kSmallElements);
  parallel_ranges(workers, tasks, [=](int, int64_t begin, int64_t end) {
    const Step advance = step;
    if (inner == 1) {
      for (int64_t line = begin; line < end; ++line) {
        State state = start;
        for (int64_t place = 0; place < length; ++place) advance(state, line * length + place, place);
      }
      return;
    }
    State states[kBand];
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % bands * kBand, columns = std::min(kBand, inner - column);
      std::fill_n(states, columns, start);
      for (int64_t place = 0, row = task / bands * length * inner + column; place < length; ++place, row += inner)
        for (int64_t j = 0; j < columns; ++j) advance(states[j], row + j, place);
    }
  });
}

/// The element with the largest key so far leads. No key is below `least`, and a NaN beats every other.
template <class T, class Key, class KeyOf>
void running_leaders(const ir::RunningExtremes& p, ir::Launch& launch, Key least, KeyOf key_of) {
  struct Leader {
    Key key;
    T value;
    int64_t place;
  };
  const T* in = p.x.data<T>();
  T* values = launch.make<T>(0);
  auto* places = launch.make<int64_t>(1);
  walk_lines(p.x, p.dim, 1, Leader{least, 0, 0}, [=](Leader& leader, int64_t position, int64_t place) {
    const T value = in[position];
    const Key key = key_of(value);
    // A lead seldom changes, or else in long runs, so a branch is predicted and spares each element a wait for the
    // last.
    if (__builtin_expect_with_probability(!(key < leader.key), 0, 0.999) && (key >= leader.key || std::isnan(key)))
      leader = {key, value, place};
    values[position] = leader.value;
    places[position] = leader.place;
  });
}

void running_extremes(const ir::RunningExtremes& p, ir::Launch& launch) {
  if (p.x.dtype == float32) {
    const auto key_of = [sign = p.is_max ? 1.F : -1.F](float value) { return sign * value; };
    return running_leaders<float>(p, launch, -std::numeric_limits<float>::infinity(), key_of);
  }
  visit_bits(p.x.dtype, [&]<class Bits>(Bits) {
    // NaN has the last key in ascending order and the first in descending order, from where subtracting 1 wraps it.
    const Bits shift = !p.is_max && is_floating_point(p.x.dtype) ? 1 : 0;
    const Keys<Bits> keys(p.x.dtype, !p.is_max);
    running_leaders<Bits>(p, launch, Bits{0}, [=](Bits value) { return static_cast<Bits>(keys(value) - shift); });
  });
}

template <class T>
void running_log_sums(const ir::RunningLogSums& p, T* out) {
  constexpr double kCost = 32;
  /// The sum is `exp(peak) * (1 + rest)`.
  struct Sum {
    T peak;
    double rest;
  };
  const T* in = p.x.data<T>();
  const Sum nothing{-std::numeric_limits<T>::infinity(), -1};
  walk_lines(p.x, p.dim, kCost, nothing, [=](Sum& sum, int64_t position, int64_t) {
    const T x = in[position];
    // Equal infinities have no difference.
    const double ratio = x == sum.peak ? 1 : std::exp(-std::abs(static_cast<double>(x) - sum.peak));
    sum = x > sum.peak ? Sum{x, (1 + sum.rest) * ratio} : Sum{sum.peak, sum.rest + ratio};
    out[position] = static_cast<T>(sum.peak + (sum.rest < 1 ? std::log1p(sum.rest) : std::log(1 + sum.rest)));
  });
}

}  // namespace

ir::Kernel offer_running_extremes(const ir::RunningExtremes& asked) {
  return make_kernel(asked, {kRowMajor},
                     [](const ir::RunningExtremes& p, ir::Launch& launch) { running_extremes(p, launch); });
}

ir::Kernel offer_running_log_sums(const ir::RunningLogSums& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::RunningLogSums& p, ir::Launch& launch) {
    p.x.dtype == float64 ? running_log_sums(p, launch.make<double>()) : running_log_sums(p, launch.make<float>());
  });
}

}  // namespace plait::cpu
