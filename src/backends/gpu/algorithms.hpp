#pragma once

#include "backends/gpu/index_check.hpp"
#include "backends/gpu/launcher.hpp"
#include "ir/backend.hpp"

// The work of a Backend, as kernels. None of these picks a kernel by size, short of needing 64-bit indices: each builds
// all that it could need the first time, so that a loop whose batch size changes never stops to compile.
namespace plait::gpu {

/// Runs a Program that has no reductions.
void map(Launcher& launcher, const Program& program);
/// Runs a Program that has some.
void reduce(Launcher& launcher, const Program& program);

void matmul(Launcher& launcher, Product& product);
void gather(Launcher& launcher, const IndexCheck& check, const Selection& selection);
void scatter(Launcher& launcher, const IndexCheck& check, const Selection& selection, Combine combine);
void scan(Launcher& launcher, const Scan& scan);
/// With no rows it only builds its kernels.
void sort(Launcher& launcher, const Sort& sort);

}  // namespace plait::gpu
