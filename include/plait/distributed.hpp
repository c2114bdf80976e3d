#pragma once

// One program on several processes, which `mpirun` or `srun` starts. Without either it runs as a world of one.
//
// Every rank makes the same collective calls in the same order, from one thread at a time. If they differ in the
// operation, a shape or a dtype, each rank gets an error and no tensor changes. A tensor may have any strides and be on
// any device. No gradient passes through a collective call.

#include <chrono>
#include <optional>
#include <vector>

#include <plait/tensor.hpp>

namespace plait {

/// Ranks that disagree, one that has ended or does not answer, or no MPI to reach them with.
struct PLAIT_API DistributedError : Error {
  using Error::Error;
};

namespace distributed {

struct ProcessGroupOptions {
  /// How long a call waits for the other ranks. Once one has timed out, all later ones fail.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
  /// What the program takes this rank and the number of ranks to be. The launcher decides both, so they are only
  /// checked.
  std::optional<int> rank = {};
  std::optional<int> world_size = {};
};

/// Joins the other ranks. Those on one host share out its processors, unless `set_num_threads` has been called. Before
/// this, asking for the rank or making a collective call throws DistributedError, and so does joining twice. So
/// does this, if a launcher has started processes that MPI cannot join.
PLAIT_API void init_process_group(const ProcessGroupOptions& options = {});
/// Leaves the other ranks. Never needed, since a rank does that as its program ends.
PLAIT_API void destroy_process_group();
/// Whether this rank has joined the others, and not left.
[[nodiscard]] PLAIT_API bool is_initialized();

/// This process's number, from 0.
[[nodiscard]] PLAIT_API int get_rank();
/// The number of ranks.
[[nodiscard]] PLAIT_API int get_world_size();
/// This rank's number among those on its host, by which to choose a GPU.
[[nodiscard]] PLAIT_API int get_node_local_rank();

/// How the ranks' values are combined. Half precision is combined in float32. Integer sums and products wrap, and an
/// integer mean is rounded towards zero. NaN wins `MIN` and `MAX`.
enum class ReduceOp : std::uint8_t { SUM, AVG, PRODUCT, MIN, MAX };

/// Replaces `x` by its combination over the ranks.
PLAIT_API void all_reduce(const Tensor& x, ReduceOp op = ReduceOp::SUM);
/// Replaces `x` by that of rank `source`.
PLAIT_API void broadcast(const Tensor& x, int source);
/// Writes each rank's `input` to the output of its number.
PLAIT_API void all_gather(const std::vector<Tensor>& outputs, const Tensor& input);
/// As `all_gather`, where `output` is the inputs stacked, or joined along the first dimension.
PLAIT_API void all_gather_into_tensor(const Tensor& output, const Tensor& input);
/// Writes the combination of every rank's input number `i` to the `output` of rank `i`.
PLAIT_API void reduce_scatter(const Tensor& output, const std::vector<Tensor>& inputs, ReduceOp op = ReduceOp::SUM);
/// As `reduce_scatter`, where `input` is the inputs stacked, or joined along the first dimension.
PLAIT_API void reduce_scatter_tensor(const Tensor& output, const Tensor& input, ReduceOp op = ReduceOp::SUM);
/// Returns once every rank has called it.
PLAIT_API void barrier();

struct SamplerOptions {
  /// The world's size and this rank, unless given.
  std::optional<int> num_replicas = {};
  std::optional<int> rank = {};
  bool shuffle = true;
  /// The same on every rank.
  std::uint64_t seed = 0;
  /// The ranks get equal shares, by repeating a few samples or with this by leaving a few out.
  bool drop_last = false;
};

/// Deals the samples of a data set out to the ranks, in another order for each epoch.
class PLAIT_API DistributedSampler {
 public:
  /// For a data set of `samples` items.
  explicit DistributedSampler(std::int64_t samples, const SamplerOptions& options = {});

  /// Chooses the order. Without this, every epoch has the same one.
  void set_epoch(std::int64_t epoch) { epoch_ = epoch; }
  /// How many samples each rank gets.
  [[nodiscard]] std::int64_t size() const;
  /// This rank's samples in this epoch, as int64 on the CPU.
  [[nodiscard]] Tensor indices() const;

 private:
  std::int64_t samples_;
  SamplerOptions options_;
  int replicas_, rank_;
  std::int64_t epoch_ = 0;
};

}  // namespace distributed
}  // namespace plait
