#pragma once

#include "backends/cpu/partition.hpp"
#include "ir/descriptors/norm.hpp"

namespace plait::cpu {

/// How many partial gradients of a parameter are too few for their memory to matter.
inline constexpr int64_t kMostPartialSums = 1 << 20;

/// No size is 0.
struct Norm : ir::NormSets {
  /// How many samples add up to each partial gradient of a parameter: enough to keep those small, and few enough to be
  /// summed in order and to leave work for every thread.
  int64_t samples_in_part() const {
    if (groups == 0) return samples;
    if (places > 1) return 1;
    const int64_t wanted = std::max({samples / 8, kSmallElements / channels, samples * channels / kMostPartialSums});
    return std::clamp<int64_t>(wanted, 1, 64);
  }
  int64_t parts() const { return divide_up(samples, samples_in_part()); }
};

/// Each has `statistics()` elements. `factor` is one over the root of `variance + eps`.
struct NormStatistics {
  float *mean, *variance, *factor;
};

/// Each is `[parts(), channels]`, or null.
struct NormGradients {
  float *weight, *bias;
};

/// The elements that share each statistic, as runs that share a channel. Where a channel has one place in a sample, a
/// group is instead one run, along which the parameters vary.
struct Sets {
  /// The samples of a batch norm lie `sample_stride` apart.
  Sets(const Norm& p, int64_t sample_stride)
      : is_batch(p.groups == 0),
        by_element(!is_batch && p.places == 1),
        groups(p.groups),
        group_channels(is_batch ? 1 : p.channels / p.groups),
        step(group_channels * p.places),
        runs(is_batch ? p.samples : group_channels),
        stride(is_batch ? sample_stride : p.places),
        size(runs * p.places),
        share(1 / static_cast<double>(size)) {}

  int64_t first_channel(int64_t set) const { return is_batch ? set : groups == 1 ? 0 : set % groups * group_channels; }

  bool is_batch, by_element;
  int64_t groups, group_channels;
  /// From the start of one set to the next.
  int64_t step;
  int64_t runs, stride, size;
  double share;
};

}  // namespace plait::cpu
