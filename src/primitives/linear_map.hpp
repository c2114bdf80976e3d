#pragma once

#include "primitives/common.hpp"

namespace plait {

/// The primitive `Map`, with derivatives. It is linear, and gives its adjoint instead if it `is_adjoint`. The gradient
/// of each is the other, and saves nothing.
template <class Map>
struct LinearMap : Map {
  void derive(In y, In x) const {
    LinearMap adjoint = *this;
    adjoint.is_adjoint = !adjoint.is_adjoint;
    record(Map::kName, y, tangents([&](In t) { return plait::apply(*this, t); }),
           wrt(x, [adjoint = std::move(adjoint)](In g) { return plait::apply(adjoint, g); }));
  }
};

template <class Map>
Tensor apply_linear(Map map, In x) {
  return plait::apply(LinearMap<Map>{std::move(map)}, x);
}

}  // namespace plait
