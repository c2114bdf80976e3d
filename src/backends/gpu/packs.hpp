#pragma once

#include "backends/gpu/arguments.hpp"

// Kernels in which each thread takes one pack, and works without the others.
namespace plait::gpu {

/// Defines `at`, the place of the thread's pack in each operand, and `count`, how many of its lanes exist.
inline constexpr const char* kLocatePack = R"(
  const Size item = (Size)BLOCK * THREADS + THREAD;
  if (item >= a.items) return;
  Size at[OPERANDS] = {0};
  LOCATE(at, a.space, item);
  const int count = lanes_from(at[COLUMN], a.columns);)";

/// The arguments that kLocatePack reads. `axes` count packs, as `pack_innermost` leaves them.
inline void bind_packs(Arguments& arguments, const Axes& axes, const Pack& pack) {
  arguments.size("items", count(axes));
  arguments.pack(pack);
  arguments.space("space", axes);
}

}  // namespace plait::gpu
