#pragma once

#include "primitives/common.hpp"

namespace plait {

/// `map.forward(x)`, for a linear map, or else `map.adjoint(x)`. The gradient of each is the other, and saves nothing.
template <class Map>
Tensor apply_linear(const char* name, const Map& map, In x, bool is_adjoint = false) {
  Tensor y = unrecorded([&] { return is_adjoint ? map.adjoint(x) : map.forward(x); });
  if (is_recorded(x))
    record(name, y, tangents([&](In t) { return apply_linear(name, map, t, is_adjoint); }),
           wrt(x, [name, map, is_adjoint](In g) { return apply_linear(name, map, g, !is_adjoint); }));
  return y;
}

}  // namespace plait
