#include "differentiation/jacobian.hpp"

#include <plait/autograd.hpp>
#include <plait/differentiation.hpp>

#include "core/fail.hpp"

namespace plait::autograd {
namespace {

using Blocks = std::vector<std::vector<Tensor>>;

Shape block_shape(const Tensor& output, const Tensor& input) {
  Shape shape = output.shape();
  for (const std::int64_t size : input.shape()) shape.push_back(size);
  return shape;
}

/// A tensor of its own for each input, so that one given twice counts as two.
std::vector<Tensor> variables(const char* operation, const std::vector<Tensor>& inputs, bool create_graph) {
  std::vector<Tensor> result;
  for (const Tensor& x : inputs) {
    if (!x.is_floating_point())
      fail<TypeError>("{}: input {} is {}, which has no derivative; convert with to(float32)", operation, result.size(),
                      x.dtype());
    result.push_back(create_graph && x.requires_grad() ? x.clone() : x.detach().requires_grad_());
  }
  return result;
}

/// `noun` is what an error calls an output.
Blocks blocks(const char* operation, const char* noun, const std::vector<Tensor>& outputs,
              const std::vector<Tensor>& inputs, const functional::JacobianOptions& options) {
  Blocks result;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::vector<Tensor>& row = result.emplace_back(derivatives(outputs[i], inputs, options.create_graph));
    for (std::size_t j = 0; j < inputs.size(); ++j) {
      if (options.strict && !row[j].defined())
        fail<AutogradError>("{}: {} {} does not depend on input {}; without strict, that gives zeros", operation, noun,
                            i, j);
      if (options.strict && options.create_graph && !row[j].requires_grad())
        fail<AutogradError>(
            "{}: the derivative of {} {} by input {} is constant, which strict refuses with create_graph", operation,
            noun, i, j);
      if (!row[j].defined()) row[j] = inputs[j].new_zeros(block_shape(outputs[i], inputs[j]));
    }
  }
  return result;
}

}  // namespace

std::vector<Tensor> derivatives(const Tensor& output, const std::vector<Tensor>& inputs, bool create_graph) {
  std::vector<Tensor> result(inputs.size());
  if (!output.requires_grad()) return result;
  const GradOptions options{.retain_graph = true, .create_graph = create_graph, .allow_unused = true};
  const Tensor elements = output.flatten();
  Blocks rows(inputs.size());
  for (std::int64_t k = 0; k < elements.numel(); ++k) {
    const std::vector<Tensor> gradients = grad({elements.select(0, k)}, inputs, options);
    for (std::size_t j = 0; j < inputs.size(); ++j) rows[j].push_back(gradients[j]);
  }
  for (std::size_t j = 0; j < inputs.size(); ++j) {
    // A Function's backward may give a gradient for some elements and none for others.
    bool is_used = rows[j].empty();
    for (Tensor& row : rows[j]) {
      is_used |= row.defined();
      if (!row.defined()) row = zeros_like(inputs[j]);
    }
    if (!is_used) continue;
    const Shape shape = block_shape(output, inputs[j]);
    result[j] = rows[j].empty() ? inputs[j].new_zeros(shape) : stack(rows[j]).view(shape);
  }
  return result;
}

Blocks functional::jacobian(const TensorFunction& f, const std::vector<Tensor>& inputs,
                            const JacobianOptions& options) {
  const EnableGrad recording;
  const std::vector<Tensor> x = variables("jacobian", inputs, options.create_graph);
  return blocks("jacobian", "output", f(x), x, options);
}

Blocks functional::hessian(const std::function<Tensor(const std::vector<Tensor>&)>& f,
                           const std::vector<Tensor>& inputs, const JacobianOptions& options) {
  const EnableGrad recording;
  const std::vector<Tensor> x = variables("hessian", inputs, options.create_graph);
  const Tensor y = f(x);
  if (y.numel() != 1) fail<ShapeError>("hessian: the function must return a single element, not shape {}", y.shape());
  const Blocks gradients = blocks("hessian", "output", {y.squeeze()}, x, {.create_graph = true});
  return blocks("hessian", "the gradient of input", gradients[0], x, options);
}

}  // namespace plait::autograd
