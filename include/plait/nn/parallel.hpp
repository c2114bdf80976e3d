#pragma once

#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include <plait/distributed.hpp>
#include <plait/nn/module.hpp>

namespace plait {
namespace nn::parallel {

struct DataParallelOptions {
  /// Whether every rank takes rank 0's buffers: at the start, and before the call that follows one for training.
  bool broadcast_buffers = true;
  /// Gradients travel in buckets of about this many MiB. The first has at most 1, so that it leaves early.
  double bucket_cap_mb = 25;
};

}  // namespace nn::parallel

namespace detail {

/// Keeps one rank's copy of a model in step with the others. Copies share their state.
class PLAIT_API Replica {
 public:
  /// Needs no other rank, unless the options are bad.
  explicit Replica(const nn::parallel::DataParallelOptions& options);
  /// Checks that the ranks have the same model, and gives each the tensors of rank 0.
  void start(const TensorDict& parameters, const std::vector<Tensor>& buffers) const;

  /// Whether the next forward call is to begin with `refresh`.
  [[nodiscard]] bool has_stale_buffers() const;
  /// Gives each rank the buffers of rank 0, if they all make this call.
  void refresh(const std::vector<Tensor>& buffers) const;

  // A forward call lies between these two. If it leads to an averaging, its results are to be marked before the end,
  // and the model's tensors noted.
  struct Forward {
    std::uintptr_t outer_tag;
    bool is_averaged;
  };
  [[nodiscard]] Forward begin_forward() const;
  static void end_forward(Forward forward) noexcept;
  void note(std::vector<Tensor> parameters, std::vector<Tensor> buffers) const;

  /// Replaces a result that the call did not compute, such as a parameter, by a view of it that leads to the averaging.
  void mark(Tensor& result) const;
  void mark(TensorDict& results) const {
    for (auto [name, result] : TensorDict(results)) {
      mark(result);
      results.set(name, result);
    }
  }
  template <class T>
  void mark(std::vector<T>& results) const {
    for (auto&& result : results) mark(result);
  }
  // References may be to the module's own members.
  template <class... T>
  requires(!std::is_reference_v<T> && ...) void mark(std::tuple<T...>& results) const {
    std::apply([&](auto&... result) { (mark(result), ...); }, results);
  }
  template <class First, class Second>
  requires(!std::is_reference_v<First> &&
           !std::is_reference_v<Second>) void mark(std::pair<First, Second>& results) const {
    mark(results.first);
    mark(results.second);
  }
  template <class Other>
  void mark(const Other& /*result*/) const {}

  /// Calls nest.
  void pause() const noexcept;
  void resume() const noexcept;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace detail

namespace nn::parallel {

/// The gradients of the calls that are made while this lives add up on each rank alone.
class NoSync {
 public:
  explicit NoSync(detail::Replica replica) : replica_(std::move(replica)) { replica_.pause(); }
  NoSync(const NoSync&) = delete;
  NoSync& operator=(const NoSync&) = delete;
  ~NoSync() { replica_.resume(); }

 private:
  detail::Replica replica_;
};

/// Trains a module on every rank at once. Making one gives each rank the parameters and buffers of rank 0. Each
/// backward pass through a call of it averages the parameters' gradients over the ranks, while it is still running.
/// A rank that did not use a parameter counts as zero, and one that no rank used gets no gradient. The result of a
/// call may outlive this.
template <std::derived_from<Module> M>
class DistributedDataParallel : public Module {
 public:
  /// Takes `wrapped` as `register_module` does.
  template <GivenAs<M> Given = M>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it is constrained
  explicit DistributedDataParallel(Given&& wrapped, const DataParallelOptions& options = {})
      : module(register_module("module", std::forward<Given>(wrapped))), replica_(options) {
    replica_.start(module.named_parameters(), module.buffers());
  }

  /// Calls the module, or if it cannot be called its `forward`.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    if (replica_.has_stale_buffers()) replica_.refresh(module.buffers());
    const Scope scope{replica_.begin_forward()};
    auto result = call(std::forward<Arguments>(arguments)...);
    if (scope.forward.is_averaged) {
      replica_.mark(result);
      replica_.note(module.parameters(), module.buffers());
    }
    return result;
  }

  /// Hold the result during every step of an accumulation but the last.
  [[nodiscard]] NoSync no_sync() const { return NoSync(replica_); }

  /// Clone `module` instead.
  void clone() const = delete;

  /// The module that is wrapped.
  M& module;

 private:
  struct Scope {
    detail::Replica::Forward forward;
    ~Scope() { detail::Replica::end_forward(forward); }
  };

  template <class... Arguments>
  auto call(Arguments&&... arguments) const {
    if constexpr (std::invocable<M&, Arguments...>) {
      return module(std::forward<Arguments>(arguments)...);
    } else {
      return module.forward(std::forward<Arguments>(arguments)...);
    }
  }

  detail::Replica replica_;
};

/// `M` is the class of the module that is given.
template <std::derived_from<Module> M>
DistributedDataParallel(M, DataParallelOptions = {}) -> DistributedDataParallel<M>;

}  // namespace nn::parallel
}  // namespace plait
