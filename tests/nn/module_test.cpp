#include <cmath>
#include <sstream>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using Names = std::vector<std::string>;

template <class Pairs>
Names names_of(const Pairs& pairs) {
  Names names;
  for (const auto& [name, value] : pairs) names.push_back(name);
  return names;
}

struct Block : nn::Layer {
  nn::BatchNorm1d norm = register_module("norm", nn::BatchNorm1d(4));
  nn::Dropout dropout = register_module("dropout", nn::Dropout(0.5));
  Tensor forward(const Tensor& x) const override { return x + dropout(norm(x)); }
};

struct Model : nn::Layer {
  nn::Embedding embedding = register_module("embedding", nn::Embedding(5, 4));
  nn::ModuleList<Block> blocks = register_module("blocks", nn::ModuleList<Block>());
  nn::Linear head = register_module("head", nn::Linear(4, 5, {.bias = false}));
  Tensor& steps = register_buffer("steps", arange(3), {.persistent = false});
  Tensor& gain = register_parameter("gain", ones({}));

  Model() {
    blocks.append(Block());
    head.weight = embedding.weight;
  }
  Tensor forward(const Tensor& tokens) const override {
    Tensor x = embedding(tokens);
    for (const Block& block : blocks) x = block(x);
    return head(x) * gain;
  }
};

template <class M, class... Arguments>
constexpr bool kTakesBareNumbers = requires(Arguments... arguments) {
  M(arguments..., {2, 2});
};
static_assert(kTakesBareNumbers<nn::ZeroPad1d> && !kTakesBareNumbers<nn::Conv2d, int, int, int> &&
              !kTakesBareNumbers<nn::ConvTranspose2d, int, int, int> && !kTakesBareNumbers<nn::MaxPool2d, int>);

TEST(Module, ListsWhatItHoldsUnderPyTorchsNames) {
  const Model model;
  EXPECT_EQ(names_of(model.named_parameters()),
            (Names{"gain", "embedding.weight", "blocks.0.norm.weight", "blocks.0.norm.bias"}));
  EXPECT_EQ(
      names_of(model.state_dict()),
      (Names{"gain", "embedding.weight", "blocks.0.norm.weight", "blocks.0.norm.bias", "blocks.0.norm.running_mean",
             "blocks.0.norm.running_var", "blocks.0.norm.num_batches_tracked", "head.weight"}));
  EXPECT_EQ(names_of(model.named_buffers()).front(), "steps");
  EXPECT_EQ(names_of(model.named_modules()),
            (Names{"", "embedding", "blocks", "blocks.0", "blocks.0.norm", "blocks.0.dropout", "head"}));
  int norms = 0;
  model.apply([&](const nn::Module& module) { norms += dynamic_cast<const nn::BatchNorm1d*>(&module) != nullptr; });
  EXPECT_EQ(norms, 1);
  EXPECT_EQ(to_string(nn::Sequential(nn::Linear(2, 3), Block())), R"(Sequential(
  (0): Linear(in_features=2, out_features=3, bias=true)
  (1): Block(
    (norm): BatchNorm1d(4, eps=1e-05)
    (dropout): Dropout(p=0.5)
  )
))");
}

TEST(Module, ACopyIsAHandleThatOutlivesTheOriginal) {
  auto original = std::make_unique<Model>();
  const Model copy = *original;
  original->eval();
  const Tensor want = (*original)(arange(5));
  original.reset();
  expect(!copy.blocks[-1].dropout.is_training() && equal(copy(arange(5)), want));
}

TEST(Module, LoadsAStateOrListsAllThatIsWrongAndChangesNothing) {
  const Model source;
  const Model target;
  source(arange(5));
  TensorDict state = source.state_dict();
  state.erase("embedding.weight");
  state.erase("blocks.0.norm.num_batches_tracked");
  target.load_state_dict(state);
  source.eval();
  target.eval();
  expect(equal(target(arange(5)), source(arange(5))) && target.head.weight.is_same(target.embedding.weight));

  state.set("gain", full({}, 7));
  state.erase("blocks.0.norm.bias");
  state.set("extra", ones({1}));
  TensorDict misshapen = state;
  misshapen.set("head.weight", ones({4, 5}));
  EXPECT_ERROR(ValueError, target.load_state_dict(misshapen), "missing: blocks.0.norm.bias", "unexpected: extra",
               "head.weight has shape [4, 5]");
  EXPECT_ERROR(ValueError, target.load_state_dict(misshapen, {.strict = false}), "head.weight");
  expect_elements(target.gain, {1});
  EXPECT_EQ(target.load_state_dict(state, {.strict = false}).missing_keys, Names{"blocks.0.norm.bias"});
  expect_filled(target.gain, float32, {}, 7);
}

TEST(Module, ConvertsItsTensorsInPlace) {
  const Model model;
  const std::vector<Tensor> held = model.parameters();
  model(arange(5)).sum().backward();
  model.to(Device());
  model.to(float64);
  for (const Tensor& parameter : held)
    expect(parameter.dtype() == float64 && parameter.grad().dtype() == float64 && parameter.device().is_cpu());
  expect(model.steps.dtype() == int64 && model(arange(5, {.device = "cpu"})).dtype() == float64);
  model.zero_grad();
  expect(!held[0].grad().defined());
  EXPECT_ERROR(TypeError, model.to(int32), "int32");
}

TEST(Module, HooksSeeAndReplaceValuesUntilRemoved) {
  const nn::Sequential model(nn::Identity{}, nn::ReLU{});
  const nn::HookHandle before = model[1].register_forward_pre_hook([](const Tensor& x) { return -x; });
  nn::HookHandle once;
  once = model[1].register_forward_hook([&](const Tensor& x, const Tensor& y) { return once.remove(), y * 10 + x; });
  expect_elements(model(tensor({1.f, -2.f})), {-1, 22});
  before.remove();
  expect_elements(model(tensor({1.f, -2.f})), {1, 0});
}

TEST(Module, RefusesWhatWouldBeLostOrLoop) {
  const nn::ModuleDict<nn::Module> outer;
  const nn::ModuleDict<nn::Module> inner;
  outer.insert("inner", inner);
  EXPECT_ERROR(ValueError, inner.insert("outer", outer), "holds");
  EXPECT_ERROR(ValueError, outer.insert("inner", nn::ReLU()), "already");
  EXPECT_ERROR(ValueError, outer.register_buffer("a.b", ones({1})), "dot");
  EXPECT_ERROR(ValueError, outer["missing"], "missing");
  EXPECT_ERROR(TypeError, outer.register_module<nn::Module>("sliced", nn::ReLU()), "ReLU");
  EXPECT_ERROR(AutogradError, outer.register_parameter("made", ones({1}, {.requires_grad = true}) * 2), "leaf");
  EXPECT_ERROR(IndexError, nn::Sequential()[0], "0");
  EXPECT_ERROR(ValueError, nn::Conv2d(3, 4, 3, {.groups = 2}), "groups");
  EXPECT_ERROR(ValueError, nn::MultiheadAttention(6, 4), "heads");
  EXPECT_ERROR(DimensionError, nn::Softmax()(ones({1, 2, 3})), "softmax", "-1 for the last", "0 for the one");
  EXPECT_ERROR(DimensionError, nn::LogSoftmax()(ones({1, 2, 3, 4})), "log_softmax", "-1 for the last", "1 for the one");
  EXPECT_ERROR(DimensionError, nn::BatchNorm2d(3)(ones({2, 3})), "4 dimensions");
}

// The functions have tests of their own; this is for each option reaching its function.
TEST(Layers, CallTheirFunctions) {
  if (on_gpu()) GTEST_SKIP() << "passing options on does not depend on the device";
  const Tensor x = randn({2, 4, 5, 6});
  const auto same = [&](const nn::Layer& layer, const Tensor& want, Here here = {}) {
    expect(equal(layer(x), want), here);
  };
  const nn::Conv2d conv(4, 6, {3, 2},
                        {.stride = 2, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2, .padding_mode = "reflect"});
  same(conv, F::conv2d(x, conv.weight, {conv.bias, 2, {1, 2}, {1, 2}, 2, "reflect"}));
  const nn::ConvTranspose2d up(4, 6, 3, {.stride = 3, .padding = 1, .output_padding = 2, .groups = 2});
  same(up, F::conv_transpose2d(x, up.weight, {up.bias, 3, 1, 2, 2}));
  expect(conv.weight.shape() == Shape{6, 2, 3, 2} && up.weight.shape() == Shape{4, 3, 3, 3});
  const nn::Conv1d line(5, 2, 2, {.padding = "same", .bias = false});
  expect(equal(line(x[0]), F::conv1d(x[0], line.weight, {.padding = "same"})));
  const nn::Linear linear(6, 3);
  same(linear, F::linear(x, linear.weight, linear.bias));
  same(nn::LayerNorm({5, 6}, {.eps = 0.5, .elementwise_affine = false}), F::layer_norm(x, {5, 6}, {.eps = 0.5}));
  same(nn::RMSNorm(6, {.eps = 0.5}), F::rms_norm(x, {6}, {ones({6}), 0.5}));
  same(nn::LayerNorm({6}), F::layer_norm(x, {6}, {ones({6}), zeros({6})}));
  same(nn::RMSNorm({x.size(-1)}), F::rms_norm(x, {6}, {ones({6})}));
  same(nn::GroupNorm(2, 4, {.eps = 0.5, .affine = false}), F::group_norm(x, 2, {.eps = 0.5}));
  same(nn::Flatten(), x.view(2, 120));
  same(nn::LeakyReLU(0.5), leaky_relu(x, 0.5));
  same(nn::ELU(2), F::elu(x, 2));
  same(nn::GELU({std::string("tanh")}), F::gelu(x, {"tanh"}));
  same(nn::Sequential(nn::SiLU(), nn::Softplus({2}), nn::LogSigmoid(), nn::Tanh(), nn::Sigmoid()),
       F::logsigmoid(F::softplus(F::silu(x), {2})).tanh().sigmoid());
  same(nn::Sequential(nn::Softmax(1), nn::LogSoftmax(0)), x.softmax(1).log_softmax(0));
  expect(equal(nn::Softmax()(x[0][0]), x[0][0].softmax(1)));
  same(nn::MaxPool2d(3, {.stride = 1}), F::max_pool2d(x, 3, {.stride = 1}));
  same(nn::AvgPool2d(2, {.padding = 1}), F::avg_pool2d(x, 2, {.padding = 1}));
  same(nn::AdaptiveAvgPool2d({2, 3}), F::adaptive_avg_pool2d(x, {2, 3}));
  same(nn::Upsample({.size = 7, .mode = "bilinear"}), F::interpolate(x, {.size = 7, .mode = "bilinear"}));
  same(nn::ReflectionPad2d(1), F::pad(x, {1, 1, 1, 1}, {"reflect"}));
  same(nn::ConstantPad1d({1, 2}, 5), F::pad(x, {1, 2}, {.value = 5}));

  const nn::CrossEntropyLoss loss({.weight = rand({4}), .reduction = std::string("sum")});
  loss.to(float64);
  const Tensor classes = randint(4, {2, 5, 6});
  expect(equal(loss(x.to(float64), classes),
               cross_entropy(x.to(float64), classes, {.weight = loss.buffers()[0], .reduction = "sum"})));
  expect(equal(nn::MSELoss()(x, x * 2), F::mse_loss(x, x * 2)));
}

TEST(Layers, BatchNormWithoutMomentumKeepsPlainMeans) {
  const nn::BatchNorm1d norm(1, {.momentum = {}});
  for (const float top : {2.f, 4.f, 12.f}) norm(tensor({{0.f}, {top}}));
  norm.eval();
  norm(tensor({{5.f}}));
  expect_close(norm.running_mean, {3});
  expect_elements(norm.num_batches_tracked, {3});
}

TEST(Layers, AttentionAveragesTheKeysThatItMaySee) {
  // With no query or key weights all scores are equal, and the other projections are the identity.
  const nn::MultiheadAttention attention(2, 2, {.bias = false, .batch_first = true});
  attention.load_state_dict({{"in_proj_weight", cat({zeros({4, 2}), eye(2)})}, {"out_proj.weight", eye(2)}});
  const Tensor x = tensor({{{2.f, 4.f}, {6.f, 0.f}, {10.f, 8.f}}});
  for (const bool need_weights : {true, false}) {
    const auto [output, weights] = attention(
        x, x, x, {.key_padding_mask = tensor({{true, false, false}}), .need_weights = need_weights, .is_causal = true});
    expect_close(output, {0, 0, 6, 0, 8, 4});
    expect(weights.defined() == need_weights);
    if (need_weights) expect_close(weights, {0, 0, 0, 0, 1, 0, 0, 0.5, 0.5});
  }
}

}  // namespace
}  // namespace plait::test
