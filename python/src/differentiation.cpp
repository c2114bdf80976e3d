// What plait.func and plait.autograd's checks and whole derivatives call, once their arguments are lists of tensors.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <plait/differentiation.hpp>
#include <plait/forward_ad.hpp>
#include <plait/func/flat.hpp>

#include "define.hpp"

namespace plait::python {
namespace {

using autograd::MappedDims;
using Blocks = func::JacobianBlocks;
using TensorList = std::vector<Tensor>;

/// Needs the GIL.
nb::object call_on(const nb::callable& f, const TensorList& arguments) {
  return call_python(f, nb::tuple(to_python(arguments)));
}

TensorList tensors_at(const nb::object& results, std::size_t place) {
  return read<Tensors>(nb::object(results[place]), {}).value();
}

/// `f` takes the tensors as its arguments, and returns a list of tensors and Nones. It must outlive the result.
autograd::TensorFunction calling(const nb::callable& f) {
  return [&f](const TensorList& arguments) -> TensorList {
    const HoldGil gil;
    return read<Tensors>(call_on(f, arguments), {}).value();
  };
}

autograd::ScalarFunction calling_for_one(const nb::callable& f) {
  return [all = calling(f)](const TensorList& arguments) { return all(arguments).at(0); };
}

/// The pair of `transform(function, aux)` and the auxiliary results, for an `f` that returns its outputs and those.
template <class Transform>
auto with_aux(const nb::callable& f, const Transform& transform) {
  TensorList aux;
  const func::FlatFunction call = [&](const TensorList& arguments) {
    const HoldGil gil;
    const nb::object results = call_on(f, arguments);
    aux = tensors_at(results, 1);
    return tensors_at(results, 0);
  };
  auto result = without_python([&] { return transform(call, &aux); });
  return std::pair(std::move(result), std::move(aux));
}

void bind_vmap(nb::module_& module) {
  // The results, and so their `out_dims`, are known only once `f` has returned. It gives both.
  module.def("_vmap", [](const nb::callable& f, const Tensors& arguments, const MappedDims& in_dims,
                         const std::string& randomness, std::optional<int64_t> chunk_size) {
    func::VmapOptions options{in_dims, {}, randomness, chunk_size};
    const auto call = [&](const TensorList& examples) {
      const HoldGil gil;
      const nb::object results = call_on(f, examples);
      options.out_dims = nb::cast<MappedDims>(results[1]);
      return tensors_at(results, 0);
    };
    return without_python([&] { return func::flat::vmap(call, arguments, options); });
  });
  module.def("_call_vmap_rule", [](const std::string& name, const Tensors& arguments, const nb::callable& rule) {
    const auto call = [&](const autograd::VmapInfo& info, const MappedDims& in_dims, const TensorList& batches) {
      const nb::object results = call_python(rule, nb::make_tuple(info.batch_size, info.randomness, in_dims, batches));
      return autograd::VmapResult{tensors_at(results, 0), nb::cast<MappedDims>(results[1])};
    };
    return detail::call_vmap_rule(name.c_str(), arguments, call);
  });
}

void bind_derivatives(nb::module_& module) {
  using Function = const func::FlatFunction&;
  module.def("_jvp", [](const nb::callable& f, const Tensors& primals, const Tensors& tangents, bool strict) {
    return with_aux(f, [&](Function call, func::FlatAux aux) {
      func::Pushforward found = func::flat::jvp(call, primals, tangents, {strict}, aux);
      return std::pair(std::move(found.outputs), std::move(found.tangents));
    });
  });
  nb::class_<func::Pullback>(module, "_Pullback")
      .def_prop_ro("outputs", &func::Pullback::outputs)
      .def("__call__",
           [](const func::Pullback& self, const Tensors& cotangents, bool retain_graph, Maybe<bool> create_graph) {
             const GradMode mode(create_graph.value_or(is_grad_enabled()));
             return without_python([&] { return self(cotangents, retain_graph); });
           });
  module.def("_vjp", [](const nb::callable& f, const Tensors& primals) {
    return with_aux(f, [&](Function call, func::FlatAux aux) { return func::Pullback(call, primals, aux); });
  });
  module.def("_grad_and_value", [](const nb::callable& f, const Tensors& primals) {
    return with_aux(f, [&](Function call, func::FlatAux aux) {
      func::GradientsAndValue found = func::flat::grad_and_value(call, primals, aux);
      return std::pair(std::move(found.gradients), std::move(found.value));
    });
  });
  module.def("_jacrev", [](const nb::callable& f, const Tensors& primals, std::optional<int64_t> chunk_size) {
    return with_aux(
        f, [&](Function call, func::FlatAux aux) { return func::flat::jacrev(call, primals, {chunk_size}, aux); });
  });
  module.def("_jacfwd", [](const nb::callable& f, const Tensors& primals, const std::string& randomness) {
    return with_aux(
        f, [&](Function call, func::FlatAux aux) { return func::flat::jacfwd(call, primals, {randomness}, aux); });
  });
}

void bind_forward_ad(nb::module_& module) {
  using Level = std::optional<autograd::forward_ad::DualLevel>;
  struct Block {
    Level level{std::in_place};
  };
  nb::class_<Block>(module, "_DualLevel").def(nb::init<>()).def("end", [](Block& self) { self.level.reset(); });
  module.def("_make_dual", &autograd::forward_ad::make_dual);
  module.def("_unpack_dual", [](In x) {
    auto [primal, tangent] = autograd::forward_ad::unpack_dual(x);
    return TensorList{std::move(primal), std::move(tangent)};
  });
}

void bind_checks(nb::module_& module) {
  nb::class_<autograd::GradcheckOptions>(module, "_GradcheckOptions")
      .def(nb::init<Number, Number, Number, bool, Number, bool, bool, bool, bool>());
  module.def("_gradcheck", [](const nb::callable& f, const Tensors& inputs, const autograd::GradcheckOptions& options) {
    return without_python([&] { return autograd::gradcheck(calling(f), inputs, options); });
  });
  module.def("_gradgradcheck", [](const nb::callable& f, const Tensors& inputs, const Tensors& starts,
                                  const autograd::GradcheckOptions& options) {
    return without_python([&] { return autograd::gradgradcheck(calling(f), inputs, starts, options); });
  });
}

template <class Function, class Adapt>
auto blocks_by(Function function, Adapt adapt) {
  return [=](const nb::callable& f, const Tensors& inputs, bool create_graph, bool strict, bool vectorize,
             std::string_view strategy) -> Blocks {
    return without_python([&] { return function(adapt(f), inputs, {create_graph, strict, vectorize, strategy}); });
  };
}

template <class Function, class Adapt>
auto product_by(Function function, Adapt adapt) {
  return [=](const nb::callable& f, const Tensors& inputs, const Tensors& v, bool create_graph, bool strict) {
    auto found = without_python([&] { return function(adapt(f), inputs, v, {create_graph, strict}); });
    return std::pair(std::move(found.outputs), std::move(found.products));
  };
}

}  // namespace

void bind_differentiation(nb::module_& module) {
  bind_vmap(module);
  bind_derivatives(module);
  bind_forward_ad(module);
  bind_checks(module);
  namespace whole = autograd::functional;
  module.def("_jacobian", blocks_by(whole::jacobian, calling));
  module.def("_hessian", blocks_by(whole::hessian, calling_for_one));
  module.def("_vector_jacobian", product_by(whole::vjp, calling));
  module.def("_jacobian_vector", product_by(whole::jvp, calling));
  module.def("_vector_hessian", product_by(whole::vhp, calling_for_one));
  module.def("_hessian_vector", product_by(whole::hvp, calling_for_one));
}

}  // namespace plait::python
