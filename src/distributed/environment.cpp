#include "distributed/environment.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <span>
#include <string_view>

#include "core/fail.hpp"

namespace plait::distributed {
namespace {

// Launchers nest, as torchrun does within srun, so no variable overrules another. Each list has in turn those of
// Open MPI, MVAPICH, PMI (Hydra, Cray and Slurm), PMIx, PALS, ALPS, Slurm, Flux, jsrun, Horovod and torchrun.
constexpr const char* kSizes[] = {
    "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "MPIRUN_NPROCS", "PMI_SIZE",  "SLURM_STEP_NUM_TASKS",
    "FLUX_JOB_SIZE",        "JSM_NAMESPACE_SIZE",  "HOROVOD_SIZE",  "WORLD_SIZE"};
constexpr const char* kRanks[] = {
    "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MPIRUN_RANK",    "PMI_RANK",           "PMI_ID",       "PMIX_RANK",
    "PALS_RANKID",          "ALPS_APP_PE",         "FLUX_TASK_RANK", "JSM_NAMESPACE_RANK", "HOROVOD_RANK", "RANK"};
// These can only show that there are others. A batch script has a SLURM_PROCID of 0 too, and its SLURM_NTASKS counts
// tasks that it has not started.
constexpr const char* kPartialSizes[] = {
    "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PMI_LOCAL_SIZE", "PALS_LOCAL_SIZE",
    "LOCAL_WORLD_SIZE",           "GROUP_WORLD_SIZE"};
constexpr const char* kPartialRanks[] = {"OMPI_COMM_WORLD_LOCAL_RANK",
                                         "MV2_COMM_WORLD_LOCAL_RANK",
                                         "MPI_LOCALRANKID",
                                         "PALS_LOCAL_RANKID",
                                         "SLURM_PROCID",
                                         "SLURM_LOCALID",
                                         "LOCAL_RANK",
                                         "GROUP_RANK",
                                         "NODE_RANK"};

/// Scripts write -1 for a rank that they lack, so that is no number either.
std::optional<int> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int number = -1;
  std::from_chars(text.data() + std::min(text.find_first_not_of(" +"), text.size()), text.data() + text.size(), number);
  return number >= 0 ? std::optional(number) : std::nullopt;
}

/// The first that holds `least` or more, or null.
const char* first_with(std::span<const char* const> variables, int least) {
  const auto found = std::ranges::find_if(variables, [least](const char* name) { return number_in(name) >= least; });
  return found != variables.end() ? *found : nullptr;
}

/// A variable by which there are other processes, or null.
const char* sign_of_others() {
  for (const char* variable :
       {first_with(kSizes, 2), first_with(kRanks, 1), first_with(kPartialSizes, 2), first_with(kPartialRanks, 1)})
    if (variable != nullptr) return variable;
  return nullptr;
}

/// A variable that gives this process a rank while nothing says among how many, or null.
const char* rank_without_size(const ProcessGroupOptions& options) {
  if (options.world_size) return nullptr;
  // Whatever sets this may itself be the one task of another launcher, whose count then says nothing.
  if (number_in("RANK") && number_in("WORLD_SIZE") < 1) return "RANK";
  return first_with(kSizes, 1) != nullptr ? nullptr : first_with(kRanks, 0);
}

constexpr const char* kCure =
    "start the program with the mpirun of the MPI that plait was built with, or with srun --mpi=pmix";

}  // namespace

bool may_have_company(const ProcessGroupOptions& options) {
  return sign_of_others() != nullptr || rank_without_size(options) != nullptr;
}

void check_world(int rank, int size, const ProcessGroupOptions& options) {
  // Once MPI has joined several, a scheduler's variables may be those of MPI's own daemons. Only torchrun runs within
  // it.
  const char* outnumbering = size == 1 ? sign_of_others() : number_in("WORLD_SIZE") > size ? "WORLD_SIZE" : nullptr;
  if (outnumbering != nullptr)
    fail<DistributedError>("init_process_group: {} is {}, but MPI has joined {} of the processes; {}", outnumbering,
                           std::getenv(outnumbering), size, kCure);
  if (const char* variable = size == 1 ? rank_without_size(options) : nullptr)
    fail<DistributedError>(
        "init_process_group: {} is set, but nothing says how many ranks there are, and MPI has joined no other; {}, or "
        "if it is alone give a world_size of 1",
        variable, kCure);
  if (options.world_size.value_or(size) != size)
    fail<DistributedError>("init_process_group: world_size is {}, but MPI has joined {} of the processes; {}",
                           *options.world_size, size, kCure);
  if (options.rank.value_or(rank) != rank)
    fail<DistributedError>("init_process_group: rank is {}, but MPI has made this process rank {} of {}; {}",
                           *options.rank, rank, size, kCure);
}

}  // namespace plait::distributed
