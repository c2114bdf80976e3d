#pragma once

// A module as a function of its parameters.

#include <concepts>
#include <memory>
#include <vector>

#include <plait/nn/module.hpp>

namespace plait::func {

struct FunctionalCallOptions {
  /// Whether a tensor that has several names is replaced under all of them.
  bool tie_weights = true;
  /// Whether a missing or unexpected name is an error.
  bool strict = false;
};

/// The parameters and the buffers of several modules, with a new dimension 0 that leads from one module to the next.
struct StackedState {
  TensorDict parameters;
  TensorDict buffers;
};

}  // namespace plait::func

namespace plait::detail {

/// Gives a module other tensors while it lives.
class PLAIT_API Substitution {
 public:
  /// `copy` makes a plain copy of the whole module.
  Substitution(const nn::Module& module, const Extent& extent, const std::function<std::shared_ptr<void>()>& copy,
               const TensorDict& tensors, const func::FunctionalCallOptions& options);
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution();

 private:
  struct Change;
  std::vector<Change> changes_;
};

PLAIT_API func::StackedState stack_states(const std::vector<const nn::Module*>& modules);

}  // namespace plait::detail

namespace plait::func {

/// Calls `module`, or else its `forward`, with `tensors` in place of the parameters and buffers of those names. The
/// module has its own again afterwards, also after an exception; no other thread may use it or a copy of it until then.
/// Throws TypeError if `M` is only a base of its class, and ValueError if it keeps one of those tensors in a container.
template <class M, class... Arguments>
auto functional_call(M& module, const TensorDict& tensors, FunctionalCallOptions options, Arguments&&... arguments) {
  const auto copy = [&] { return std::make_shared<std::remove_const_t<M>>(std::as_const(module)); };
  const detail::Substitution substitution(module, detail::extent_of<std::remove_const_t<M>>(module), copy, tensors,
                                          options);
  if constexpr (std::invocable<M&, Arguments...>) {
    return module(std::forward<Arguments>(arguments)...);
  } else {
    return module.forward(std::forward<Arguments>(arguments)...);
  }
}
template <class M, class... Arguments>
auto functional_call(M& module, const TensorDict& tensors, Arguments&&... arguments) {
  return functional_call(module, tensors, FunctionalCallOptions(), std::forward<Arguments>(arguments)...);
}

/// Copies of the tensors of `models`, which are of one class and in one mode, for `vmap` to run them all at once. Each
/// is a new leaf.
template <class M>
[[nodiscard]] StackedState stack_module_state(const std::vector<M>& models) {
  std::vector<const nn::Module*> modules;
  modules.reserve(models.size());
  for (const M& model : models) modules.push_back(&model);
  return detail::stack_states(modules);
}

}  // namespace plait::func
