#pragma once

#include "primitives/selection/pick.hpp"

namespace plait {

/// How the values that go to one place of a table are combined.
struct ScatterReduction {
  ScatterFold fold;
  /// Whether the table's own element is among them.
  bool includes_table = true;
};

// `picks` come from `along`. `values` has the dtype and device of `table`, and broadcasts to their shape.

/// A copy of `table` with the values combined into it.
Tensor reduced_at(In table, const Picks& picks, In values, ScatterReduction how);
/// The same, in place.
void reduce_at(In table, const Picks& picks, In values, ScatterReduction how);

}  // namespace plait
