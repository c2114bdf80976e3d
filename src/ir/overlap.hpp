#pragma once

#include "ir/backend.hpp"

namespace plait {

/// The elements of the table that some indices would reach.
inline Layout reachable_table(const Selection& selection) {
  Layout table;
  for (std::size_t d = 0; d < selection.shape.size(); ++d) {
    if (selection.table.strides[d] == 0) continue;
    table.shape.push_back(selection.shape[d]);
    table.strides.push_back(selection.table.strides[d]);
  }
  for (const Lookup& lookup : selection.lookups) {
    table.shape.push_back(lookup.extent);
    table.strides.push_back(lookup.stride);
  }
  table.offset = selection.table.offset;
  return table;
}

/// False only if elements that differ along a dimension that the table itself strides never meet, whatever the indices.
inline bool table_may_overlap_itself(const Selection& selection) {
  return reachable_table(selection).may_overlap_itself();
}

}  // namespace plait
