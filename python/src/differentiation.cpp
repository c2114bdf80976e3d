// What plait.autograd's gradcheck, gradgradcheck, jacobian and hessian call, once their arguments are lists of tensors.

#include <nanobind/stl/vector.h>

#include "define.hpp"

namespace plait::python {
namespace {

using Blocks = std::vector<std::vector<Tensor>>;

/// `f` takes the tensors as its arguments, and returns a list of tensors and Nones. It must outlive the result.
autograd::TensorFunction calling(const nb::callable& f) {
  return [&f](const std::vector<Tensor>& arguments) -> std::vector<Tensor> {
    const HoldGil gil;
    return read<Tensors>(call_python(f, nb::tuple(to_python(arguments))), {}).value();
  };
}

}  // namespace

void bind_differentiation(nb::module_& module) {
  module.def("_gradcheck", [](const nb::callable& f, const Tensors& inputs, Number eps, Number atol, Number rtol,
                              bool raises, Number nondet_tol) {
    return without_python([&] {
      return autograd::gradcheck(calling(f), inputs, {eps, atol, rtol, raises, nondet_tol});
    });
  });
  module.def("_gradgradcheck", [](const nb::callable& f, const Tensors& inputs, const Tensors& starts, Number eps,
                                  Number atol, Number rtol, bool raises, Number nondet_tol) {
    return without_python([&] {
      return autograd::gradgradcheck(calling(f), inputs, starts, {eps, atol, rtol, raises, nondet_tol});
    });
  });
  module.def("_jacobian", [](const nb::callable& f, const Tensors& inputs, bool create_graph, bool strict) -> Blocks {
    return without_python([&] { return autograd::functional::jacobian(calling(f), inputs, {create_graph, strict}); });
  });
  module.def("_hessian", [](const nb::callable& f, const Tensors& inputs, bool create_graph, bool strict) -> Blocks {
    const auto only_output = [all = calling(f)](const std::vector<Tensor>& x) { return all(x).at(0); };
    return without_python([&] { return autograd::functional::hessian(only_output, inputs, {create_graph, strict}); });
  });
}

}  // namespace plait::python
