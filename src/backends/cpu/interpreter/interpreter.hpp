#pragma once

#include "kernel/program.hpp"

namespace plait::cpu {

/// Runs `program` a tile at a time, rearranging its dimensions as it sees fit.
void run_program(Program& program);

/// Highway's name for the instruction set in use, as in "AVX2".
const char* simd_target();

}  // namespace plait::cpu
