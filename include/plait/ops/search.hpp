#pragma once

// Finding, grouping and counting values. On a GPU, one whose size or range depends on the values waits for them.

#include <string_view>

#include <plait/arguments.hpp>

namespace plait {

struct UniqueParts;

struct UniqueOptions {
  /// Compares whole slices along this dimension, in lexicographic order, instead of elements.
  std::optional<Dim> dim = {};
};
/// The distinct elements, as a sorted vector. Each NaN is distinct. A gradient goes to the first of equal elements.
/// @unbound
[[nodiscard]] PLAIT_API Tensor unique(const Tensor& input, UniqueOptions options = {});
/// `unique`, with where each value came from and how often. @no_method @unbound
[[nodiscard]] PLAIT_API UniqueParts unique_all(const Tensor& input, UniqueOptions options = {});

/// The first of each run of equal elements, as a vector, or of equal slices. @unbound
[[nodiscard]] PLAIT_API Tensor unique_consecutive(const Tensor& input, UniqueOptions options = {});
/// `unique_consecutive`, with where each run starts, which run each place is in, and their lengths. @no_method @unbound
[[nodiscard]] PLAIT_API UniqueParts unique_consecutive_all(const Tensor& input, UniqueOptions options = {});

struct IsinOptions {
  /// Changes nothing.
  bool assume_unique = false;
  /// Gives whether it is not.
  bool invert = false;
};
/// Whether each of `elements` equals one of `test_elements`.
[[nodiscard]] PLAIT_API Tensor isin(const Operand& elements, const Operand& test_elements, IsinOptions options = {});

struct BincountOptions {
  std::int64_t minlength = 0;
};
/// How often each of 0, 1, 2, ... is in the integer vector `input`. Throws ValueError for a negative element. @unbound
[[nodiscard]] PLAIT_API Tensor bincount(const Tensor& input, BincountOptions options = {});
/// Adds up `weights` instead of counting: in float32 if they are, and otherwise in float64. @unbound
[[nodiscard]] PLAIT_API Tensor bincount(const Tensor& input, const Tensor& weights, BincountOptions options = {});

/// The counts in `bins` equal bins from `min` to `max`, or if those are equal over the range of `input`. The last bin
/// includes `max`. NaN and elements outside the range are not counted.
[[nodiscard]] PLAIT_API Tensor histc(const Tensor& input, std::int64_t bins = 100, double min = 0, double max = 0);

struct SearchOptions {
  bool out_int32 = false;
  /// Gives the place after equal elements, instead of before them.
  bool right = false;
  /// `"left"` or `"right"`: another way to say `right`.
  std::string_view side = {};
};
/// Where each of `values` would go to keep the last dimension of `sequence` ascending, with NaN as the largest value.
/// Unless `sequence` is a vector, the two agree in their other dimensions. @unbound
[[nodiscard]] PLAIT_API Tensor searchsorted(const Tensor& sequence, const Operand& values, SearchOptions options = {});
/// For a `sequence` that the indices `sorter` put in order, as those of `argsort` do. @unbound
[[nodiscard]] PLAIT_API Tensor searchsorted(const Tensor& sequence, const Operand& values, const Tensor& sorter,
                                            SearchOptions options = {});
/// `searchsorted(boundaries, input)`, for a vector of boundaries. @no_method @without(side)
[[nodiscard]] PLAIT_API Tensor bucketize(const Operand& input, const Tensor& boundaries, SearchOptions options = {});

}  // namespace plait
