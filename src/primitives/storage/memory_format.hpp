#pragma once

#include <plait/arguments.hpp>

namespace plait {

/// The dense strides that `format` gives `shape`. Throws DimensionError if it is for another rank, and ValueError for
/// `preserve_format`.
Shape strides_in(const char* operation, MemoryFormat format, const Shape& shape);

/// The format that the strides of `x` stand for. Those of dimensions of size 1 decide where it is dense in two.
MemoryFormat apparent_format(const Tensor& x);

}  // namespace plait
