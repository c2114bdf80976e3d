#pragma once

// How an operation gives its gradient, beside its value:
//
//   record("mul", y, wrt(a, [](T g, T b) { return g * b; }, b),
//                    wrt(b, [](T g, T a) { return g * a; }, a));
//
// Rules are written in public operations, so they fuse, run on every device and can be differentiated again. A rule may
// return a broadcast shape, another dtype or another device: the backward pass converts it.
//
// Forward mode needs no more than that. It is quicker with `record_elementwise`, or with a rule of its own for each
// input:
//
//   record("matmul", y, tangents([&](T t) { return matmul(t, b); }, [&](T t) { return matmul(a, t); }), wrt(...),
//   wrt(...));

#include <array>
#include <tuple>

#include <plait/autograd.hpp>

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

inline bool requires_grad(const Operand& x) {
  return x.tensor() != nullptr && x.tensor()->defined() && current(*x.tensor()).requires_grad;
}

inline bool has_tangent(const detail::TensorImpl& impl) { return impl.tangents && first_visible(impl.tangents); }

[[gnu::always_inline]] inline bool is_differentiated(const Tensor& x) {
  if (!x.defined()) return false;
  const detail::TensorImpl& impl = current(x);
  return (impl.requires_grad && detail::modes.grad) || has_tangent(impl);
}
[[gnu::always_inline]] inline bool is_differentiated(const Operand& x) {
  return x.tensor() != nullptr && is_differentiated(*x.tensor());
}
bool is_differentiated(std::span<const Tensor> tensors);

/// Whether an operation on these is to be recorded, for a gradient or for a tangent.
template <class... Operands>
[[gnu::always_inline]] inline bool is_recorded(const Operands&... operands) {
  return (is_differentiated(operands) || ...);
}

/// Unlike `clone`, which keeps the order of dimensions.
inline Tensor row_major_copy(const Tensor& x) { return x.is_contiguous() ? x.clone() : x.contiguous(); }

template <class Rule, std::size_t N>
struct Partial {
  Operand input;
  Rule rule;
  std::array<Operand, N> needs;
};

/// The gradient with respect to `input` is `rule(gradient, needs...)`. Those are saved only if it is wanted.
template <class Rule, class... Needs>
Partial<Rule, sizeof...(Needs)> wrt(const Operand& input, Rule rule, const Needs&... needs) {
  return {input, std::move(rule), {Operand(needs)...}};
}

template <class Rule, std::size_t N>
class BoundRule {
 public:
  BoundRule(Node& node, Partial<Rule, N>& partial, const Tensor& output)
      : rule_(std::move(partial.rule)), first_saved_(node.saved_count()) {
    if (node.add_input(partial.input))
      for (const Operand& value : partial.needs) node.save(value, {&output, 1});
  }

  Tensor operator()(Node& node, const Tensor& gradient) const {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return rule_(gradient, node.saved(first_saved_ + I, gradient)...);
    }
    (std::make_index_sequence<N>());
  }

 private:
  Rule rule_;
  std::size_t first_saved_;
};

template <class... Bound>
class RuleNode final : public Node {
 public:
  // The braces bind the rules in order.
  template <class... Partials>
  RuleNode(const char* name, const Tensor& output, Partials&... partials)
      : Node(name), rules_{Bound(*this, partials, output)...} {}

  void backward(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results) override {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((wanted[I] ? void(results[I] = std::get<I>(rules_)(*this, gradients[0])) : void()), ...);
    }
    (std::index_sequence_for<Bound...>());
  }

 private:
  std::tuple<Bound...> rules_;
};

template <class... Rules, std::size_t... N>
void record_rules(const char* name, const Tensor& output, const TangentRule& tangent, Partial<Rules, N>&... partials) {
  if (is_floating_point(example_of(output).dtype()))
    Ref<Node>::adopt(new RuleNode<BoundRule<Rules, N>...>(name, output, partials...))
        ->set_outputs({&output, 1}, tangent);
}

/// Gives the new tensor `output` its history and its tangents, if it is floating and an input is differentiated.
template <class... Rules, std::size_t... N>
[[gnu::always_inline]] inline void record(const char* name, const Tensor& output, Partial<Rules, N>&&... partials) {
  if (is_recorded(partials.input...)) record_rules(name, output, {}, partials...);
}

/// For an operation whose rules only scale each element of the gradient.
template <class... Rules, std::size_t... N>
[[gnu::always_inline]] inline void record_elementwise(const char* name, const Tensor& output,
                                                      Partial<Rules, N>&&... partials) {
  if (is_recorded(partials.input...)) record_rules(name, output, {.is_elementwise = true}, partials...);
}

/// Adds `term` to `total`. Either is undefined for zero.
void add_term(Tensor& total, const Tensor& term);

/// For each input, what its tangent adds to that of the output. They may capture by reference.
template <class... Terms>
struct Tangents {
  void operator()(std::span<const Tensor> given, std::span<Tensor> results) const {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((given[I].defined() ? add_term(results[0], std::get<I>(terms)(given[I])) : void()), ...);
    }
    (std::index_sequence_for<Terms...>());
  }

  std::tuple<Terms...> terms;
};

template <class... Terms>
Tangents<Terms...> tangents(Terms... terms) {
  return {{std::move(terms)...}};
}

template <class... Terms, class... Rules, std::size_t... N>
[[gnu::always_inline]] inline void record(const char* name, const Tensor& output, const Tangents<Terms...>& terms,
                                          Partial<Rules, N>&&... partials) {
  static_assert(sizeof...(Terms) == sizeof...(Rules));
  if (is_recorded(partials.input...)) record_rules(name, output, TangentRule::of(terms), partials...);
}

// The two rules that need nothing.
inline Tensor pass_through(const Tensor& gradient) { return gradient; }
inline Tensor zero_gradient(const Tensor& gradient) { return zeros_like(gradient); }

/// What the rule of an operation with any number of inputs and outputs is given.
struct Backward {
  /// One for each output; zeros where none arrived.
  std::vector<Tensor> gradients;
  std::vector<Tensor> saved;
  std::span<const bool> wanted;
};

/// As `record`, with a rule that returns a gradient for each input.
void record_many(const char* name, std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                 std::span<const Tensor> saved, std::function<std::vector<Tensor>(Backward&)> rule,
                 const TangentRule& tangent = {});

/// Adds, in place, the gradient that `gradient` gives to some elements of `total`.
using AddRule = std::function<void(const Tensor& total, const Tensor& gradient, const std::vector<Tensor>& saved)>;

/// Records, if that is wanted, that `picked` is made of elements of `table`. However often a table is looked up, the
/// backward pass then keeps one gradient for it, and each lookup costs only what it picked.
void record_picked(const char* name, const Tensor& picked, const Tensor& table, std::span<const Tensor> saved,
                   AddRule add, const TangentRule& tangent = {});

}  // namespace plait::autograd
