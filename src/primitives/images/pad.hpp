#pragma once

#include <algorithm>

#include "primitives/common.hpp"

namespace plait {

/// The places to add at the two ends of one dimension, or if negative to remove.
struct Margin {
  int64_t dim;
  int64_t before;
  int64_t after;

  Margin added() const { return {dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)}; }
  Margin removed() const { return {dim, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0)}; }
  /// What is left of `size` places without those that are removed.
  int64_t kept(int64_t size) const { return size + removed().before + removed().after; }
  Margin undone() const { return {dim, -before, -after}; }
};
using Margins = std::vector<Margin>;

Tensor pad_with_constant(In x, const Margins& margins, Scalar value);
/// With places of `x` itself. `mode` is "reflect", "replicate" or "circular", and `x` has enough places for it.
Tensor pad_with_own_places(In x, const Margins& margins, std::string_view mode);

}  // namespace plait
