#pragma once

// Moving a dimension into and out of the batch of a `vmap`, with gradients. Operations are recorded for one example. A
// backward pass that starts inside the `vmap` therefore gives a gradient for each example, and one that enters it from
// outside sums over the examples wherever they shared an operand.

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

/// The examples of `level`, of which there are `size`, along a new dimension 0. It shares the storage of `x`.
Tensor expose(const Tensor& x, Level level, int64_t size);
/// `x`, with dimension 0 as the examples of `level`. It shares the storage of `x`.
Tensor hide(const Tensor& x, Level level);

/// `x`, repeated without a copy for each level of `batch` that it lacks.
Tensor spread_over(Tensor x, const Ref<Batch>& batch);

/// The calls of `vmap` that a backward pass has entered from outside. The thread knows the latest that lives.
class SummedLevels {
 public:
  SummedLevels() noexcept {}

  static void enter(Level level);
  static bool has(Level level);

  /// Gives `gradient` just those of these levels that its `operand` has.
  Tensor conform(Tensor gradient, const Ref<Batch>& operand) const {
    for (const Level level : levels_) gradient = conform(gradient, operand, level);
    return gradient;
  }

 private:
  static Tensor conform(const Tensor& gradient, const Ref<Batch>& operand, Level level);

  PLAIT_QUICK_THREAD_LOCAL static inline constinit thread_local SummedLevels* innermost_ = nullptr;

  Scoped<SummedLevels*> scope_{innermost_, this};
  InlineVector<Level, 2> levels_;
};

/// Lets a rule sum over examples as it sums over a batch, instead of storing a weight's gradient for each.
class SharedOperand {
 public:
  explicit SharedOperand(const Tensor& x) : batch_(example_of(x).batch) {}

  /// The gradient is a sum over dimension `dim` of `a` and of `b`. This joins to those the examples that it would then
  /// be summed over.
  void join(Tensor& a, Tensor& b, int64_t dim) const {
    if (example_of(a).batch) [[unlikely]]
      join_examples(a, b, dim);
  }

 private:
  void join_examples(Tensor& a, Tensor& b, int64_t dim) const;

  Ref<Batch> batch_;
};

}  // namespace plait::autograd
