#pragma once

#include <plait/distributed.hpp>

// What launchers' variables, and the program itself, say of the processes that were started together.

namespace plait::distributed {

/// Whether this process may be one of several, so that MPI has to be asked.
bool may_have_company(const ProcessGroupOptions& options);

/// Throws DistributedError if the world that was joined leaves out processes that were started, or is not the one that
/// `options` describes.
void check_world(int rank, int size, const ProcessGroupOptions& options);

}  // namespace plait::distributed
