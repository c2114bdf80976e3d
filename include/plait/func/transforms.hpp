#pragma once

// Transforms of any callable. Its arguments and results are trees: a Tensor, a TensorDict, a ValuesAndIndices, or a
// tuple, pair, array, vector, optional or map by string of trees. Anything else in them is copied as it is. That is a
// TypeError where it would be differentiated, or, unless it is a number or a string, mapped over or returned by `vmap`.

#include <plait/detail/trees.hpp>

namespace plait::func {

/// A function returns this to have `output` differentiated and `aux` handed on. The transform then returns one too.
template <class Output, class Aux>
struct WithAux {
  Output output;
  Aux aux;
};
template <class Output, class Aux>
WithAux(Output, Aux) -> WithAux<Output, Aux>;

/// Turns a function of one example into a function of a batch, which calls it once. `in_dims` has an entry for each
/// argument, and `out_dims` for each tensor of the result.
template <class F>
[[nodiscard]] auto vmap(F f, VmapOptions options = {}) {
  return [f = std::move(f), options = std::move(options)](const auto&... arguments) {
    const auto of_tuple = [&](const auto& all) { return std::apply(f, all); };
    detail::FlatCall call(of_tuple, std::make_tuple(arguments...));
    const std::vector<Tensor> results =
        flat::vmap(call.whole_function(), detail::tensors_of(call.arguments()),
                   detail::with_dim_per_tensor(options, {detail::tensors_of(arguments).size()...},
                                               {detail::OtherLeaves(arguments).opaque...}));
    return detail::shaped_like(call.result(), results);
  };
}

/// A function that gives the pair of what `grad(f)` gives and what `f` returns.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
[[nodiscard]] auto grad_and_value(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    using Chosen = detail::Chosen<kArgnum, kMore...>;
    const auto of_chosen = Chosen::function(f, arguments...);
    detail::FlatCall call(of_chosen, Chosen::among(arguments...));
    static_assert(std::is_same_v<decltype(call.output()), const Tensor&>, "plait: grad needs a function to one tensor");
    const GradientsAndValue found =
        flat::grad_and_value(call.function("grad"), detail::tensors_of(call.arguments()), call.aux());
    return std::pair(detail::shaped_like(call.arguments(), found.gradients), call.with_aux(found.value));
  };
}

/// A function that gives the gradient of `f`, which returns a tensor of no dimensions, by argument number `kArgnum`.
/// With several numbers, as in `grad<0, 2>(f)`, it gives a tuple.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
[[nodiscard]] auto grad(F f) {
  return [both = grad_and_value<kArgnum, kMore...>(std::move(f))](const auto&... arguments) {
    auto found = both(arguments...);
    if constexpr (detail::kIs<decltype(found.second), WithAux>) {
      return WithAux{std::move(found.first), std::move(found.second.aux)};
    } else {
      return std::move(found.first);
    }
  };
}

/// The pair of `f(primals...)` and a function from a gradient of that to the tuple of the gradients of `primals`.
template <class F, class... Primals>
[[nodiscard]] auto vjp(const F& f, const Primals&... primals) {
  const auto of_tuple = [&](const auto& all) { return std::apply(f, all); };
  detail::FlatCall call(of_tuple, std::make_tuple(primals...));
  Pullback pullback(call.function("vjp"), detail::tensors_of(call.arguments()), call.aux());
  auto output = detail::shaped_like(call.output(), pullback.outputs());
  auto pull = [pullback = std::move(pullback), output, inputs = call.arguments()](const decltype(output)& cotangents,
                                                                                  bool retain_graph = true) {
    return detail::shaped_like(inputs, pullback(detail::tensors_for("vjp", cotangents, output), retain_graph));
  };
  return call.with_aux(std::pair(std::move(output), std::move(pull)));
}

/// The pair of what `f` returns for the arguments `primals` and its derivative along `tangents`, by forward mode.
template <class F, class... Primals, class... Tangents>
[[nodiscard]] auto jvp(const F& f, const std::tuple<Primals...>& primals, const std::tuple<Tangents...>& tangents,
                       const JvpOptions& options = {}) {
  const auto of_tuple = [&](const auto& all) { return std::apply(f, all); };
  detail::FlatCall call(of_tuple, primals);
  const Pushforward found = flat::jvp(call.function("jvp"), detail::tensors_of(primals),
                                      detail::tensors_for("jvp", tangents, primals), options, call.aux());
  return call.with_aux(
      std::pair(detail::shaped_like(call.output(), found.outputs), detail::shaped_like(call.output(), found.tangents)));
}

/// The same for arguments that are tensors, as in `jvp(f, {x, y}, {dx, dy})`.
template <class F, std::size_t N>
[[nodiscard]] auto jvp(const F& f, const Tensor (&primals)[N], const Tensor (&tangents)[N],
                       const JvpOptions& options = {}) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return jvp(f, std::tie(primals[I]...), std::tie(tangents[I]...), options);
  }
  (std::make_index_sequence<N>());
}

/// A function that gives the Jacobian of `f` by reverse mode, which suits few outputs. Each tensor of the result of `f`
/// is replaced by a tree like `grad`'s, whose tensors have its dimensions and then the argument's.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
[[nodiscard]] auto jacrev(F f, JacrevOptions options = {}) {
  return detail::jacobian_function<detail::Chosen<kArgnum, kMore...>>("jacrev", std::move(f), &flat::jacrev, options);
}

/// As `jacrev`, by forward mode, which suits few inputs.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
[[nodiscard]] auto jacfwd(F f, JacfwdOptions options = {}) {
  return detail::jacobian_function<detail::Chosen<kArgnum, kMore...>>("jacfwd", std::move(f), &flat::jacfwd,
                                                                      std::move(options));
}

/// `jacfwd` of `jacrev`.
template <std::size_t kArgnum = 0, std::size_t... kMore, class F>
[[nodiscard]] auto hessian(F f) {
  return jacfwd<kArgnum, kMore...>(jacrev<kArgnum, kMore...>(std::move(f)));
}

}  // namespace plait::func
