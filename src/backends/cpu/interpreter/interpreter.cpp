#include "backends/cpu/interpreter/interpreter.hpp"

#include "backends/cpu/interpreter/passes.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {

void run_program(Program& program) {
  if (program.reductions.empty()) return run_elementwise(program);
  run_reductions(program);
}

const char* simd_target() { return kernels().target; }

}  // namespace plait::cpu
