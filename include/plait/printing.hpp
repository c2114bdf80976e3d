#pragma once

// How tensors are printed.

#include <cstdint>
#include <optional>
#include <string_view>

#include <plait/detail/export.hpp>

namespace plait {

struct PrintOptions {
  /// Digits after the point; 4 at the start.
  std::optional<std::int64_t> precision = {};
  /// A tensor with more elements is shown by its edges; 1,000 at the start.
  std::optional<double> threshold = {};
  /// How many items each of those edges has; 3 at the start.
  std::optional<std::int64_t> edgeitems = {};
  /// Rows are broken at this column; 80 at the start.
  std::optional<std::int64_t> linewidth = {};
  /// `"default"`, `"short"` or `"full"` sets those four, unless they are given.
  std::optional<std::string_view> profile = {};
  /// Whether to use scientific notation. Left out, each tensor's values decide, whatever an earlier call said.
  std::optional<bool> sci_mode = {};
};

/// Changes the options that are given, for all threads. Throws ValueError, and changes none, if one is out of range.
PLAIT_API void set_printoptions(const PrintOptions& options);

}  // namespace plait
