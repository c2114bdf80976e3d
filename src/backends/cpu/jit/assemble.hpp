#pragma once

#include "backends/cpu/jit/jit.hpp"

namespace plait::cpu::jit {

/// No Recipe takes more.
inline constexpr std::size_t kMostCodeBytes = std::size_t{256} << 10;

struct Assembled {
  std::size_t entry = 0;
  /// 0 if the Recipe needs more registers than there are.
  std::size_t bytes = 0;
};

/// Writes the loop at the start of `pages`, which has kMostCodeBytes.
Assembled assemble(Recipe recipe, std::byte* pages);

}  // namespace plait::cpu::jit
