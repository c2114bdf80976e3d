// Decides which backward passes average a model's gradients, and keeps its buffers the same on every rank.

#include <bit>
#include <map>

#include <plait/nn/parallel.hpp>
#include <plait/ops/elementwise.hpp>
#include <plait/quantization.hpp>

#include "autograd/watch.hpp"
#include "distributed/buckets.hpp"
#include "distributed/collectives.hpp"
#include "distributed/environment.hpp"
#include "primitives/common.hpp"

namespace plait::distributed {
namespace {

/// One of several that has not joined the others counts too, so that its backward pass fails instead of training alone.
bool has_company() { return is_initialized() ? get_world_size() > 1 : may_have_company({}); }

/// Gives each rank the buffers of rank 0, in one call for each dtype. One that is right already is not written, because
/// a graph may have saved it.
void share_buffers(const std::vector<Tensor>& buffers) {
  const NoGrad guard;
  std::map<DType, std::vector<Tensor>> by_dtype;
  for (const Tensor& buffer : buffers)
    if (!is_quantized(buffer)) by_dtype[buffer.dtype()].push_back(buffer);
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
    if (!is_grad_enabled() || !has_company()) return false;
    const std::lock_guard lock(mutex_);
    if (buckets_) return false;  // a gradient is running the model again
    is_due_ = pauses == 0;
    if (!is_due_) return false;
    autograd::current_tag() = this;
    are_buffers_stale_ = options.broadcast_buffers;
    return true;
  }

  bool has_stale_buffers() {
    const std::lock_guard lock(mutex_);
    return are_buffers_stale_ && !buckets_ && is_initialized() && get_world_size() > 1;
  }

  void refresh(const std::vector<Tensor>& buffers) {
    if (!are_buffers_stale_.exchange(false) || buffers.empty()) return;
    // A rank may call the model alone, as to evaluate it.
    const bool have_met = group(kDataParallel).meet(kDataParallel, fmt::format("a call of model {}", number));
    has_missed_refresh_ = !have_met;
    if (have_met) return share_buffers(buffers);
    are_buffers_stale_ = true;
  }

  void note(std::vector<Tensor> parameters, std::vector<Tensor> buffers) {
    // The history of a buffer may hold this.
    for (Tensor& buffer : buffers) buffer = buffer.detach();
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
    // A rank whose call used none of the parameters still owes the others its zeros. A pass may also follow a call and
    // meet none of its operations, as when the loss is a penalty on the parameters alone.
    const bool is_superseded = is_dropped && std::ranges::any_of(reach.tags, [](auto* tag) { return tag != nullptr; });
    const bool follows_call =
        reach.tags.contains(this) || (is_due_ && pauses == 0 && reaches_parameters && !is_superseded);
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
    const Tensor on_any_rank =
        tensor({has_nested_pass_.load(), has_missed_refresh_.exchange(false)}, {bool_, Device()});
    all_reduce(on_any_rank, ReduceOp::MAX);
    // A pass inside a gradient, as in recomputation, may have added to gradients that had been sent.
    if (sends_early_ && on_any_rank[0]) {
      sends_early_ = false;
      make_buckets();
      buckets_->send_all();
    }
    buckets_->deliver();
    // Ranks that call several models in different orders never meet before a call.
    if (on_any_rank[1]) share_buffers(buffers_);
  }

  void leave() noexcept override {
    const std::lock_guard lock(mutex_);
    buckets_.reset();
  }

  std::atomic<int> pauses = 0;
  /// Whether only the results of calls keep this alive. A pass through another wrapper is then that one's.
  std::atomic<bool> is_dropped = false;
  /// The same on every rank; 0 for a copy.
  int number = 0;
  const nn::parallel::DataParallelOptions options;

 private:
  void make_buckets() {
    buckets_.emplace(group(kDataParallel), number, parameters_, options.bucket_cap_mb * (1 << 20));
  }

  /// Passes and forward calls on other threads may meet the one that is being followed.
  std::mutex mutex_;
  /// Whether the last call still awaits its averaging.
  bool is_due_ = false;
  std::atomic<bool> are_buffers_stale_ = options.broadcast_buffers;
  std::atomic<bool> has_missed_refresh_ = false;
  std::vector<Tensor> parameters_, buffers_;
  /// Of the pass that is being followed.
  std::optional<Buckets> buckets_;
  std::atomic<bool> has_nested_pass_ = false;
  bool sends_early_ = true;
};

Replica::Replica(const nn::parallel::DataParallelOptions& options) {
  const auto state = std::make_shared<State>(options);
  state_ = {state.get(), [state](State*) { state->is_dropped = true; }};
  if (has_company()) autograd::add_watcher(state);
  if (options.bucket_cap_mb > 0) return;
  const std::string fault =
      fmt::format("{}: bucket_cap_mb must be positive, not {}", kDataParallel, options.bucket_cap_mb);
  if (is_initialized()) group(kDataParallel).tell_of_error(kDataParallel, fault.c_str());
  throw ValueError(fault);
}

void Replica::start(const TensorDict& parameters, const std::vector<Tensor>& buffers) const {
  static std::atomic<int> models = 0;
  Group& all = group(kDataParallel);
  if (all.size() == 1) return;
  const std::vector<Tensor> shared = state_->options.broadcast_buffers ? buffers : std::vector<Tensor>();
  all.run({kDataParallel,
           fmt::format("a model with {} parameters and {} buffers, bucket_cap_mb={} and broadcast_buffers={}",
                       parameters.size(), shared.size(), state_->options.bucket_cap_mb,
                       state_->options.broadcast_buffers)});
  for (const auto& [name, parameter] : parameters)
    all.run({kDataParallel, fmt::format("the parameter '{}', {}", name, kind_of(parameter))});
  for (const Tensor& buffer : shared) all.run({kDataParallel, "a buffer of " + kind_of(buffer)});
  for (const auto& [name, parameter] : parameters) broadcast(parameter, 0);
  share_buffers(shared);
  // A quantised one never changes, so this is the only time that it is sent.
  for (const Tensor& buffer : shared) {
    if (!is_quantized(buffer)) continue;
    const QuantizedTensor own = buffer;
    all.run({kDataParallel, "a buffer of " + to_string(own.format())});
    const Tensor blocks = own.blocks();
    broadcast(blocks, 0);
    if (!equal(blocks, own.blocks()))
      buffer.set_data(QuantizedTensor::from_blocks(blocks, own.format(), own.shape(), own.dtype()));
  }
  state_->number = ++models;
}

bool Replica::has_stale_buffers() const { return state_->has_stale_buffers(); }
void Replica::refresh(const std::vector<Tensor>& buffers) const { state_->refresh(buffers); }

Replica::Forward Replica::begin_forward() const {
  const auto outer_tag = std::bit_cast<std::uintptr_t>(autograd::current_tag());
  return {outer_tag, state_->begin_forward()};
}

void Replica::end_forward(Forward forward) noexcept {
  autograd::current_tag() = std::bit_cast<autograd::Watcher*>(forward.outer_tag);
}

void Replica::mark(Tensor& result) const {
  if (!result.defined()) return;
  const autograd::Edge edge = autograd::edge_of(result);
  if (edge && !(edge.node && edge.node->tag() == state_.get())) result = result.view_as(result);
}

void Replica::note(std::vector<Tensor> parameters, std::vector<Tensor> buffers) const {
  state_->note(std::move(parameters), std::move(buffers));
}

void Replica::pause() const noexcept { ++state_->pauses; }
void Replica::resume() const noexcept { --state_->pauses; }

}  // namespace plait::detail
