#pragma once

#include "backends/cpu/normalize/normalize.hpp"

namespace plait::cpu {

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
