#include <algorithm>
#include <cmath>
#include <optional>

#include <plait/autograd.hpp>
#include <plait/differentiation.hpp>

#include "core/fail.hpp"
#include "differentiation/functional.hpp"
#include "func/jacobian.hpp"

namespace plait::autograd {
namespace {

using std::int64_t;
using Numbers = std::vector<double>;
/// What is wrong, if anything.
using Fault = std::optional<std::string>;

bool takes_gradient(const Tensor& x) { return x.defined() && x.requires_grad(); }

std::vector<Tensor> taking_gradients(std::vector<Tensor> tensors) {
  std::erase_if(tensors, [](const Tensor& x) { return !takes_gradient(x); });
  return tensors;
}

/// The index of element number `element` in row-major order.
Shape index_of(int64_t element, const Shape& shape) {
  Shape index = shape;
  for (std::size_t d = shape.size(); d-- > 0; element /= shape[d]) index[d] = element % shape[d];
  return index;
}

/// Changes one element of a tensor, and puts it back when it goes.
class Nudge {
 public:
  Nudge(const Tensor& x, const Shape& index) : element_(x.detach()) {
    for (const int64_t place : index) element_ = element_.select(0, place);
    original_ = element_.item<double>();
  }
  Nudge(const Nudge&) = delete;
  Nudge& operator=(const Nudge&) = delete;
  ~Nudge() noexcept(false) { element_.fill_(original_); }

  /// Returns the value that the dtype could hold.
  double by(double step) const { return element_.fill_(original_ + step).item<double>(); }

 private:
  Tensor element_;
  double original_;
};

/// A tensor that is checked, and what a message calls it.
struct Subject {
  Tensor tensor;
  std::string label;
  std::size_t place;
};

/// The derivatives by one method: for each output and input, a row for each element of the output.
struct Claim {
  const char* method;
  std::vector<std::vector<Numbers>> slopes;
};

class Comparison {
 public:
  Comparison(const char* operation, const TensorFunction& f, const std::vector<Tensor>& arguments,
             const GradcheckOptions& options)
      : operation_(operation), f_(f), arguments_(arguments), options_(options) {
    if (!(options.eps > 0 && options.atol >= 0 && options.rtol >= 0))
      fail<ValueError>("{}: eps must be positive and the tolerances not negative, but eps is {}, atol {} and rtol {}",
                       operation, options.eps, options.atol, options.rtol);
    if (!options.check_backward_ad && !options.check_forward_ad)
      fail<ValueError>("{}: at least one of reverse mode and forward mode must be checked", operation);
    if ((options.check_batched_grad && !options.check_backward_ad) ||
        (options.check_batched_forward_grad && !options.check_forward_ad))
      fail<ValueError>("{}: a mode can be checked under vmap only if it is checked without too", operation);
  }

  /// Checks argument number `place`, if it requires a gradient.
  void add_input(std::size_t place, std::string label) {
    const Tensor& x = arguments_[place];
    if (!takes_gradient(x)) return;
    for (int64_t d = 0; d < x.ndim(); ++d)
      if (x.size(d) > 1 && x.stride(d) == 0)
        fail<ValueError>("{}: the elements of {} share memory, so one cannot be changed alone; clone() it", operation_,
                         label);
    inputs_.push_back({x, std::move(label), place});
  }
  void add_output(Subject output) { outputs_.push_back(std::move(output)); }

  bool run() const {
    std::vector<Claim> claims;
    Fault fault, unscaled;
    // These come first, because changing an input spoils the graph that saved it.
    if (options_.check_backward_ad) {
      claims.push_back({"the backward pass", backward_slopes(false)});
      fault = check_repeatable(claims[0].slopes);
      for (const Subject& output : outputs_)
        if (!unscaled) unscaled = check_scaled(output);
    }
    if (options_.check_batched_grad) claims.push_back({"the backward pass under vmap", backward_slopes(true)});
    if (options_.check_forward_ad) claims.push_back({"forward mode", forward_slopes(false)});
    if (options_.check_batched_forward_grad) claims.push_back({"forward mode under vmap", forward_slopes(true)});
    for (std::size_t j = 0; j < inputs_.size(); ++j)
      for (int64_t element = 0; element < inputs_[j].tensor.numel() && !fault; ++element)
        fault = check_element(j, element, claims);
    if (!fault) fault = unscaled;
    if (fault && options_.raise_exception) fail<AutogradError>("{}: {}", operation_, *fault);
    return !fault;
  }

 private:
  std::vector<Tensor> input_tensors() const {
    std::vector<Tensor> tensors;
    for (const Subject& input : inputs_) tensors.push_back(input.tensor);
    return tensors;
  }

  static Numbers numbers_in(const Tensor& block, const Subject& output, const Subject& input) {
    return block.defined() ? block.to_vector<double>() : Numbers(output.tensor.numel() * input.tensor.numel());
  }

  std::vector<std::vector<Numbers>> backward_slopes(bool vectorize) const {
    std::vector<std::vector<Numbers>> slopes;
    for (const Subject& output : outputs_) {
      const std::vector<Tensor> blocks = derivatives({output.tensor}, input_tensors(), false, vectorize)[0];
      slopes.emplace_back();
      for (std::size_t j = 0; j < inputs_.size(); ++j)
        slopes.back().push_back(numbers_in(blocks[j], output, inputs_[j]));
    }
    return slopes;
  }

  /// One input at a time has a tangent, so that a rule is also tried without the others.
  std::vector<std::vector<Numbers>> forward_slopes(bool vectorize) const {
    std::vector<std::vector<Numbers>> slopes(outputs_.size());
    for (const Subject& input : inputs_) {
      const auto of_input = [&](const std::vector<Tensor>& dual) {
        std::vector<Tensor> arguments = arguments_;
        std::ranges::replace_if(
            arguments, [&](const Tensor& x) { return x.is_same(input.tensor); }, dual[0]);
        return f_(arguments);
      };
      const func::JacobianBlocks blocks =
          func::forward_blocks(of_input, {input.tensor},
                               {.randomness = "same", .chunk_size = vectorize ? INT64_MAX : 1})
              .blocks;
      for (std::size_t i = 0; i < outputs_.size(); ++i)
        slopes[i].push_back(numbers_in(blocks.at(outputs_[i].place)[0], outputs_[i], input));
    }
    return slopes;
  }

  Fault check_repeatable(const std::vector<std::vector<Numbers>>& first) const {
    const std::vector<std::vector<Numbers>> second = backward_slopes(false);
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      for (std::size_t j = 0; j < inputs_.size(); ++j)
        for (std::size_t k = 0; k < first[i][j].size(); ++k)
          if (std::abs(first[i][j][k] - second[i][j][k]) > options_.nondet_tol)
            return fmt::format("two backward passes from {} to {} gave {} and {}; nondet_tol can allow for that",
                               outputs_[i].label, inputs_[j].label, first[i][j][k], second[i][j][k]);
    return {};
  }

  /// A backward pass that ignores its gradient is right for a single output element, from which it starts with 1.
  Fault check_scaled(const Subject& output) const {
    if (!output.tensor.requires_grad()) return {};
    const std::vector<Tensor> gradients =
        grad({output.tensor}, input_tensors(),
             {.grad_outputs = {zeros_like(output.tensor)}, .retain_graph = true, .allow_unused = true});
    for (std::size_t j = 0; j < inputs_.size(); ++j)
      if (gradients[j].defined() && gradients[j].any())
        return fmt::format("the backward pass from {} to {} does not multiply by the gradient that it is given",
                           output.label, inputs_[j].label);
    return {};
  }

  std::vector<Numbers> evaluate() const {
    const std::vector<Tensor> results = f_(arguments_);
    std::vector<Numbers> values;
    for (const Subject& output : outputs_) {
      if (output.place >= results.size() || results[output.place].shape() != output.tensor.shape())
        fail<ShapeError>("{}: {} does not keep its shape {} when an input changes by eps", operation_, output.label,
                         output.tensor.shape());
      values.push_back(results[output.place].to_vector<double>());
    }
    return values;
  }

  Fault check_element(std::size_t j, int64_t element, const std::vector<Claim>& claims) const {
    const Subject& input = inputs_[j];
    const Shape index = index_of(element, input.tensor.shape());
    const Nudge nudge(input.tensor, index);
    const double low = nudge.by(-options_.eps);
    const std::vector<Numbers> below = evaluate();
    const double high = nudge.by(options_.eps);
    const std::vector<Numbers> above = evaluate();
    // An infinite or huge element does not move, and an output that then stays the same has a slope of zero.
    const double run = high > low ? high - low : 2 * options_.eps;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Subject& output = outputs_[i];
      for (int64_t k = 0; k < output.tensor.numel(); ++k) {
        const double measured = (above[i][k] - below[i][k]) / run;
        const double allowed = std::isfinite(measured) ? options_.atol + options_.rtol * std::abs(measured) : 0;
        for (const Claim& claim : claims) {
          const double claimed = claim.slopes[i][j][k * input.tensor.numel() + element];
          if (claimed == measured || std::abs(claimed - measured) <= allowed) continue;
          const bool is_precise = input.tensor.dtype() == float64 && output.tensor.dtype() == float64;
          return fmt::format(
              "the derivative of {} at {} by {} at {} is {:.9g} by {}, but {:.9g} by finite differences{}",
              output.label, to_string(index_of(k, output.tensor.shape())), input.label, to_string(index), claimed,
              claim.method, measured, is_precise ? "" : "; those are reliable only in float64");
        }
      }
    }
    return {};
  }

  const char* operation_;
  const TensorFunction& f_;
  const std::vector<Tensor>& arguments_;
  GradcheckOptions options_;
  std::vector<Subject> inputs_;
  std::vector<Subject> outputs_;
};

void check_some_input(const char* operation, const std::vector<Tensor>& inputs) {
  if (std::none_of(inputs.begin(), inputs.end(), takes_gradient))
    fail<ValueError>("{}: no input requires a gradient; call requires_grad_() on those to check", operation);
}

/// From a generator of their own, so that a check neither depends on the default stream nor moves it.
std::vector<Tensor> random_gradients(const std::vector<Tensor>& outputs) {
  const Generator generator;
  std::vector<Tensor> gradients;
  gradients.reserve(outputs.size());
  for (const Tensor& y : outputs) gradients.push_back(empty_like(y).uniform_(-1, 1, {generator}).requires_grad_());
  return gradients;
}

}  // namespace

bool gradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  check_some_input("gradcheck", inputs);
  const EnableGrad recording;
  Comparison comparison("gradcheck", f, inputs, options);
  for (std::size_t j = 0; j < inputs.size(); ++j) comparison.add_input(j, fmt::format("input {}", j));
  const std::vector<Tensor> outputs = f(inputs);
  // As in PyTorch, an output without a gradient is taken to be meant so, unless none has one.
  const bool any_recorded = std::any_of(outputs.begin(), outputs.end(), takes_gradient);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (any_recorded ? takes_gradient(outputs[i]) : outputs[i].defined() && outputs[i].is_floating_point())
      comparison.add_output({outputs[i], fmt::format("output {}", i), i});
  return comparison.run();
}

bool gradgradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& grad_outputs,
                   const GradcheckOptions& options) {
  check_some_input("gradgradcheck", inputs);
  const EnableGrad recording;
  const std::vector<Tensor> starts =
      grad_outputs.empty() ? random_gradients(taking_gradients(f(inputs))) : grad_outputs;
  const TensorFunction backward = [&](const std::vector<Tensor>& all) {
    const auto first_start = all.begin() + std::ssize(inputs);
    const std::vector<Tensor> x(all.begin(), first_start), outputs = taking_gradients(f(x));
    if (outputs.size() != starts.size())
      fail<ValueError>("gradgradcheck: {} outputs require a gradient, but there are {} grad_outputs", outputs.size(),
                       starts.size());
    return grad(outputs, taking_gradients(x),
                {.grad_outputs = {first_start, all.end()}, .create_graph = true, .allow_unused = true});
  };

  std::vector<Tensor> arguments = inputs;
  arguments.insert(arguments.end(), starts.begin(), starts.end());
  Comparison comparison("gradgradcheck", backward, arguments, options);
  const std::vector<Tensor> gradients = backward(arguments);
  for (std::size_t j = 0, place = 0; j < inputs.size(); ++j) {
    if (!takes_gradient(inputs[j])) continue;
    comparison.add_input(j, fmt::format("input {}", j));
    if (gradients[place].defined())
      comparison.add_output({gradients[place], fmt::format("the gradient of input {}", j), place});
    ++place;
  }
  for (std::size_t i = 0; i < starts.size(); ++i)
    comparison.add_input(inputs.size() + i, fmt::format("grad_output {}", i));
  return comparison.run();
}

}  // namespace plait::autograd
