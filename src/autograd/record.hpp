#pragma once

// How an operation gives its gradient, beside its value:
//
//   record("mul", y, wrt(a, [](T g, T b) { return g * b; }, b),
//                    wrt(b, [](T g, T a) { return g * a; }, a));
//
// Rules are written in public operations, so they fuse, run on every device and can be differentiated again. A rule may
// return a broadcast shape, another dtype or another device: the backward pass converts it.

#include <array>
#include <tuple>

#include <plait/autograd.hpp>

#include "autograd/tensor_impl.hpp"

namespace plait::autograd {

inline bool requires_grad(const Operand& x) {
  return x.tensor() != nullptr && x.tensor()->defined() && current(*x.tensor()).requires_grad;
}

/// Whether an operation on these is to be recorded.
template <class... Operands>
[[gnu::always_inline]] inline bool is_recorded(const Operands&... operands) {
  return (requires_grad(operands) || ...) && is_grad_enabled();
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

/// Makes the rules the history of the new tensor `output`, whether or not recording is on.
template <class... Rules, std::size_t... N>
void record_always(const char* name, const Tensor& output, Partial<Rules, N>&&... partials) {
  Ref<Node>::adopt(new RuleNode<BoundRule<Rules, N>...>(name, output, partials...))->set_outputs({&output, 1});
}

/// As `record_always`, if recording is on, an input requires a gradient and `output` is floating.
template <class... Rules, std::size_t... N>
[[gnu::always_inline]] inline void record(const char* name, const Tensor& output, Partial<Rules, N>&&... partials) {
  if (is_recorded(partials.input...) && is_floating_point(array_of(output).dtype()))
    record_always(name, output, std::move(partials)...);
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
                 std::span<const Tensor> saved, std::function<std::vector<Tensor>(Backward&)> rule);

}  // namespace plait::autograd
