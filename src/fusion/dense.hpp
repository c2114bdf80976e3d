#pragma once

#include "fusion/fusion.hpp"

namespace plait::fusion {

inline Array filled_contiguous(const Array& x) {
  Array dense = contiguous(x);
  evaluate(*dense.buffer);
  return dense;
}

}  // namespace plait::fusion
