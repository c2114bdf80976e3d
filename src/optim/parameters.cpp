#include "optim/parameters.hpp"

#include <unordered_set>

#include "ops/common.hpp"

namespace plait::optim {

void check_new_parameters(const std::vector<Tensor>& held, const std::vector<Tensor>& added) {
  std::unordered_set<const detail::TensorImpl*> seen;
  for (const Tensor& parameter : held) seen.insert(&impl_of(parameter));
  for (std::size_t i = 0; i < added.size(); ++i) {
    const Tensor& parameter = added[i];
    if (!parameter.is_leaf())
      fail<ValueError>(
          "Optimizer: parameter {} of the group is not a leaf, since {} made it; use detach().requires_grad_()", i,
          parameter.grad_fn().name());
    if (!seen.insert(&impl_of(parameter)).second)
      fail<ValueError>("Optimizer: parameter {} of the group, of shape {}, is given twice; list a tied weight once", i,
                       parameter.shape());
  }
}

void clear_gradients(const std::vector<Tensor>& parameters, bool set_to_none) {
  for (const Tensor& parameter : parameters) {
    if (set_to_none) {
      parameter.zero_grad();
    } else if (const Tensor gradient = parameter.grad(); gradient.defined() && gradient.requires_grad()) {
      parameter.set_grad(zeros_like(parameter));  // a graph may still need the old one
    } else if (gradient.defined()) {
      gradient.zero_();
    }
  }
}

Tensor adopt_state(In parameter, std::string_view name, In saved) {
  // The host reads the count at every step.
  Tensor copy = saved.detach().to(name == "step" ? Device() : parameter.device()).clone();
  eval(copy);
  return copy;
}

}  // namespace plait::optim
