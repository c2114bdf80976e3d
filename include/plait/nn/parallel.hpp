#pragma once

#include <memory>
#include <tuple>
#include <vector>

#include <plait/distributed.hpp>
#include <plait/nn/module.hpp>

namespace plait {
namespace nn::parallel {

struct DataParallelOptions {
  /// Whether every rank takes rank 0's buffers each time that gradients are averaged, and not only at the start.
  bool broadcast_buffers = true;
  /// Gradients travel in buckets of about this many MiB. The first has at most 1, so that it leaves early.
  double bucket_cap_mb = 25;
};

}  // namespace nn::parallel

namespace detail {

/// Keeps one rank's copy of a model in step with the others. Copies share their state.
class PLAIT_API Replica {
 public:
  Replica(const TensorDict& parameters, const std::vector<Tensor>& buffers,
          const nn::parallel::DataParallelOptions& options);

  /// Whether `note_forward` has anything to do.
  [[nodiscard]] bool needs_notes() const;
  void note_forward(std::vector<Tensor> parameters, std::vector<Tensor> buffers,
                    const std::vector<Tensor>& outputs) const;
  /// Calls nest.
  void pause() const noexcept;
  void resume() const noexcept;

 private:
  class State;
  std::shared_ptr<State> state_;
};

/// Appends the tensors of a result that is one, or a range or a tuple of such results.
template <class Result>
void collect_tensors(const Result& result, std::vector<Tensor>& tensors) {
  if constexpr (std::derived_from<Result, Tensor>) {
    tensors.push_back(result);
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& part : result) collect_tensors(part, tensors);
  } else if constexpr (requires { std::tuple_size<Result>::value; }) {
    std::apply([&](const auto&... parts) { (collect_tensors(parts, tensors), ...); }, result);
  }
}

}  // namespace detail

namespace nn::parallel {

/// While this lives, gradients add up on each rank alone.
class NoSync {
 public:
  explicit NoSync(detail::Replica replica) : replica_(std::move(replica)) { replica_.pause(); }
  NoSync(const NoSync&) = delete;
  NoSync& operator=(const NoSync&) = delete;
  ~NoSync() { replica_.resume(); }

 private:
  detail::Replica replica_;
};

/// Trains a module on every rank at once. Making one gives each rank the parameters and buffers of rank 0. After a call
/// of it, each backward pass through the module averages the parameters' gradients over the ranks, while it is still
/// running. A rank that did not use a parameter counts as zero, and one that no rank used gets no gradient.
template <std::derived_from<Module> M>
class DistributedDataParallel : public Module {
 public:
  explicit DistributedDataParallel(const M& wrapped, const DataParallelOptions& options = {})
      : module(register_module("module", wrapped)), replica_(module.named_parameters(), module.buffers(), options) {}

  /// Calls the module, or if it cannot be called its `forward`.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    auto result = call(std::forward<Arguments>(arguments)...);
    if (replica_.needs_notes()) {
      std::vector<Tensor> outputs;
      detail::collect_tensors(result, outputs);
      replica_.note_forward(module.parameters(), module.buffers(), outputs);
    }
    return result;
  }

  /// For every step of an accumulation but the last: `{ const auto local = model.no_sync(); model(x).backward(); }`.
  [[nodiscard]] NoSync no_sync() const { return NoSync(replica_); }

  M& module;

 private:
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

}  // namespace nn::parallel
}  // namespace plait
