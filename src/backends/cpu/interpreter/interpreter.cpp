#include "backends/cpu/interpreter/interpreter.hpp"

#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {

void run_program(Program& program) {
  if (program.reductions.empty()) return run_elementwise(program);
  run_reductions(program);
}

}  // namespace plait::cpu
