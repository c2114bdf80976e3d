// Runs attention with named axes and on plain tensors, and checks that the values and the gradients are the same.

#include "attention.hpp"

#include <cstdio>

using namespace plait;
using namespace attention;

int main() {
  manual_seed(0);
  const auto parameter = [](const Shape& shape) -> Tensor { return (randn(shape) / 8).requires_grad_(); };
  const Tensor x = randn({2, 10, 64}, {.requires_grad = true});
  const Weights w{parameter({64, 4, 16}), parameter({64, 4, 16}), parameter({64, 4, 16}), parameter({4, 16, 64})};

  const auto with_gradients = [&](const Tensor& y) {
    std::vector<Tensor> results = autograd::grad({y.square().sum()}, {x, w.query, w.key, w.value, w.output});
    results.push_back(y);
    return results;
  };
  const std::vector<Tensor> named = with_gradients(attend(Tokens(x), with_names(w)).tensor());
  const std::vector<Tensor> plain = with_gradients(attend(x, w));

  bool same = true;
  for (std::size_t i = 0; i < named.size(); ++i) same &= equal(named[i], plain[i]);
  std::puts(same ? "The values and gradients are the same." : "The results differ.");
  return same ? 0 : 1;
}
