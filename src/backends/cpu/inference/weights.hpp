#pragma once

// Weights in the order in which the kernels read them.

#include <memory>
#include <vector>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/inference/kernels.hpp"
#include "ir/kernel.hpp"
#include "runtime/packed_weights.hpp"

namespace plait::cpu::inference {

using conv::Part;

/// The panels of `groups` sets of `columns` each, which are at least a vector. They are as even as can be, and the
/// wider come last, so that a vector which overlaps another is in its panel.
class Panels {
 public:
  Panels(const Kernels& simd, int64_t groups, int64_t columns)
      : lanes_(simd.lanes),
        columns_(columns),
        vectors_(divide_up(columns, lanes_)),
        each_(divide_up(vectors_, simd.most_vectors)),
        groups_(groups) {}

  int64_t count() const { return groups_ * each_; }
  int64_t lanes() const { return lanes_; }
  int64_t group_of(int64_t i) const { return i / each_; }
  /// How many vectors come before panel `i`, which may be `count()`.
  int64_t first_vector(int64_t i) const { return i / each_ * vectors_ + vectors_ * (i % each_) / each_; }
  /// The floats in a row of all the panels.
  int64_t width() const { return groups_ * vectors_ * lanes_; }

  Panel operator[](int64_t i) const {
    const int64_t start = group_of(i) * columns_, first = vectors_ * (i % each_) / each_;
    const int64_t end = vectors_ * (i % each_ + 1) / each_;
    return {start + first * lanes_, start + std::min(end * lanes_, columns_) - lanes_, end - first};
  }
  /// The columns of a run of panels.
  Part columns_of(Part panels) const {
    const int64_t first = (*this)[panels.first].first;
    return {first, (*this)[panels.first + panels.size - 1].last + lanes_ - first};
  }

 private:
  int64_t lanes_, columns_, vectors_, each_, groups_;
};

/// A weight with a filter for each column of the result. A matrix has one tap.
struct Filters {
  const float* data;
  int64_t channels, taps;
  /// From one column, channel or tap to the next.
  int64_t column_step, channel_step, tap_step;
  /// Null if its packed forms are not to be kept.
  PackedForms* cache;
  /// Of `data` in its storage.
  int64_t offset;

  /// Writes a row of `panel` for each tap of each of some channels, in that order.
  void gather(Panel panel, int64_t lanes, Part some, float* to) const;
};

/// Each panel has `rows` rows, and they follow each other.
struct Packed : PackedWeight {
  Packed(const Panels& panels, int64_t rows) : data(panels.width() * rows), rows(rows) {}
  float* panel(const Panels& panels, int64_t i) const {
    return data.data() + panels.first_vector(i) * panels.lanes() * rows;
  }

  Scratch<float> data;
  int64_t rows;
  /// Of Winograd's method, in the order of their vectors. A weight that is uneven has no rows.
  std::vector<Stray> strays;
};

enum class Packing : std::uint8_t {
  /// A row for each channel of each tap.
  direct,
  /// As `direct`, but null unless it is often wanted and can be kept. The caller can do without.
  direct_if_kept,
  /// A row for each channel of each of the 16 points.
  winograd
};

std::shared_ptr<const Packed> packed(const Filters& filters, const Panels& panels, Packing packing);

/// What `packed` calls.
std::shared_ptr<const Packed> pack_for_winograd(const Filters& filters, const Panels& panels);

}  // namespace plait::cpu::inference
