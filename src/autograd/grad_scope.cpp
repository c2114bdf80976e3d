#include "autograd/grad_scope.hpp"

#include <algorithm>
#include <unordered_set>

#include "autograd/watch.hpp"

namespace plait::autograd {

Hook GradScope::confined(Hook hook, const Tensor& x) {
  const GradScope* scope = innermost_;
  while (scope != nullptr && !scope->leads_to(x)) scope = scope->scope_.before;
  if (scope == nullptr || !hook) return hook;
  return [hook = std::move(hook), own = scope->first_order()](const Tensor& gradient) {
    return innermost_ != nullptr && innermost_->first_order() == own ? hook(gradient) : Tensor();
  };
}

Tensor GradScope::seen_from_outside(const Tensor& x, Level level) {
  if (innermost_ == nullptr || innermost_->level_ < level || !x.requires_grad()) return x;
  Reach reach = reach_from({edge_of(x)});
  for (const GradScope* scope = innermost_; scope != nullptr && scope->level_ > level; scope = scope->scope_.before)
    for (const Tensor& input : scope->inputs_)
      if (const Original* leaf = impl_of(input).original()) reach.leaves.erase(&impl_of(leaf->tensor));
  if (std::ranges::any_of(reach.leaves, [](const auto& leaf) { return leaf.first->requires_grad; })) return x;
  Tensor constant = x.detach();
  impl_of(constant).tangents = current(x).tangents;
  return constant;
}

bool GradScope::leads_to(const Tensor& x) const {
  if (inputs_.empty()) return false;
  const std::uint64_t first = first_order(), last = impl_of(inputs_.back()).grad_fn->order();
  std::vector<const Node*> waiting{current(x).grad_fn.get()};
  std::unordered_set<const Node*> seen;
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (node == nullptr || node->order() < first || !seen.insert(node).second) continue;
    if (node->order() <= last) return true;
    for (const Node::Input& input : node->inputs()) waiting.push_back(input.edge.node.get());
  }
  return false;
}

}  // namespace plait::autograd
