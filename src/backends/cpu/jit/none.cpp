// For processors that have no generator.

#include "backends/cpu/jit/assemble.hpp"

namespace plait::cpu::jit {

Lanes lanes_for(Op, DType, DType) { return Lanes::unsupported; }
Assembled assemble(Recipe, std::byte*) { return {}; }
void finish_streaming() {}

}  // namespace plait::cpu::jit
