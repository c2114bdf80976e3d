#pragma once

#include <plait/autograd.hpp>

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// A Function whose `forward` is running on this thread. If its `vmap` rule computes the outputs, that is recorded too:
/// as in PyTorch, a derivative that is taken outside that `vmap` is the rule's, and one taken inside is the Function's.
struct FunctionCall {
  static inline constinit thread_local FunctionCall* innermost = nullptr;

  const Scoped<FunctionCall*> scope{innermost, this};
  /// The caller's.
  const Modes modes = detail::modes;
  /// That of the `vmap`, if the rule has run.
  std::optional<Level> level;
  /// Each output of the rule, and the same elements with the history and the tangents that it gave them.
  std::vector<std::pair<Tensor, Tensor>> by_rule;
};

/// Whether the backward pass that this thread is in was asked for the gradients of only some tensors.
bool is_in_pass_with_targets() noexcept;
/// Whether this thread is within any backward pass.
bool is_in_pass() noexcept;

}  // namespace plait::autograd

/// `Function::apply` for any number of tensors.
struct plait::detail::ListFunction {
  static constexpr auto call = &autograd::Context::call;
};
