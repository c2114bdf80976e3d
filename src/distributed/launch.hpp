#pragma once

#include "distributed/transport.hpp"

// Reaching the other processes, and sharing a host with them.

namespace plait::distributed {

/// Loads MPI, and joins the processes that it knows of.
Transport* connect();

/// Gives this rank its share of the processors that it has in common with others. Returns its number on its host.
int share_host(Transport& transport, Patience patience);

}  // namespace plait::distributed
