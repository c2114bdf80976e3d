#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::autograd {

/// Shows a backward pass through one call of a module to its hooks. An undefined tensor stands for an argument or a
/// result that is no tensor, and for a gradient that there is not.
class BackwardHooks {
 public:
  using List = std::vector<Tensor>;

  /// `before(grad_output)` and then `after(grad_input, grad_output)` return their first argument, or what replaces it.
  BackwardHooks(std::function<List(const List&)> before, std::function<List(const List&, const List&)> after);

  /// What to use in place of the call's arguments, and then of its results.
  List watch_inputs(const List& inputs) const;
  List watch_outputs(const List& outputs) const;

 private:
  struct Call;
  std::shared_ptr<Call> call_;
};

}  // namespace plait::autograd
