#include "distributed/launch.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "runtime/plugins.hpp"
#include "runtime/processors.hpp"
#include "runtime/signals.hpp"

namespace plait::distributed {
namespace {

const TransportPlugin& load_mpi() {
  // Open MPI's own plugins look for its symbols among the global ones.
  const auto* plugin =
      static_cast<const TransportPlugin*>(open_plugin("libplait_mpi.so", RTLD_NOW | RTLD_GLOBAL, "plait_transport"));
  if (plugin == nullptr)
    fail<DistributedError>(
        "a launcher has started this process, so it needs MPI, and plait built where that is installed: {}", dlerror());
  if (plugin->version != kTransportVersion)
    fail<DistributedError>("libplait_mpi.so has interface version {}, and this library needs {}; build them together",
                           plugin->version, kTransportVersion);
  return *plugin;
}

struct Seat {
  std::array<char, 256> host;
  Allowance allowance;
};

}  // namespace

Transport* connect() {
  const KeepSignals kept;
  return load_mpi().open();
}

int share_host(Transport& transport, Patience patience) {
  // Not on the stack, since a call that times out may still write to it.
  static auto& seats = *new std::vector<Seat>(transport.size());
  Seat& own = seats[transport.rank()];
  gethostname(own.host.data(), own.host.size() - 1);
  own.allowance = {usable_processors(), processor_quota()};
  transport.all_gather(seats.data(), sizeof(Seat), patience);

  const auto is_near = [&](const Seat& other) { return other.host == own.host; };
  std::vector<Allowance> near;
  for (const Seat& seat : seats)
    if (is_near(seat)) near.push_back(seat.allowance);
  set_default_thread_count(fair_thread_count(own.allowance, near));
  return std::count_if(seats.data(), &own, is_near);
}

}  // namespace plait::distributed
