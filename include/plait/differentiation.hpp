#pragma once

// Whole derivatives of a function, and checks of them against finite differences. Each records the function's
// operations even under NoGrad, and changes no `grad()`.

#include <functional>
#include <string_view>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::autograd {

/// A function from its inputs to its outputs.
using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// A function from its inputs to a single element.
using ScalarFunction = std::function<Tensor(const std::vector<Tensor>&)>;

struct GradcheckOptions {
  /// The step to either side. The defaults suit float64.
  double eps = 1e-6;
  /// A derivative may be off by `atol + rtol * abs(finite difference)`.
  double atol = 1e-5;
  double rtol = 1e-3;
  /// Whether a failed check throws an AutogradError, which names the output, the input and the element of each.
  bool raise_exception = true;
  /// How far two backward passes may differ from each other.
  double nondet_tol = 0;
  /// Checks the backward pass under `vmap` too.
  bool check_batched_grad = false;
  /// Checks forward mode under `vmap` too.
  bool check_batched_forward_grad = false;
  /// Checks forward mode, for which the function must use the tensors that it is given.
  bool check_forward_ad = false;
  /// Checks the backward pass.
  bool check_backward_ad = true;
};

/// Whether the backward pass of `f` agrees with central differences, for every element of each input that requires a
/// gradient. The other inputs, which may be undefined, are passed on as they are. Each element is changed in place and
/// then restored, so `f` may also reach an input by other means, as a model does its parameters.
PLAIT_API bool gradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs,
                         const GradcheckOptions& options = {});

/// `gradcheck` of the backward pass, as a function of `inputs` and of `grad_outputs`. There is one of those for each
/// output that requires a gradient; they are random unless given.
PLAIT_API bool gradgradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs,
                             const std::vector<Tensor>& grad_outputs = {}, const GradcheckOptions& options = {});

namespace functional {

struct JacobianOptions {
  /// Makes the result differentiable, for the inputs that require a gradient.
  bool create_graph = false;
  /// Throws AutogradError, instead of giving zeros, where an output does not depend on an input.
  bool strict = false;
  /// Computes all rows, or all columns, at once with `vmap`.
  bool vectorize = false;
  /// `"reverse-mode"` takes a backward pass for each row, and `"forward-mode"` a call for each column.
  std::string_view strategy = "reverse-mode";
};

/// Block `[i][j]` is the derivative of output `i` by input `j`, and has the output's dimensions and then the input's.
[[nodiscard]] PLAIT_API std::vector<std::vector<Tensor>> jacobian(const TensorFunction& f,
                                                                  const std::vector<Tensor>& inputs,
                                                                  const JacobianOptions& options = {});

/// Block `[i][j]` is the second derivative by inputs `i` and `j` of `f`, which returns a single element.
[[nodiscard]] PLAIT_API std::vector<std::vector<Tensor>> hessian(const ScalarFunction& f,
                                                                 const std::vector<Tensor>& inputs,
                                                                 const JacobianOptions& options = {});

struct ProductOptions {
  /// As for `jacobian`.
  bool create_graph = false;
  bool strict = false;
};

/// What a function returned, and the product of its derivative and a vector.
struct Product {
  std::vector<Tensor> outputs;
  std::vector<Tensor> products;
};

/// `v` times the Jacobian of `f`. It has the shapes of the outputs, and may be left out for a single element.
[[nodiscard]] PLAIT_API Product vjp(const TensorFunction& f, const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& v = {}, const ProductOptions& options = {});
/// The Jacobian of `f` times `v`, which has the shapes of the inputs, by two backward passes. `func::jvp` is quicker.
[[nodiscard]] PLAIT_API Product jvp(const TensorFunction& f, const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& v = {}, const ProductOptions& options = {});
/// `v` times the Hessian of `f`.
[[nodiscard]] PLAIT_API Product vhp(const ScalarFunction& f, const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& v = {}, const ProductOptions& options = {});
/// The Hessian of `f` times `v`. Where that is symmetric, `vhp` gives the same with a pass less.
[[nodiscard]] PLAIT_API Product hvp(const ScalarFunction& f, const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& v = {}, const ProductOptions& options = {});

}  // namespace functional
}  // namespace plait::autograd
