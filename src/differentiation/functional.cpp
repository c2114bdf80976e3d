#include "differentiation/functional.hpp"

#include <plait/autograd.hpp>
#include <plait/differentiation.hpp>

#include "autograd/stand_ins.hpp"
#include "core/fail.hpp"
#include "func/jacobian.hpp"

namespace plait::autograd {
namespace {

using functional::JacobianOptions;
using functional::ProductOptions;
using Blocks = func::JacobianBlocks;

/// A tensor of its own for each input, so that one given twice counts as two.
std::vector<Tensor> variables(const char* operation, const std::vector<Tensor>& inputs, bool create_graph) {
  std::vector<Tensor> result;
  for (const Tensor& x : inputs) {
    if (!x.is_floating_point())
      fail<TypeError>("{}: input {} is {}, which has no derivative; convert with to(float32)", operation, result.size(),
                      x.dtype());
    result.push_back(create_graph && x.requires_grad() ? x.clone() : leaf_like(x));
  }
  return result;
}

/// A gradient for each of `inputs`, or an undefined tensor. Either of an output and its start may be undefined.
std::vector<Tensor> pulled(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& starts, bool create_graph) {
  GradOptions options{.retain_graph = true, .create_graph = create_graph, .allow_unused = true};
  std::vector<Tensor> recorded;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined() || !outputs[i].requires_grad()) continue;
    recorded.push_back(outputs[i]);
    options.grad_outputs.push_back(starts[i]);
  }
  return grad(recorded, inputs, options);
}

/// Gives a missing `derivative` zeros. `describe` says what it is the derivative of, and by what.
template <class Describe>
void settle(const char* operation, Tensor& derivative, const Shape& shape, const Tensor& like, bool create_graph,
            bool strict, const Describe& describe) {
  if (strict && !derivative.defined())
    fail<AutogradError>("{}: {}; without strict, that gives zeros", operation, describe("does not depend on"));
  if (strict && create_graph && !derivative.requires_grad())
    fail<AutogradError>("{}: the derivative of {} is constant, which strict refuses with create_graph", operation,
                        describe("by"));
  if (!derivative.defined()) derivative = zeros(shape, {like.dtype(), like.device()});
  if (!create_graph && derivative.requires_grad()) derivative = without_history(derivative);
}

/// `noun` is what an error calls an output.
Blocks jacobian_of(const char* operation, const char* noun, const TensorFunction& f, const std::vector<Tensor>& inputs,
                   const JacobianOptions& options) {
  // One pass for all outputs cannot tell which of them depends on an input.
  if (options.strict && options.vectorize)
    fail<ValueError>("{}: strict and vectorize cannot be used together", operation);
  const bool is_forward = options.strategy == "forward-mode";
  if (!is_forward && options.strategy != "reverse-mode")
    fail<ValueError>(R"({}: the strategy must be "reverse-mode" or "forward-mode", not "{}")", operation,
                     options.strategy);
  const EnableGrad recording;
  const std::vector<Tensor> x = variables(operation, inputs, options.create_graph);
  func::ForwardBlocks found;
  if (is_forward) {
    found = func::forward_blocks(f, x, {.chunk_size = options.vectorize ? INT64_MAX : 1});
  } else {
    found.outputs = f(x);
    found.blocks = derivatives(found.outputs, x, options.create_graph, options.vectorize);
  }
  for (std::size_t i = 0; i < found.outputs.size(); ++i)
    for (std::size_t j = 0; j < x.size(); ++j)
      settle(operation, found.blocks[i][j], func::block_shape(found.outputs[i], x[j]),
             is_forward ? found.outputs[i] : x[j], options.create_graph, options.strict,
             [&](const char* verb) { return fmt::format("{} {} {} input {}", noun, i, verb, j); });
  return std::move(found.blocks);
}

/// The gradients of `f`, as a function. It leaves what `f` returned in `value`.
TensorFunction gradient_of(const char* operation, const ScalarFunction& f, Tensor& value) {
  return [operation, &f, &value](const std::vector<Tensor>& x) {
    value = f(x);
    if (value.numel() != 1)
      fail<ShapeError>("{}: the function must return a single element, not shape {}", operation, value.shape());
    std::vector<Tensor> gradients = pulled({value}, x, {Tensor()}, true);
    for (std::size_t j = 0; j < x.size(); ++j)
      if (!gradients[j].defined()) gradients[j] = zeros_like(x[j]);
    return gradients;
  };
}

/// `v`, which has the shapes of `tensors`, or if there is none a 1.
std::vector<Tensor> vector_for(const char* operation, const std::vector<Tensor>& v,
                               const std::vector<Tensor>& tensors) {
  if (v.empty() && tensors.size() == 1 && tensors[0].numel() == 1) return {ones_like(tensors[0])};
  if (v.size() != tensors.size())
    fail<ValueError>("{}: v has {} tensors and needs {}; it can be left out only for a single element", operation,
                     v.size(), tensors.size());
  for (std::size_t i = 0; i < v.size(); ++i)
    if (v[i].shape() != tensors[i].shape())
      fail<ShapeError>("{}: tensor {} of v has shape {} and needs {}", operation, i, v[i].shape(), tensors[i].shape());
  return v;
}

/// The product of the Jacobian and `v`. That is the gradient by `u` of the product of `u` and the Jacobian, which
/// unlike forward mode needs no `jvp` from a Function.
std::vector<Tensor> pushed(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& v, bool create_graph) {
  std::vector<Tensor> u;
  u.reserve(outputs.size());
  for (const Tensor& y : outputs) u.push_back(y.new_zeros(y.shape(), {y.is_floating_point() ? y.dtype() : float32}));
  for (const Tensor& each : u) each.requires_grad_();
  return pulled(pulled(outputs, inputs, u, true), u, v, create_graph);
}

enum class Side : std::uint8_t { left, right };

/// Of the Jacobian of `f` and `v`, which stands on that `side`.
functional::Product product_of(const char* operation, Side side, const TensorFunction& f,
                               const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
                               const ProductOptions& options) {
  const EnableGrad recording;
  const bool is_left = side == Side::left;
  const std::vector<Tensor> x = variables(operation, inputs, options.create_graph);
  std::vector<Tensor> y = f(x);
  for (std::size_t i = 0; i < y.size(); ++i)
    if (options.strict && !y[i].requires_grad())
      fail<AutogradError>("{}: output {} does not depend on any input; without strict, that gives zeros", operation, i);
  std::vector<Tensor> products =
      (is_left ? pulled : pushed)(y, x, vector_for(operation, v, is_left ? y : x), options.create_graph);
  for (std::size_t k = 0; k < products.size(); ++k) {
    const Tensor& like = is_left ? x[k] : y[k];
    settle(operation, products[k], like.shape(), like, options.create_graph, options.strict, [&](const char* verb) {
      return is_left ? fmt::format("the function {} input {}", verb, k)
                     : fmt::format("output {} {} the inputs", k, verb);
    });
  }
  if (!options.create_graph)
    for (Tensor& output : y) output = without_history(output);
  return {std::move(y), std::move(products)};
}

functional::Product hessian_product(const char* operation, Side side, const ScalarFunction& f,
                                    const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
                                    const ProductOptions& options) {
  Tensor value;
  functional::Product found = product_of(operation, side, gradient_of(operation, f, value), inputs, v, options);
  return {{options.create_graph ? value : without_history(value)}, std::move(found.products)};
}

}  // namespace

Blocks derivatives(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs, bool create_graph,
                   bool vectorize) {
  const auto rows_of = [&](const std::vector<Tensor>& some) {
    const auto pull = [&](const std::vector<Tensor>& starts) { return pulled(some, inputs, starts, create_graph); };
    return func::reverse_blocks(pull, some, vectorize ? INT64_MAX : 1);
  };
  if (vectorize && !outputs.empty()) return rows_of(outputs);
  Blocks blocks;
  for (const Tensor& y : outputs)
    blocks.push_back(y.requires_grad() ? rows_of({y})[0] : std::vector<Tensor>(inputs.size()));
  return blocks;
}

namespace functional {

Blocks jacobian(const TensorFunction& f, const std::vector<Tensor>& inputs, const JacobianOptions& options) {
  return jacobian_of("jacobian", "output", f, inputs, options);
}

Blocks hessian(const ScalarFunction& f, const std::vector<Tensor>& inputs, const JacobianOptions& options) {
  Tensor value;
  return jacobian_of("hessian", "the gradient of input", gradient_of("hessian", f, value), inputs, options);
}

Product vjp(const TensorFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
            const ProductOptions& options) {
  return product_of("vjp", Side::left, f, inputs, v, options);
}

Product jvp(const TensorFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
            const ProductOptions& options) {
  return product_of("jvp", Side::right, f, inputs, v, options);
}

Product vhp(const ScalarFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
            const ProductOptions& options) {
  return hessian_product("vhp", Side::left, f, inputs, v, options);
}

Product hvp(const ScalarFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& v,
            const ProductOptions& options) {
  return hessian_product("hvp", Side::right, f, inputs, v, options);
}

}  // namespace functional
}  // namespace plait::autograd
