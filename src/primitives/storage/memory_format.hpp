#pragma once

#include <plait/arguments.hpp>

namespace plait {

/// The dense strides that `format` gives `shape`. Throws DimensionError if it is for another rank, and ValueError for
/// `preserve_format`.
Shape strides_in(const char* operation, MemoryFormat format, const Shape& shape);

}  // namespace plait
