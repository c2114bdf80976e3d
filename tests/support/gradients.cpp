#include "support/gradients.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include <plait/autograd.hpp>

#include "support/expect.hpp"
#include "support/reference.hpp"

namespace plait::test {
namespace {

using Function = std::function<Tensors(const Tensors&)>;

// This step balances truncation against rounding, and leaves an error near its square. The step itself is then a safe
// tolerance, and far below what a wrong formula gives.
const Real kStep = std::cbrt(DBL_EPSILON);

Tensors leaves(const std::vector<Values>& inputs, Layout layout, DType differentiated = float64) {
  Tensors result;
  for (const Values& input : inputs)
    result.push_back(lay_out(input, layout).requires_grad_(input.dtype == differentiated));
  return result;
}

// The gradient of each input that takes one, with zeros where nothing depends on it.
Tensors pull_back(const Tensors& outputs, const Tensors& weights, const Tensors& inputs, bool create_graph) {
  Tensors recorded;
  autograd::GradOptions options{.create_graph = create_graph, .allow_unused = true};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].requires_grad()) continue;
    recorded.push_back(outputs[i]);
    options.grad_outputs.push_back(weights[i]);
  }
  Tensors sources;
  for (const Tensor& input : inputs)
    if (input.requires_grad()) sources.push_back(input);
  Tensors gradients = recorded.empty() ? Tensors(sources.size()) : autograd::grad(recorded, sources, options);
  for (std::size_t i = 0; i < sources.size(); ++i)
    if (!gradients[i].defined()) gradients[i] = zeros_like(sources[i]);
  return gradients;
}

// The derivative of the weighted sum of the outputs, for one element of one input.
Real central_difference(const Function& f, std::vector<Values> inputs, const std::vector<Values>& weights,
                        std::size_t input, std::size_t element) {
  Real& x = inputs[input].data[element];
  const Real low = held(float64, x - kStep);
  const Real high = held(float64, x + kStep);
  x = low;
  const Tensors below = f(leaves(inputs, Layout::dense));
  x = high;
  const Tensors above = f(leaves(inputs, Layout::dense));
  Real rise = 0;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    const Reals from = to_values(below[k]).data;
    const Reals to = to_values(above[k]).data;
    for (std::size_t i = 0; i < from.size(); ++i) rise += weights[k].data[i] * (to[i] - from[i]);
  }
  return rise / (high - low);
}

std::string compare(const Function& f, std::vector<Values> inputs, int order, Layout layout, Rng& rng) {
  const Tensors x = leaves(inputs, layout);
  const Tensors outputs = f(x);
  std::vector<Values> weights;
  Tensors weight_tensors;
  for (const Tensor& output : outputs) {
    weights.push_back(draw(rng, float64, output.shape(), {-1, 1}));
    weight_tensors.push_back(lay_out(weights.back(), layout));
  }
  const Tensors gradients = pull_back(outputs, weight_tensors, x, false);

  auto gradient = gradients.begin();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype != float64) continue;
    const Values got = to_values(*gradient++);
    const std::string subject = "the gradient of input " + std::to_string(i);
    if (got.dtype != float64 || got.shape != inputs[i].shape)
      return subject + " is " + to_string(got.dtype) + to_string(got.shape);
    // Each probe costs two calls, so a large input gets only a few.
    const std::size_t size = got.data.size();
    const std::size_t probes = size <= 64 ? size : 2;
    for (std::size_t probe = 0; probe < probes; ++probe) {
      const std::size_t element = probes == size ? probe : rng() % size;
      const Real want = central_difference(f, inputs, weights, i, element);
      if (std::fabs(got.data[element] - want) <= kStep * (1 + std::fabs(want))) continue;
      return subject + " has " + std::to_string(got.data[element]) + " as element " + std::to_string(element) +
             ", not " + std::to_string(want);
    }
  }
  if (order == 1) return {};

  // The backward pass is itself a function, of the inputs and of the weights.
  const std::size_t arity = inputs.size();
  inputs.insert(inputs.end(), weights.begin(), weights.end());
  const Function backward = [&](const Tensors& both) {
    const Tensors own(both.begin(), both.begin() + arity);
    return pull_back(f(own), Tensors(both.begin() + arity, both.end()), own, true);
  };
  const std::string fault = compare(backward, inputs, order - 1, layout, rng);
  return fault.empty() ? fault : "in the backward pass, " + fault;
}

}  // namespace

std::string gradient_difference(const Operation& f, const std::vector<Values>& inputs, int order, Layout layout) {
  Rng rng;
  return compare([&](const Tensors& x) { return Tensors{f(x)}; }, inputs, order, layout, rng);
}

std::string narrow_gradient_difference(const Operation& f, std::vector<Values> inputs, DType dtype) {
  std::vector<Values> narrow = inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype != float64) continue;
    narrow[i] = converted(inputs[i], dtype);
    inputs[i] = converted(narrow[i], float64);
  }
  const auto gradients = [&](const std::vector<Values>& values, DType precision) {
    const Tensors x = leaves(values, Layout::dense, precision);
    const Tensor output = f(x);
    Rng rng;
    return pull_back({output}, {to_tensor(draw(rng, precision, output.shape(), kTies))}, x, false);
  };
  const Tensors got = gradients(narrow, dtype);
  const Tensors exact = gradients(inputs, float64);
  for (std::size_t i = 0; i < got.size(); ++i) {
    // A formula may cancel, so only half the digits are asked for, relative to the largest element.
    Values want = to_values(exact[i]);
    Real scale = 1;
    for (const Real element : want.data) scale = std::max(scale, std::fabs(element));
    want.dtype = dtype;
    want.error.assign(want.data.size(), scale * std::sqrt(ulp(dtype, 1)) / FLT_EPSILON);
    if (const std::string fault = difference(got[i], want); !fault.empty())
      return "in gradient " + std::to_string(i) + ", " + fault;
  }
  return {};
}

}  // namespace plait::test
