// Decides which backward passes average a model's gradients, and keeps its buffers the same on every rank.

#include <map>

#include <plait/nn/parallel.hpp>

#include "autograd/watch.hpp"
#include "distributed/buckets.hpp"
#include "distributed/collectives.hpp"
#include "distributed/launch.hpp"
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

class __attribute__((visibility("hidden"))) Replica::State final : public autograd::Watcher {
 public:
  explicit State(const nn::parallel::DataParallelOptions& options) : options(options) {}

  /// Returns whether the call leads to an averaging.
  bool begin_forward() {
    if (!is_grad_enabled() || !is_initialized() || get_world_size() == 1) return false;
    const std::lock_guard lock(mutex_);
    if (buckets_) return false;  // a gradient is running the model again
    is_due_ = pauses == 0;
    if (is_due_) autograd::current_tag() = tag_;
    return is_due_;
  }

  void note(std::vector<Tensor> parameters, std::vector<Tensor> buffers) {
    const std::lock_guard lock(mutex_);
    if (buckets_) return;
    parameters_.swap(parameters);
    buffers_.swap(buffers);
  }

  bool begin(const autograd::Reach& reach) override {
    const std::lock_guard lock(mutex_);
    const auto is_reached = [&](const Tensor& parameter) { return reach.leaves.contains(&impl_of(parameter)); };
    const bool reaches_parameters = std::any_of(parameters_.begin(), parameters_.end(), is_reached);
    if (buckets_) {
      if (reaches_parameters) has_nested_pass_ = true;
      return false;
    }
    // A rank whose call used none of the parameters still owes the others its zeros. A pass may also come from a call
    // by way of its gradient alone, and then meets none of its operations.
    const bool follows_call = reach.tags.contains(tag_) || (is_due_ && pauses == 0 && reaches_parameters);
    const auto may_change = [&](const Tensor& parameter) {
      const auto is_it = [&](const Tensor& input) { return input.is_same(parameter); };
      return parameter.requires_grad() && (reach.inputs.empty() || std::ranges::any_of(reach.inputs, is_it));
    };
    if (!follows_call || std::ranges::none_of(parameters_, may_change)) return false;
    is_due_ = false;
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
    if (options.broadcast_buffers) share_buffers(buffers_);
  }

  void leave() noexcept override {
    const std::lock_guard lock(mutex_);
    buckets_.reset();
  }

  std::atomic<int> pauses = 0;
  /// The same on every rank; 0 for a copy.
  int number = 0;
  const nn::parallel::DataParallelOptions options;

 private:
  void make_buckets() {
    buckets_.emplace(group(kDataParallel), number, parameters_, options.bucket_cap_mb * (1 << 20));
  }

  static inline std::atomic<std::uint32_t> last_tag = 0;

  std::uint32_t tag_ = ++last_tag;
  /// Passes and forward calls on other threads may meet the one that is being followed.
  std::mutex mutex_;
  /// Whether the last call still awaits its averaging.
  bool is_due_ = false;
  std::vector<Tensor> parameters_, buffers_;
  /// Of the pass that is being followed.
  std::optional<Buckets> buckets_;
  std::atomic<bool> has_nested_pass_ = false;
  bool sends_early_ = true;
};

Replica::Replica(const nn::parallel::DataParallelOptions& options) : state_(std::make_shared<State>(options)) {
  if (!(options.bucket_cap_mb > 0))
    fail<ValueError>("{}: bucket_cap_mb must be positive, not {}", kDataParallel, options.bucket_cap_mb);
  if (was_launched()) autograd::add_watcher(state_);
}

void Replica::start(const TensorDict& parameters, const std::vector<Tensor>& buffers) const {
  static std::atomic<int> models = 0;
  Group& all = group(kDataParallel);
  if (all.size() == 1) return;
  all.run({kDataParallel,
           fmt::format("a model with {} parameters and {} buffers, bucket_cap_mb={} and broadcast_buffers={}",
                       parameters.size(), buffers.size(), state_->options.bucket_cap_mb,
                       state_->options.broadcast_buffers)});
  for (const auto& [name, parameter] : parameters)
    all.run({kDataParallel, fmt::format("the parameter '{}', {}", name, kind_of(parameter))});
  for (const Tensor& buffer : buffers) all.run({kDataParallel, "a buffer of " + kind_of(buffer)});
  for (const auto& [name, parameter] : parameters) broadcast(parameter, 0);
  share_buffers(buffers);
  state_->number = ++models;
}

Replica::Forward Replica::begin_forward() const {
  const std::uint32_t outer_tag = autograd::current_tag();
  return {outer_tag, state_->begin_forward()};
}

void Replica::end_forward(Forward forward) noexcept { autograd::current_tag() = forward.outer_tag; }

void Replica::note(std::vector<Tensor> parameters, std::vector<Tensor> buffers) const {
  state_->note(std::move(parameters), std::move(buffers));
}

void Replica::pause() const noexcept { ++state_->pauses; }
void Replica::resume() const noexcept { --state_->pauses; }

}  // namespace plait::detail
