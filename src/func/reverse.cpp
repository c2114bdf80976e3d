#include <algorithm>

#include <plait/func/flat.hpp>
#include <plait/func/transforms.hpp>

#include "autograd/grad_scope.hpp"
#include "autograd/stand_ins.hpp"
#include "autograd/watch.hpp"
#include "primitives/common.hpp"

namespace plait::func {
namespace {

/// The edges of `tensors` and of all their tangents.
std::vector<autograd::Edge> edges_of(std::vector<Tensor> tensors) {
  std::vector<autograd::Edge> edges;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) continue;
    if (autograd::Edge edge = autograd::edge_of(tensors[i])) edges.push_back(std::move(edge));
    for (const autograd::Tangent* tangent = impl_of(tensors[i]).tangents.get(); tangent; tangent = tangent->lower.get())
      tensors.push_back(tangent->value);
  }
  return edges;
}

bool depend_on_leaves(const std::vector<Tensor>& outputs) {
  const autograd::Reach reach = autograd::reach_from(edges_of(outputs));
  return std::ranges::any_of(reach.leaves, [](const auto& leaf) { return leaf.first->requires_grad; });
}

std::uint64_t recorded_writes(const std::vector<Tensor>& tensors) {
  std::uint64_t count = 0;
  for (const Tensor& x : tensors) count += impl_of(autograd::root_of(x)).rewrites;
  return count;
}

}  // namespace

Pullback::Pullback(const FlatFunction& f, const std::vector<Tensor>& primals, FlatAux aux) {
  const bool is_recording = is_grad_enabled();
  {
    const EnableGrad guard;
    autograd::StandIns stand_ins;
    std::vector<Tensor> leaves;
    for (const Tensor& x : primals) {
      check_floating("grad", x.dtype());
      const Tensor& leaf = leaves.emplace_back(autograd::leaf_like(x));
      const bool has_history = is_recording && x.requires_grad();
      // It stands in for a leaf, so that a write to it is refused too.
      inputs_.push_back(
          stand_ins.add(autograd::recorded_alias("grad", has_history ? x : leaf), leaf, pass_through, {}));
      is_nested_ = is_nested_ || has_history;
    }
    const autograd::GradScope scope(inputs_);
    const std::uint64_t writes = recorded_writes(primals);
    recorded_ = f(inputs_);
    if (recorded_writes(primals) != writes)
      fail<AutogradError>("grad: the function wrote to a tensor that is also its argument; write to a clone()");
    // From here on, no other pass has a gradient to leave in them, and no transform around this one counts them.
    for (const Tensor& leaf : leaves) impl_of(leaf).requires_grad = false;
  }
  is_nested_ =
      is_nested_ || (is_recording && (depend_on_leaves(recorded_) || (aux != nullptr && depend_on_leaves(*aux))));
  if (aux != nullptr && !is_nested_)
    for (Tensor& y : *aux)
      if (y.defined() && y.requires_grad()) y = autograd::without_history(y);
  for (Tensor& y : recorded_) {
    outputs_.push_back(is_nested_ ? y : autograd::without_history(y));
    // The history as it is now, whatever the caller writes to the output.
    const EnableGrad guard;
    if (is_nested_) y = autograd::recorded_alias("vjp", y);
  }
}

std::vector<Tensor> Pullback::operator()(const std::vector<Tensor>& cotangents, bool retain_graph) const {
  if (cotangents.size() != recorded_.size())
    fail<ValueError>("vjp: there are {} outputs and {} cotangents", recorded_.size(), cotangents.size());
  autograd::GradOptions options{.allow_unused = true};
  std::vector<Tensor> starts;
  for (std::size_t i = 0; i < recorded_.size(); ++i) {
    if (!cotangents[i].defined()) continue;
    if (cotangents[i].shape() != recorded_[i].shape())
      fail<ShapeError>("vjp: output {} has shape {} and its cotangent {}", i, recorded_[i].shape(),
                       cotangents[i].shape());
    if (!recorded_[i].requires_grad()) continue;
    starts.push_back(recorded_[i]);
    options.grad_outputs.push_back(cotangents[i]);
  }
  options.create_graph = is_grad_enabled() && (is_nested_ || !edges_of(options.grad_outputs).empty());
  options.retain_graph = retain_graph || is_nested_ || options.create_graph;
  const autograd::GradScope scope(inputs_);
  std::vector<Tensor> gradients = autograd::grad(starts, inputs_, options);
  for (std::size_t i = 0; i < gradients.size(); ++i)
    if (!gradients[i].defined()) gradients[i] = zeros_like(inputs_[i]);
  return gradients;
}

GradientsAndValue flat::grad_and_value(const FlatFunction& f, const std::vector<Tensor>& primals, FlatAux aux) {
  const Pullback pullback(f, primals, aux);
  if (pullback.outputs().size() != 1)
    fail<ValueError>("grad: the function must return one tensor, not {}", pullback.outputs().size());
  In value = pullback.outputs()[0];
  if (value.ndim() != 0)
    fail<ShapeError>("grad: the function must return a tensor of no dimensions, not shape {}; sum it, or use jacrev",
                     value.shape());
  return {pullback({ones_like(value)}, false), value};
}

}  // namespace plait::func
