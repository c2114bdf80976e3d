// Decides which backward passes average a model's gradients, and keeps its buffers the same on every rank.

#include <map>

#include <plait/nn/parallel.hpp>

#include "autograd/watch.hpp"
#include "distributed/buckets.hpp"
#include "distributed/collectives.hpp"
#include "ops/common.hpp"

namespace plait::distributed {
namespace {

/// Gives each rank the buffers of rank 0, in one call for each dtype. One that is right already is not written, because
/// a graph may have saved it.
void share_buffers(const std::vector<Tensor>& buffers) {
  const NoGrad guard;
  std::map<DType, std::vector<Tensor>> by_dtype;
  for (const Tensor& buffer : buffers) by_dtype[buffer.dtype()].push_back(buffer);
  for (const auto& [dtype, members] : by_dtype) {
    std::vector<Tensor> own;
    std::string shapes;
    for (const Tensor& buffer : members) {
      own.push_back(buffer.to(Device()).reshape({buffer.numel()}));
      shapes += to_string(buffer.shape());
    }
    const Tensor joined = cat(own);
    broadcast(kDataParallel, fmt::format("{} buffers, digest {:016x}, ", members.size(), digest(shapes)), joined, 0);
    int64_t start = 0;
    for (std::size_t i = 0; i < members.size() && get_rank() != 0; start += own[i++].numel()) {
      const Tensor received = joined.narrow(0, start, own[i].numel());
      if (!equal(received, own[i])) members[i].copy_(received.view(members[i].shape()));
    }
  }
}

}  // namespace
}  // namespace plait::distributed

namespace plait::detail {

using namespace distributed;

class Replica::State final : public autograd::Watcher {
 public:
  explicit State(const nn::parallel::DataParallelOptions& options) : options_(options) {}

  void note_forward(std::vector<Tensor> parameters, std::vector<Tensor> buffers, const std::vector<Tensor>& outputs) {
    const std::lock_guard lock(mutex_);
    if (buckets_) return;  // a gradient is running the model again
    is_armed_ = pauses == 0;
    parameters_.swap(parameters);
    buffers_.swap(buffers);
    outputs_.clear();
    for (const Tensor& output : outputs)
      if (const autograd::Edge edge = output.defined() ? autograd::edge_of(output) : autograd::Edge(); edge.node)
        outputs_.emplace_back(edge.node.get(), edge.node->order());
  }

  bool begin(const autograd::Reach& reach) override {
    const std::lock_guard lock(mutex_);
    const auto is_reached = [&](const Tensor& parameter) { return reach.leaves.contains(&impl_of(parameter)); };
    const bool reaches_parameters = std::any_of(parameters_.begin(), parameters_.end(), is_reached);
    if (buckets_) {
      if (reaches_parameters) has_nested_pass_ = true;
      return false;
    }
    // A rank that used none of the parameters still owes the others its zeros.
    const auto leads_here = [&](const auto& output) {
      return reach.nodes.contains(output.first) && output.first->order() == output.second;
    };
    const bool reaches_outputs = std::any_of(outputs_.begin(), outputs_.end(), leads_here);
    if (!is_armed_ || pauses > 0 || !(reaches_parameters || reaches_outputs) ||
        std::none_of(parameters_.begin(), parameters_.end(), std::mem_fn(&Tensor::requires_grad)))
      return false;
    has_nested_pass_ = false;
    make_buckets();
    for (const Tensor& parameter : parameters_)
      if (!is_reached(parameter)) buckets_->stop_awaiting(&impl_of(parameter));
    return true;
  }

  void finish(const TensorImpl* leaf) override {
    if (sends_early_) buckets_->finish(leaf);
  }

  void end() override {
    buckets_->send_all();
    // A pass inside a gradient, as in recomputation, may have added to gradients that had been sent.
    const Tensor any_nested = full({}, has_nested_pass_.load(), {bool_, Device()});
    if (sends_early_) all_reduce(any_nested, ReduceOp::MAX);
    if (sends_early_ && any_nested) {
      sends_early_ = false;
      make_buckets();
      buckets_->send_all();
    }
    buckets_->deliver();
    if (options_.broadcast_buffers) share_buffers(buffers_);
  }

  void leave() noexcept override {
    const std::lock_guard lock(mutex_);
    buckets_.reset();
  }

  std::atomic<int> pauses = 0;

 private:
  void make_buckets() {
    buckets_.emplace(group(kDataParallel), number_, parameters_, options_.bucket_cap_mb * (1 << 20));
  }

  static inline std::atomic<int> models = 0;

  nn::parallel::DataParallelOptions options_;
  int number_ = ++models;
  /// Passes and forward calls on other threads may meet the one that is being followed.
  std::mutex mutex_;
  // These are of the last forward call.
  bool is_armed_ = false;
  std::vector<Tensor> parameters_, buffers_;
  /// They are only compared, so that no graph is kept alive. The order tells a node from a later one at its address.
  std::vector<std::pair<const autograd::Node*, std::uint64_t>> outputs_;
  /// Of the pass that is being followed.
  std::optional<Buckets> buckets_;
  std::atomic<bool> has_nested_pass_ = false;
  bool sends_early_ = true;
};

Replica::Replica(const TensorDict& parameters, const std::vector<Tensor>& buffers,
                 const nn::parallel::DataParallelOptions& options) {
  if (!(options.bucket_cap_mb > 0))
    fail<ValueError>("{}: bucket_cap_mb must be positive, not {}", kDataParallel, options.bucket_cap_mb);
  Group& all = group(kDataParallel);
  if (all.size() == 1) return;
  all.run({kDataParallel,
           fmt::format("the start of a model with {} parameters and {} buffers, bucket_cap_mb={} and "
                       "broadcast_buffers={}",
                       parameters.size(), buffers.size(), options.bucket_cap_mb, options.broadcast_buffers)});
  for (const auto& [name, parameter] : parameters) broadcast(kDataParallel, fmt::format("'{}', ", name), parameter, 0);
  share_buffers(buffers);
  state_ = std::make_shared<State>(options);
  autograd::add_watcher(state_);
}

bool Replica::needs_notes() const { return state_ != nullptr && is_grad_enabled(); }

void Replica::note_forward(std::vector<Tensor> parameters, std::vector<Tensor> buffers,
                           const std::vector<Tensor>& outputs) const {
  if (needs_notes()) state_->note_forward(std::move(parameters), std::move(buffers), outputs);
}

void Replica::pause() const noexcept {
  if (state_) ++state_->pauses;
}

void Replica::resume() const noexcept {
  if (state_) --state_->pauses;
}

}  // namespace plait::detail
