#pragma once

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// While this lives, the thread runs the function of a `grad` or a `vjp`, or a backward pass of that transform.
class GradScope {
 public:
  /// `inputs` are what the function is given. They were recorded one after the other.
  explicit GradScope(std::span<const Tensor> inputs) : inputs_(inputs) {}

  static bool is_any_open() { return innermost_ != nullptr; }

  /// `hook`, for the passes of just the innermost transform whose inputs lead to `x`. For any pass if there is none.
  static Hook confined(Hook hook, const Tensor& x);

  /// `x`, without its history if that serves only the transforms that were entered after `level`.
  static Tensor seen_from_outside(const Tensor& x, Level level);

 private:
  /// Tells transforms apart.
  std::uint64_t first_order() const { return inputs_.empty() ? 0 : impl_of(inputs_.front()).grad_fn->order(); }
  bool leads_to(const Tensor& x) const;

  static inline constinit thread_local const GradScope* innermost_ = nullptr;

  Level level_ = new_level();
  std::span<const Tensor> inputs_;
  Scoped<const GradScope*> scope_{innermost_, this};
};

}  // namespace plait::autograd
