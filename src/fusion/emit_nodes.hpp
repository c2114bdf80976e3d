#pragma once

// Turning pending nodes into a Program. These need the graph's lock, or nodes that are busy.

#include "fusion/graph.hpp"

namespace plait::fusion {

using Steps = InlineVector<std::uint8_t, 32>;

/// Adds the latest walk, `nodes`, to `program`, and returns the step of each. A product is a load with no memory yet.
Steps emit_nodes(const Nodes& nodes, Program& program);

/// How a pass over `shape` reaches the result of `work`, but for its memory.
Access result_access(const Pending& work, const Shape& shape);

/// Whether the result of `work` has the dtype and the order of `x`, which is dense and as large.
bool lies_as(const Pending& work, const Array& x);

}  // namespace plait::fusion
