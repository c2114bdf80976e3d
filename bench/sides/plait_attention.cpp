#include "plait_attention.hpp"

#include <cstdlib>

#include "attention.hpp"

using namespace plait;

std::function<Tensor()> bench::attention_step(const Row& row, Noise& noise) {
  const bool has_backward = row.work == "attention_backward";
  const auto draw = [&](const Sizes& shape, double scale) {
    Tensor x = tensor(noise.uniform(shape), shape) * scale;
    eval(x);
    x.requires_grad_(has_backward);
    return x;
  };
  const Sizes& in = row.shapes.at(1);
  const double scale = 1 / std::sqrt(static_cast<double>(in[0]));
  const Tensor x = draw(row.shapes[0], 1);
  const attention::Weights w{draw(in, scale), draw(in, scale), draw(in, scale), draw({in[1], in[2], in[0]}, scale)};

  std::function<Tensor()> forward = [x, w] { return attend(x, w); };
  if (std::getenv("BENCH_PLAIN_TENSORS") == nullptr)
    forward = [x = attention::Tokens(x), w = with_names(w)] { return attend(x, w).tensor(); };
  if (!has_backward) return forward;
  return [forward, x, w] {
    const std::vector<Tensor> gradients = autograd::grad({forward().sum()}, {w.query, w.key, w.value, w.output, x});
    eval(gradients);
    return gradients[0];
  };
}
