#pragma once

#include "ir/program.hpp"

namespace plait::cpu {

/// Runs `program` a tile at a time, rearranging its dimensions as it sees fit.
void run_program(Program& program);

}  // namespace plait::cpu
