#pragma once

#include "primitives/common.hpp"

namespace plait {

/// One choice of elements to drop. Any run of them can be dropped any number of times, within whichever `vmap`.
class DropoutMask {
 public:
  /// Takes a number from the default generator for each of `count` elements. `chance` is within (0, 1].
  DropoutMask(const char* operation, double chance, int64_t count);

  /// The dropout of the floating `x`, whose elements in row-major order are those from `first` on.
  Tensor operator()(In x, int64_t first = 0) const;

 private:
  double chance_;
  int64_t count_;
  RandomExamples examples_;
  Generator::State start_;
};

}  // namespace plait
