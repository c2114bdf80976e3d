#pragma once

#include "distributed/transport.hpp"

// How this process was started, and where.

namespace plait::distributed {

/// Whether a launcher started other processes with this one.
bool was_launched();

/// Loads MPI, and joins those processes.
Transport* connect();

/// Gives this rank its share of the processors that it has in common with others. Returns its number on its host.
int share_host(Transport& transport, Patience patience);

}  // namespace plait::distributed
