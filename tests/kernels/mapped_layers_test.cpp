// Under vmap, a layer runs each of its kernels once for all the examples.

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "autograd/batching.hpp"
#include "kernels/wrapped_backend.hpp"

namespace plait::test {
namespace {

/// The kernels that are granted for `layer(x, weight)` and its gradients. `weight` is shared, and the cotangent mapped.
std::vector<std::string> kernels_of(Tensor (*layer)(const Tensor&, const Tensor&), bool maps_input) {
  const Level level = new_level();
  const Tensor examples = autograd::hide(randn({3, 32, 32}), level);
  const Tensor x = maps_input ? examples.clone() : randn({32, 32}), weight = randn({32, 32});
  std::vector<std::string> names;
  const WrappedBackend backend(Device(), [&](const ir::Request& request, Backend& inner) {
    const ir::Kernel kernel = inner.kernel_for(request);
    if (kernel) names.emplace_back(request.name);
    return kernel;
  });
  static_cast<void>(
      autograd::grad({layer(x.requires_grad_(), weight.requires_grad_())}, {x, weight}, {.grad_outputs = {examples}}));
  return names;
}

TEST(MappedLayers, ReachTheirKernels) {
  using In = const Tensor&;
  namespace F = nn::functional;
  const std::pair<std::string, Tensor (*)(In, In)> layers[] = {
      {"softmax", [](In x, In weight) { return softmax(x * weight, -1); }},
      {"norm", [](In x, In weight) { return F::layer_norm(x, {32}, {.weight = weight[0], .bias = weight[1]}); }},
      {"norm", [](In x, In weight) { return F::layer_norm(weight, {32}, {.weight = x[0]}); }},
      {"norm", [](In x, In weight) { return F::group_norm(x, 2, {.weight = weight[0]}); }},
      {"attention", [](In x, In weight) { return F::scaled_dot_product_attention(x, weight, weight); }},
      {"attention", [](In x, In weight) { return F::scaled_dot_product_attention(weight, weight, x, {x > 0}); }},
  };
  for (const auto& [name, layer] : layers)
    for (const bool maps_input : {false, true})
      EXPECT_EQ(kernels_of(layer, maps_input), (std::vector{name, name + "_gradient"})) << maps_input;
}

}  // namespace
}  // namespace plait::test
