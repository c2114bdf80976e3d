#include "distributed/launch.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "backends/cpu/processors.hpp"
#include "core/fail.hpp"
#include "core/plugins.hpp"

namespace plait::distributed {
namespace {

/// How many processes the environment says were started together, and which variable says so.
std::pair<int, const char*> launched_processes() {
  // In turn: Open MPI, MPICH and its kin, srun, and torchrun.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "WORLD_SIZE"})
    if (const char* value = std::getenv(name)) return {std::atoi(value), name};
  return {1, nullptr};
}

const TransportPlugin& load_mpi() {
  // Open MPI's own plugins look for its symbols among the global ones.
  void* library = open_plugin("libplait_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  const auto* plugin =
      library != nullptr ? static_cast<const TransportPlugin*>(dlsym(library, "plait_transport")) : nullptr;
  if (plugin == nullptr) fail<DistributedError>("{}; it needs MPI, and plait built where that is installed", dlerror());
  if (plugin->version != kTransportVersion)
    fail<DistributedError>("libplait_mpi.so has interface version {}, and this library needs {}; build them together",
                           plugin->version, kTransportVersion);
  return *plugin;
}

struct Seat {
  std::array<char, 256> host;
  cpu::Allowance allowance;
};

}  // namespace

bool was_launched() {
  const auto [processes, variable] = launched_processes();
  // Other launchers that speak PMIx give the count only to MPI.
  return variable != nullptr ? processes > 1 : std::getenv("PMIX_RANK") != nullptr;
}

Transport* connect() {
  const auto [processes, variable] = launched_processes();
  Transport* transport = load_mpi().open();
  // Each process would otherwise train alone, and seem to work.
  if (variable != nullptr && transport->size() != processes)
    fail<DistributedError>(
        "{} is {}, but MPI has joined {} of them; start the program with the mpirun of the MPI that plait was built "
        "with, or with srun --mpi=pmix",
        variable, processes, transport->size());
  return transport;
}

int share_host(Transport& transport, Patience patience) {
  // Not on the stack, since a call that times out may still write to it.
  static auto& seats = *new std::vector<Seat>(transport.size());
  Seat& own = seats[transport.rank()];
  gethostname(own.host.data(), own.host.size() - 1);
  own.allowance = {cpu::usable_processors(), cpu::processor_quota()};
  transport.all_gather(seats.data(), sizeof(Seat), patience);

  const auto is_near = [&](const Seat& other) { return other.host == own.host; };
  std::vector<cpu::Allowance> near;
  for (const Seat& seat : seats)
    if (is_near(seat)) near.push_back(seat.allowance);
  cpu::set_default_thread_count(cpu::fair_thread_count(own.allowance, near));
  return std::count_if(seats.data(), &own, is_near);
}

}  // namespace plait::distributed
