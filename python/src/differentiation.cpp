// What plait.func and plait.autograd's checks and whole derivatives call, once their arguments are lists of tensors.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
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

void bind_transforms(nb::module_& module) {
  using MappedDims = std::vector<std::optional<int64_t>>;
  // The results, and so their `out_dims`, are known only once `f` has returned. It gives both.
  module.def("_vmap", [](const nb::callable& f, const Tensors& arguments, const MappedDims& in_dims,
                         std::string_view randomness, std::optional<int64_t> chunk_size) {
    func::VmapOptions options{in_dims, {}, randomness, chunk_size};
    const auto call = [&](const std::vector<Tensor>& examples) -> std::vector<Tensor> {
      const HoldGil gil;
      const nb::object results = call_python(f, nb::tuple(to_python(examples)));
      options.out_dims = nb::cast<MappedDims>(results[1]);
      return read<Tensors>(nb::object(results[0]), {}).value();
    };
    return without_python([&] { return func::flat::vmap(call, arguments, options); });
  });
  module.def("_jvp", [](const nb::callable& f, const Tensors& primals, const Tensors& tangents) {
    func::Pushforward result = without_python([&] { return func::flat::jvp(calling(f), primals, tangents); });
    return std::pair(std::move(result.outputs), std::move(result.tangents));
  });
  nb::class_<func::Pullback>(module, "_Pullback")
      .def("__init__",
           [](func::Pullback* self, const nb::callable& f, const Tensors& primals) {
             without_python([&] { new (self) func::Pullback(calling(f), primals); });
           })
      .def_prop_ro("outputs", &func::Pullback::outputs)
      .def("__call__", [](const func::Pullback& self, const Tensors& cotangents, bool retain_graph) {
        return without_python([&] { return self(cotangents, retain_graph); });
      });
}

}  // namespace

void bind_differentiation(nb::module_& module) {
  bind_transforms(module);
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
