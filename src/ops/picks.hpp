#pragma once

// What the operations that read or write by index make of their arguments. A table has at least one dimension.

#include "primitives/selection/pick.hpp"

namespace plait {

/// The picks of `gather` and `scatter`.
Picks by_element(const char* name, In table, int64_t dim, In index);
/// The part of `source` that a scatter to `table` reads, since it may be larger than the index.
Tensor scattered_part(In table, const Picks& picks, const Operand& source);

/// The picks of `index_select` and `index_add`.
Picks by_slice(const char* name, In table, int64_t dim, In index);
/// `source` as the values for those. Throws unless it has their shape, and the dtype and device of `table`.
Tensor slices_for(In table, const Picks& picks, In source);

/// A copy of `x` to write `source` to.
Tensor room_for(In x, In index, const Operand& source);

/// The coordinates in `shape` of the row-major `places`, none negative; one for a shape of no dimensions.
std::vector<Tensor> unravel(Tensor places, const Shape& shape);

}  // namespace plait
