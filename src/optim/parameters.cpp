#include "optim/parameters.hpp"

#include <unordered_set>

#include "primitives/common.hpp"

namespace plait::optim {

void check_new_parameters(const std::vector<Tensor>& added, const std::function<bool(In)>& is_held) {
  std::unordered_set<const detail::TensorImpl*> seen;
  for (std::size_t i = 0; i < added.size(); ++i) {
    const Tensor& parameter = added[i];
    if (!parameter.is_leaf())
      fail<ValueError>(
          "Optimizer: parameter {} of the group is not a leaf, since {} made it; use detach().requires_grad_()", i,
          parameter.grad_fn().name());
    if (is_held(parameter) || !seen.insert(&impl_of(parameter)).second)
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

Tensor adopt_state(In parameter, std::string_view name, In saved, bool is_standard) {
  const bool is_count = name == "step";
  DType dtype = saved.dtype();
  if (!is_count && saved.is_floating_point() && parameter.is_floating_point()) {
    if (is_standard) {
      dtype = working_type(parameter.dtype());
    } else if (parameter.element_size() > saved.element_size()) {
      dtype = parameter.dtype();
    }
  }
  // The host reads the count at every step.
  const Device device = is_count ? Device() : parameter.device();
  const bool fits = dtype == saved.dtype() && device == saved.device();
  Tensor copy = fits ? saved.detach().clone() : saved.detach().to(device, dtype);
  eval(copy);
  return copy;
}

}  // namespace plait::optim
