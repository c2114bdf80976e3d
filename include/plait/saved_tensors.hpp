#pragma once

// Spending less memory on the values that operations save for their gradients: keeping them in another form or place,
// or computing them again.

#include <any>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::autograd {

class Packer;

/// While it lives, this thread's operations keep `pack(value)` in place of each value that they save, and the backward
/// pass calls `unpack` on that. Only the innermost applies. A batch of `vmap` is saved as it is.
class PLAIT_API SavedTensorsHooks {
 public:
  /// `unpack` must give the shape that was packed. Throws ValueError if either function is empty.
  [[nodiscard]] SavedTensorsHooks(std::function<std::any(const Tensor&)> pack,
                                  std::function<Tensor(const std::any&)> unpack);
  SavedTensorsHooks(const SavedTensorsHooks&) = delete;
  SavedTensorsHooks& operator=(const SavedTensorsHooks&) = delete;
  ~SavedTensorsHooks();

 private:
  std::shared_ptr<Packer> before_;
};

/// While it lives, saved values wait for the backward pass in the CPU's memory.
struct PLAIT_API SaveOnCpu : SavedTensorsHooks {
  [[nodiscard]] SaveOnCpu();
};

struct CheckpointOptions {
  /// Whether the second run draws the same numbers from the default generator.
  bool preserve_rng_state = true;
};

}  // namespace plait::autograd

namespace plait::detail {

/// Calls `first`, and in the backward pass `again` with the `inputs`, which must save the same values.
PLAIT_API void run_checkpointed(const std::vector<Tensor>& inputs, const std::function<void()>& first,
                                std::function<void(const std::vector<Tensor>&)> again,
                                autograd::CheckpointOptions options);

template <class F, std::size_t... I>
auto taking_list(F function, std::index_sequence<I...>) {
  return [function]([[maybe_unused]] const std::vector<Tensor>& inputs) { static_cast<void>(function(inputs[I]...)); };
}

}  // namespace plait::detail

namespace plait::autograd {

/// `function(inputs...)`, keeping none of the values that its operations save. The backward pass calls a copy of
/// `function` to get them again, under the autocast of this call, so what it refers to must live until then. Inside a
/// function transform this is a plain call.
template <class F, std::same_as<Tensor>... Inputs>
[[nodiscard]] auto checkpoint(CheckpointOptions options, const F& function, const Inputs&... inputs) {
  std::optional<decltype(function(inputs...))> result;
  detail::run_checkpointed(
      {inputs...}, [&] { result.emplace(function(inputs...)); },
      detail::taking_list(function, std::index_sequence_for<Inputs...>()), options);
  return std::move(*result);
}

/// `checkpoint` with the default options.
template <class F, std::same_as<Tensor>... Inputs>
[[nodiscard]] auto checkpoint(const F& function, const Inputs&... inputs) requires std::invocable<const F&, Inputs...> {
  return checkpoint(CheckpointOptions(), function, inputs...);
}

}  // namespace plait::autograd
