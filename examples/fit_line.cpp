// Fits a line to noisy points by gradient descent.

#include <cstdio>
#include <plait/plait.hpp>

using namespace plait;

int main() {
  manual_seed(0);
  const Tensor x = linspace(-1, 1, 1000);
  const Tensor y = 3 * x + 2 + 0.1 * randn_like(x);

  const Tensor slope = zeros({}, {.requires_grad = true});
  const Tensor intercept = zeros({}, {.requires_grad = true});
  for (int step = 0; step < 100; ++step) {
    (slope * x + intercept - y).square().mean().backward();
    const NoGrad guard;
    for (const Tensor& p : {slope, intercept}) {
      p -= 0.2 * p.grad();
      p.zero_grad();
    }
  }
  std::printf("y = %.1f x + %.1f\n", slope.item<double>(), intercept.item<double>());
}
