#pragma once

// Which weights Winograd's method may take.
//
// Its transforms mix the nine taps of a filter, so each input of a window brings a rounding error in proportion to the
// greatest tap, where in the direct method that is in proportion to the input's own tap. The two are alike if the taps
// are even: of about one size, as random and trained ones are. In the weight's gradient the errors of the nine sums are
// mixed in the same way, so there it is the result that must be even.

#include <atomic>
#include <span>

#include "backends/cpu/convolution/kernels.hpp"

namespace plait::cpu::conv {

/// Whether none of `values` has the other sign than the rest. Sums of such terms have no error beyond their own last
/// places.
bool has_one_sign(std::span<const float> values);
/// Whether all are whole, or have a few significant bits, and not all are zero. Sums of such terms may be exact.
bool are_round_numbers(std::span<const float> values);

/// Judges a weight, a block at a time and on any threads. Even dense weights have a few strays, which are left to the
/// direct method: filters with a tap that is zero or drowns in the rounding error of another, and the filters of an
/// input channel whose taps are uneven. Too many strays, or an output channel whose taps are uneven, reject the weight.
class Evenness {
 public:
  /// The most input channels in one call of `survey`.
  static constexpr int64_t kMostRows = 16;

  /// With `has_one_sign`, no terms cancel, and a filter is a stray far sooner.
  explicit Evenness(const Convolution& c, bool has_one_sign = false);

  /// `filters` are those of the output channels from `out` on, for the input channels from `in` on. Notes the strays
  /// among them, and makes those zero.
  void survey(const Filters& filters, int64_t out, int64_t in, Spreads& spreads);
  /// Of `channels` outputs, once a block of their inputs has been surveyed.
  void judge(const Spreads& spreads, int64_t channels);
  void reject() { is_even_.store(false, std::memory_order_relaxed); }
  bool is_even() const { return is_even_.load(std::memory_order_relaxed); }

  // The direct method for the strays of a weight that is even.
  void convolve_strays(const float* x, const float* weight, float* y);
  void correlate_strays(const float* x, const float* y, float* weight);
  /// The strays' row-major numbers in the weight, in ascending order.
  std::span<const int64_t> sorted_strays();

 private:
  /// The number of the plane of `x`, or of `y`, that a filter meets in an image.
  int64_t input_plane(int64_t filter, int64_t image) const;
  int64_t output_plane(int64_t filter, int64_t image) const;

  const Convolution& c_;
  const Kernels& simd_ = kernels();
  const float stray_ratio_;
  const int64_t most_strays_;
  const Scratch<int64_t> strays_;
  std::atomic<int64_t> stray_count_ = 0;
  std::atomic<bool> is_even_ = true;
};

}  // namespace plait::cpu::conv
