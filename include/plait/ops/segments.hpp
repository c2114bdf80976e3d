#pragma once

// Reductions of runs of neighbouring elements.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

struct SegmentOptions {
  /// An integer tensor of each segment's length. Its other dimensions are those of `data` before `axis`.
  std::optional<Operand> lengths = {};
  /// Instead, where each segment starts, and where the last ends.
  std::optional<Operand> offsets = {};
  /// The dimension that is cut.
  std::int64_t axis = 0;
  /// Lets the lengths add up to less than the size of `axis`.
  bool unsafe = false;
  /// What each reduction starts from. It does not count in the divisor of a mean.
  std::optional<double> initial = {};
};
/// The `"sum"`, `"prod"`, `"mean"`, `"max"` or `"min"` of each segment of the floating `data`. An empty one gives
/// `initial`, or else the identity, and NaN for a mean. Tied extremes share the gradient.
[[nodiscard]] PLAIT_API Tensor segment_reduce(const Tensor& data, std::string_view reduce,
                                              const SegmentOptions& options = {});

}  // namespace plait
