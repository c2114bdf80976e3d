#pragma once

#include <cstdint>
#include <optional>

#include "ir/program.hpp"

namespace plait::gpu {

/// The bytes of one allocation that a strided view reaches, whatever the order of its dimensions. It is never empty.
class Region {
 public:
  Region(int64_t begin, int64_t end) : begin_(begin), end_(end), run_(end - begin) {}
  Region(const Access& access, const Shape& shape);

  int64_t begin() const { return begin_; }
  int64_t end() const { return end_; }
  bool is_dense() const { return repeats_.empty(); }

  /// False only if they share no byte. It tells apart slices along any one dimension of a dense tensor.
  bool may_meet(const Region& other) const;
  /// True only if every byte of `other` is in this.
  bool covers(const Region& other) const;
  /// The two as one, if they lie side by side, as neighbouring columns do.
  std::optional<Region> joined(const Region& other) const;

 private:
  struct Repeat {
    int64_t count;
    int64_t stride;
    bool operator==(const Repeat&) const = default;
  };

  /// `repeat` has a stride no smaller than any so far.
  void add(Repeat repeat);
  /// How far the bytes spread from the first, when their places are taken modulo `period`.
  int64_t width(int64_t period) const;

  int64_t begin_;
  int64_t end_;
  int64_t run_;                      // adjacent bytes
  InlineVector<Repeat, 3> repeats_;  // of the run, by rising stride
};

}  // namespace plait::gpu
