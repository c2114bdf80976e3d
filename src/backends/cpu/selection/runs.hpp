#pragma once

#include <cstdint>

#include "core/dtypes.hpp"
#include "core/layout.hpp"

// The innermost loops of gather and scatter. A run is a line of elements along which no index changes.

namespace plait::cpu {

enum class Move : std::uint8_t {
  gather,
  /// A gather from the last pick to the first, which leaves zeros behind. So of repeated picks only the last finds the
  /// element, as the gradient of `replace` needs.
  take_out,
  replace,
  // The rest compute.
  add,
  // For floating dtypes.
  /// Adds each value times a factor. That product is rounded to the dtype first.
  add_scaled,
  // For floating dtypes, int32 and int64.
  multiply,
  maximum,
  minimum
};

// The two extremes, in which NaN wins. Only the test for that may become a branch, and it is predictable.
struct Larger {
  template <class T>
  T operator()(T total, T term) const {
    const T larger = total < term ? term : total;
    return term == term ? larger : term;  // NOLINT(misc-redundant-expression)
  }
};
struct Smaller {
  template <class T>
  T operator()(T total, T term) const {
    const T smaller = term < total ? term : total;
    return term == term ? smaller : term;  // NOLINT(misc-redundant-expression)
  }
};

/// Indices that have been checked, and how far each one leads.
struct Picks {
  const int64_t* indices;
  int64_t across, step;  // from row to row, and from run to run
  int64_t extent;        // added to a negative index; 0 if there is none
  int64_t stride;

  int64_t offset(int64_t i) const {
    const int64_t index = indices[i * step];
    return (index + (index < 0 ? extent : 0)) * stride;
  }
};

/// `rows` rows of `count` runs of `length` elements. The table's `i`th lies a further `picks.offset(i)` bytes on.
struct RunRow {
  struct Side {
    char* start;
    int64_t across, between, within;  // bytes from row to row, from run to run, and from element to element
  };

  Side table, values;
  Picks picks;
  int64_t rows, count, length;
  double factor;  // for `add_scaled`

  /// Drops the first row.
  void advance() {
    table.start += table.across;
    values.start += values.across;
    picks.indices += picks.across;
    --rows;
  }
};

/// Moves the runs in order.
using RunLoop = void (*)(const RunRow& row);

/// The loop for rows with the length and strides of `row`. It may restate those in `row`, for wider elements.
/// Half precision is combined by a WideWindow instead.
RunLoop choose_run_loop(Move move, DType dtype, RunRow& row);

}  // namespace plait::cpu
