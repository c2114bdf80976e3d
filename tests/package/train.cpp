// A new user's first program. Given a device, it also makes that device's plugin throw.

#include <cstdio>
#include <plait/plait.hpp>

using namespace plait;

namespace {

// Computed before main, and large enough for fusion and the threads.
const Tensor kInputs = linspace(-1, 1, 1 << 16).reshape({-1, 1});
const Tensor kTargets = kInputs * kInputs - sin(kInputs);

nn::Sequential make_model() { return nn::Sequential(nn::Linear(1, 16), nn::Tanh(), nn::Linear(16, 1)); }

}  // namespace

int main(int argc, char** argv) {
  manual_seed(0);
  const nn::Sequential model = make_model();
  optim::Adam optimizer(model.parameters(), {.lr = 0.05});
  for (int step = 0; step < 200; ++step) {
    const Tensor batch = randint(kInputs.size(0), {64});
    optimizer.zero_grad();
    nn::functional::mse_loss(model(kInputs[batch]), kTargets[batch]).backward();
    optimizer.step();
  }
  save(model.state_dict(), "model.npz");
  const nn::Sequential loaded = make_model();
  loaded.load_state_dict(load_dict("model.npz"));
  std::printf("loss %f\n", nn::functional::mse_loss(loaded(kInputs), kTargets).item<double>());

  try {
    (void)(kInputs + ones({3, 1}));
  } catch (const ShapeError&) {
    std::puts("caught ShapeError");
  }
  try {
    if (argc > 1) eval(empty({std::int64_t{1} << 42}, {.device = Device(argv[1])}));
  } catch (const StorageError& error) {
    std::printf("caught StorageError: %s\n", error.what());
  } catch (const Error& error) {
    std::printf("caught Error: %s\n", error.what());
  }
}
