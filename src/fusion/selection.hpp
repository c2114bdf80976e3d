#pragma once

#include <functional>

#include "core/fail.hpp"
#include "fusion/fusion.hpp"

namespace plait::fusion {

/// For picks of no elements, whose indices no gather or scatter would look at.
void check_indices(const Array& table, const Picks& picks);

/// Does all of a `scatter` but the kernel, which `run` supplies. That is not called if there are no picks.
void with_written_selection(const Array& table, const Picks& picks, const Array& values,
                            const std::function<void(const Selection&)>& run);

/// What a backend needs to gather or scatter. `table` and `values` are filled, and `picks` is not empty.
inline Selection describe(const Array& table, const Picks& picks, const Array& values) {
  Selection selection{picks.operation, picks.shape, {}, values.access(picks.shape), {}, picks.wraps};
  selection.table = {table.buffer->memory(), table.dtype(), table.layout.offset, {}};
  selection.table.strides.resize(picks.shape.size(), 0);
  for (std::size_t d = 0; d < table.rank(); ++d) {
    if (picks.follows[d] != Picks::kIndexed) {
      selection.table.strides[picks.follows[d]] = table.layout.strides[d];
      continue;
    }
    if (table.shape()[d] == 0)
      fail<IndexError>("{}: every index is out of range for dimension {}, which has size 0", picks.operation, d);
    const Array& indices = picks.indices[selection.lookups.size()];
    evaluate(*indices.buffer);
    selection.lookups.push_back({indices.access(picks.shape), table.shape()[d], table.layout.strides[d]});
  }
  return selection;
}

}  // namespace plait::fusion
