#include <cmath>
#include <limits>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/simd/kernels.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// The recursions over one sequence, on logarithms.
class Trellis {
 public:
  /// The rows of `states` that it works in.
  static constexpr int64_t kScratchRows = 4;

  Trellis(const int64_t* labels, int64_t states, double* scratch) : labels_(labels), states_(states), terms_(scratch) {}

  /// For each state, the total of those that lead to it in one step; with a `direction` of 1, that it leads to.
  void spread(const double* from, double* to, int64_t direction) const {
    double* const peaks = terms_ + 3 * states_;
    for (int64_t s = 0; s < states_; ++s) {
      const auto has = [&](int64_t other) { return other >= 0 && other < states_; };
      const int64_t near = s + direction, far = near + direction;
      const double moved = has(near) ? from[near] : kNever;
      const double skipped = has(far) && labels_[far] != labels_[s] ? from[far] : kNever;
      const double peak = std::max(std::max(from[s], moved), skipped);
      peaks[s] = peak;
      const double shift = peak == kNever ? 0 : peak;
      terms_[s] = negligible_at_least(from[s] - shift);
      terms_[states_ + s] = negligible_at_least(moved - shift);
      terms_[2 * states_ + s] = negligible_at_least(skipped - shift);
    }
    exp_(terms_, terms_, nullptr, 3 * states_);
    for (int64_t s = 0; s < states_; ++s) to[s] = terms_[s] + terms_[states_ + s] + terms_[2 * states_ + s];
    log_(to, to, nullptr, states_);
    for (int64_t s = 0; s < states_; ++s) to[s] += peaks[s];
  }

  /// The shares of one step, in the scratch space.
  const double* shares(const double* before, const double* after, double total) const {
    for (int64_t s = 0; s < states_; ++s) terms_[s] = before[s] + after[s] - total;
    exp_(terms_, terms_, nullptr, states_);
    return terms_;
  }

 private:
  /// A term this far below the peak changes no sum, and keeps `exp` on its quick path. NaN stays.
  static double negligible_at_least(double term) { return std::max(term, -100.); }

  const int64_t* labels_;
  int64_t states_;
  double* terms_;
  DenseLoop exp_ = dense_loop(Op::exp, float64, Splat::none), log_ = dense_loop(Op::log, float64, Splat::none);
};

double log_of_sum(double a, double b) {
  return a == kNever && b == kNever ? kNever : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

/// The total of sequence `b`. The `shares`, unless null, start as zeros. Without them, two rows of history are enough.
template <class T>
double align_one(const ir::Alignment& p, int64_t b, T* shares, double* scratch) {
  const int64_t steps = p.steps[b], states = p.states[b], width = p.scores.size(2), pitch = p.scores.size(1) * width;
  if (steps == 0) return states == 1 ? 0 : kNever;
  const T* const scores = p.scores.data<T>() + b * width;
  const Trellis trellis(p.labels.data<int64_t>() + b * width, states, scratch);
  double* const spare = scratch + Trellis::kScratchRows * states;
  const auto before = [&](int64_t t) { return spare + (shares != nullptr ? 2 + t : t % 2) * states; };
  const auto add_scores = [&](const double* from, double* to, int64_t t) {
    for (int64_t s = 0; s < states; ++s) to[s] = from[s] + scores[t * pitch + s];
  };

  for (int64_t s = 0; s < states; ++s) before(0)[s] = s < 2 ? scores[s] : kNever;
  for (int64_t t = 1; t < steps; ++t) {
    trellis.spread(before(t - 1), before(t), -1);
    add_scores(before(t), before(t), t);
  }
  const double* const last = before(steps - 1);
  const double total = log_of_sum(last[states - 1], states > 1 ? last[states - 2] : kNever);
  if (shares == nullptr || total == kNever) return total;

  double *const after = spare, *const scored = spare + states;
  for (int64_t s = 0; s < states; ++s) after[s] = s >= states - 2 ? 0 : kNever;
  for (int64_t t = steps - 1;; --t) {
    std::copy_n(trellis.shares(before(t), after, total), states, shares + t * pitch + b * width);
    if (t == 0) return total;
    add_scores(after, scored, t);
    trellis.spread(scored, after, 1);
  }
}

template <class T>
void align(const ir::Alignment& p, ir::Launch& launch) {
  T* const totals = launch.make<T>(0);
  T* const shares = p.gives_shares ? launch.make<T>(1) : nullptr;
  if (shares != nullptr) std::fill_n(shares, p.scores.numel(), T(0));
  const int64_t batch = p.scores.size(1);
  const int workers = std::min<int64_t>(workers_for(static_cast<double>(p.scores.numel()), 1 << 11), batch);
  const int64_t each = (Trellis::kScratchRows + 2 + (p.gives_shares ? p.scores.size(0) : 0)) * p.scores.size(2);
  const Scratch<double> scratch(workers * each);
  parallel_ranges(workers, batch, [&](int worker, int64_t begin, int64_t end) {
    for (int64_t b = begin; b < end; ++b)
      totals[b] = static_cast<T>(align_one(p, b, shares, scratch.data() + worker * each));
  });
}

}  // namespace

ir::Kernel offer_alignment(const ir::Alignment& asked) {
  if (asked.scores.dtype != float32 && asked.scores.dtype != float64) return {};
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::Alignment& p, ir::Launch& launch) {
    (p.scores.dtype == float32 ? align<float> : align<double>)(p, launch);
  });
}

}  // namespace plait::cpu
