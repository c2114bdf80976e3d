#pragma once

// Anomaly mode in the graph and in the backward pass.

#include <optional>
#include <unordered_map>

#include "autograd/node.hpp"
#include "fusion/observation.hpp"

namespace plait::autograd {

/// The call that is recording the new `node`. Null outside anomaly mode.
std::shared_ptr<const fusion::Call> recording_call(const Node& node, std::span<const Tensor> outputs);

/// What one backward pass does while it is observed.
class GradientObserver {
 public:
  /// Calls `compute`, which sends the gradients of `node`, as an operation. An error says where the node was recorded.
  void visit(Node& node, const Gradients& gradients, const std::function<void()>& compute);

  /// Whether `check` would find a NaN in it.
  bool objects_to(const Tensor& gradient) const;
  /// Of the gradient for input `i` of the node being visited. Throws AutogradError if it has a NaN and leaves its
  /// operation, or `is_asked_for`. Between the parts of one operation, a later part may yet drop the NaN.
  void check(Node& node, std::size_t i, const Tensor& gradient, bool is_asked_for);

 private:
  struct Culprit {
    Ref<Node> node;
    std::size_t input;
  };

  /// For each node that a NaN has been sent to, who made that.
  std::unordered_map<const Node*, Culprit> culprits_;
  /// Has ended the visit.
  std::optional<Culprit> found_;
};

}  // namespace plait::autograd
