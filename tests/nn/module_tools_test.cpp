// Backward hooks, parametrisations, checkpoints and the meta device, as C++ has them.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {
namespace {

namespace utils = nn::utils;
using Names = std::vector<std::string>;

Names state_names(const nn::Module& module) {
  Names names;
  for (const auto& [name, tensor] : module.state_dict()) names.push_back(name);
  return names;
}

struct Gain : nn::Layer {
  Tensor& gain = register_parameter("gain", full({1}, 2.0));
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return x * gain; }
};

TEST(BackwardHooks, SeeAndReplaceGradientsAlsoInAClone) {
  const Gain layer;
  layer.register_full_backward_pre_hook([](const Tensor& output) { return output * 10; });
  const auto handle = layer.register_full_backward_hook(
      [](const Tensor& input, const Tensor& output) { return input.defined() ? input + output : Tensor(); });
  const Gain twin = layer.clone();
  handle.remove();
  for (const auto& [each, expected] : {std::pair{&layer, 20}, {&twin, 30}}) {
    const Tensor x = ones({1}).requires_grad_();
    (*each)(x).backward();
    (*each)(ones({1})).backward();
    EXPECT_EQ(x.grad().item<int>(), expected);
    EXPECT_EQ(each->gain.grad().item<int>(), 20);
  }
}

TEST(Parametrize, ComputesAtEachCallAndCanBeRemoved) {
  const Gain layer;
  const Tensor original = layer.gain;
  utils::register_parametrization(layer, "gain", nn::Lambda([](const Tensor& x) { return x * x; }));
  utils::register_parametrization(layer, "gain", Gain());
  EXPECT_THROW(utils::register_parametrization(layer, "gain", nn::Unflatten(0, {1, 1})), ValueError);
  EXPECT_THROW(utils::register_parametrization(layer, "other", nn::Tanh()), ValueError);
  EXPECT_EQ(state_names(layer), (Names{"parametrizations.gain.original", "parametrizations.gain.1.gain"}));
  const Gain twin = layer.clone();
  nn::init::constant_(original, 3);
  layer(ones({1})).backward();
  EXPECT_EQ(original.grad().item<int>(), 12);
  EXPECT_EQ(twin(ones({1})).item<int>(), 8);
  EXPECT_EQ(func::functional_call(layer, {{"parametrizations.gain.original", ones({1})}}, ones({1})).item<int>(), 2);

  utils::remove_parametrizations(layer, "gain");
  utils::remove_parametrizations(twin, "gain", {.leave_parametrized = false});
  EXPECT_FALSE(utils::is_parametrized(layer, "gain"));
  EXPECT_TRUE(layer.gain.is_same(original));
  EXPECT_EQ(state_names(layer), Names{"gain"});
  EXPECT_EQ(layer(ones({1})).item<int>(), 18);
  EXPECT_EQ(twin(ones({1})).item<int>(), 2);
  EXPECT_THROW(utils::remove_parametrizations(layer, "gain"), ValueError);
}

TEST(Parametrize, WeightNormIsFreshWithoutTheHooksAndInOtherModules) {
  const nn::Linear layer(2, 1, {.bias = false});
  utils::weight_norm(layer);
  layer.load_state_dict({{"parametrizations.weight.original0", full({1, 1}, 10.0)},
                         {"parametrizations.weight.original1", tensor({3.f, 4.f}).view({1, 2})}});
  EXPECT_FLOAT_EQ(layer.forward(ones({2})).item<float>(), 14);
  layer.to(float64);
  EXPECT_DOUBLE_EQ(layer(ones({2}, {float64})).item<double>(), 14);

  const nn::GRU recurrent(2, 3);
  utils::weight_norm(recurrent, {.name = "weight_hh_l0"});
  const auto [output, last] = recurrent(ones({4, 2}));
  output.sum().backward();
  for (const Tensor& parameter : recurrent.parameters()) EXPECT_TRUE(parameter.grad().defined());
}

TEST(Parametrize, SpectralNormTakesOneStepForEachCallInTraining) {
  manual_seed(0);
  const nn::Linear layer(2, 2, {.bias = false});
  utils::spectral_norm(layer);
  const std::string vector = "parametrizations.weight.0._v";
  layer.load_state_dict({{"parametrizations.weight.original", tensor({2.f, 1.f}).diag()},
                         {"parametrizations.weight.0._u", ones({2})},
                         {vector, ones({2})}});
  const auto slant = [&] { return (layer.state_dict()[vector][0] / layer.state_dict()[vector][1]).item<float>(); };
  (layer(ones({2})) + layer(ones({2}))).sum().backward();
  EXPECT_FLOAT_EQ(slant(), 16);
  layer.eval();
  EXPECT_NEAR(layer(ones({2}))[0].item<float>(), 1, 0.01);
  EXPECT_FLOAT_EQ(slant(), 16);
}

TEST(Recompute, GivesTheGradientsOfAPlainCall) {
  const auto gradient = [](const auto& call) {
    manual_seed(0);
    const nn::Sequential model{nn::Linear(8, 8), nn::Dropout(0.5), nn::Tanh(), nn::Linear(8, 8), nn::Dropout(0.5)};
    const Tensor y = [&] {
      const Autocast mixed("cpu");
      return call(model, randn({4, 8}));
    }();
    y.square().sum().backward();
    return model.parameters()[0].grad() + rand({});
  };
  const Tensor expected = gradient([](const nn::Sequential& model, const Tensor& x) { return model(x); });
  EXPECT_TRUE(
      equal(expected, gradient([](const auto& model, const Tensor& x) { return autograd::checkpoint(model, x); })));
  EXPECT_TRUE(equal(expected, gradient([](const auto& model, const Tensor& x) {
                      return utils::checkpoint_sequential(model, 2, x);
                    })));
  EXPECT_TRUE(equal(expected, gradient([](const auto& model, const Tensor& x) {
                      const autograd::SaveOnCpu offload;
                      return model(x);
                    })));
}

TEST(Recompute, TakesSeveralTensorsAndAnyResult) {
  int calls = 0;
  const auto f = [&](const Tensor& a, const Tensor& b) { return std::pair(a * b, ++calls); };
  const Tensor x = full({}, 3.0).requires_grad_();
  const auto [y, count] = autograd::checkpoint({.preserve_rng_state = false}, f, x, x + 1);
  y.backward();
  EXPECT_EQ(std::tuple(count, calls, x.grad().item<int>()), std::tuple(1, 2, 7));
}

TEST(SavedTensorsHooks, KeepAnyObject) {
  const Tensor x = full({}, 3.0).requires_grad_();
  const autograd::SavedTensorsHooks hooks(
      [](const Tensor& value) { return value.item<double>(); },
      [](const std::any& kept) { return full({}, std::any_cast<double>(kept) + 1); });
  (x * x).backward();
  EXPECT_EQ(x.grad().item<int>(), 8);
  EXPECT_THROW(static_cast<void>(autograd::SavedTensorsHooks({}, {})), ValueError);
}

TEST(Meta, AModelTakesAStateOrMemory) {
  const auto make = [](Device device) {
    const DefaultDevice place(device);
    return nn::Sequential{nn::Linear(2, 3), nn::BatchNorm1d(3)};
  };
  const nn::Sequential source = make("cpu"), assigned = make("meta"), emptied = make("meta");
  EXPECT_EQ(assigned(ones({4, 2}, {.device = "meta"})).shape(), (Shape{4, 3}));
  EXPECT_THROW(assigned.load_state_dict(source.state_dict()), ValueError);
  assigned.load_state_dict(source.state_dict(), {.assign = true});
  EXPECT_EQ(assigned.parameters()[0].data_ptr(), source.parameters()[0].data_ptr());
  emptied.to_empty("cpu");
  emptied.load_state_dict(source.state_dict());
  const Tensor x = arange(8).view({4, 2}).to(float32);
  EXPECT_TRUE(equal(assigned(x), source(x)) && equal(emptied(x), source(x)) && assigned(x).requires_grad());
}

}  // namespace
}  // namespace plait::test
