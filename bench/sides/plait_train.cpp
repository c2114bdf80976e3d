// The trained models of models.py, with their weights in the same order.

#include "plait_train.hpp"

#include <cmath>
#include <map>
#include <plait/plait.hpp>

#include "plait_layers.hpp"

using namespace plait;

namespace bench {
namespace {

constexpr std::int64_t kClasses = 10;
constexpr std::int64_t kVocabulary = 512;

struct Tokens : nn::Layer {
  Tokens(std::int64_t length, std::int64_t width)
      : words(register_module("words", nn::Embedding(kVocabulary, width))),
        places(register_module("places", nn::Embedding(length, width))) {}
  Tensor forward(const Tensor& tokens) const override { return words(tokens) + places.weight; }

  nn::Embedding words;
  nn::Embedding places;
};

Tensor causal_attention(const Tensor& x) {
  constexpr std::int64_t kHeads = 4;
  const std::vector<Tensor> qkv = x.unflatten(2, {3, kHeads, -1}).permute(2, 0, 3, 1, 4).unbind();
  return nn::functional::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {.is_causal = true})
      .transpose(1, 2)
      .flatten(2);
}

nn::Sequential mlp(std::int64_t features) {
  constexpr std::int64_t kWidth = 1024;
  return nn::Sequential(nn::Linear(features, kWidth), nn::ReLU(), nn::Linear(kWidth, kWidth), nn::ReLU(),
                        nn::Linear(kWidth, kClasses));
}

nn::Sequential convnet(std::int64_t channels) {
  const auto stage = [](std::int64_t in, std::int64_t out) {
    return nn::Sequential(nn::Conv2d(in, out, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(out), nn::ReLU(),
                          nn::MaxPool2d(2));
  };
  return nn::Sequential(stage(channels, 32), stage(32, 64), stage(64, 128), nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                        nn::Linear(128, kClasses));
}

nn::Sequential transformer(std::int64_t length) {
  constexpr std::int64_t kWidth = 256, kLayers = 4;
  nn::Sequential model(Tokens(length, kWidth));
  for (std::int64_t block = 0; block < kLayers; ++block) {
    model.append(Residual(nn::Sequential(nn::LayerNorm(kWidth), nn::Linear(kWidth, 3 * kWidth),
                                         nn::Lambda(causal_attention), nn::Linear(kWidth, kWidth))));
    model.append(Residual(nn::Sequential(nn::LayerNorm(kWidth), nn::Linear(kWidth, 4 * kWidth), nn::GELU(),
                                         nn::Linear(4 * kWidth, kWidth))));
  }
  model.append(nn::Sequential(nn::LayerNorm(kWidth), nn::Linear(kWidth, kVocabulary), nn::Flatten(0, 1)));
  return model;
}

/// Draws the weights in order and zeroes the biases. The gains of the norms stay at one.
void initialise(const nn::Module& model, Noise& noise) {
  const NoGrad guard;
  for (const auto& [name, parameter] : model.named_parameters()) {
    const Sizes shape(parameter.shape().begin(), parameter.shape().end());
    if (shape.size() > 1) parameter.copy_(tensor(noise.uniform(shape), shape) / std::sqrt(parameter[0].numel()));
    if (name.ends_with("bias")) parameter.zero_();
  }
}

}  // namespace

std::function<Tensor()> training_step(const std::string& name, const Sizes& shape, Noise& noise) {
  const std::map<std::string, nn::Sequential (*)(std::int64_t)> models = {
      {"mlp", mlp}, {"convnet", convnet}, {"transformer", transformer}};
  if (!models.contains(name)) throw std::invalid_argument("no work is named " + name);
  const bool has_tokens = name == "transformer";
  const Tensor batch =
      has_tokens ? tensor(noise.integers(shape, kVocabulary), shape) : tensor(noise.uniform(shape), shape);
  const Tensor labels = tensor(has_tokens ? noise.integers(shape, kVocabulary) : noise.integers({shape[0]}, kClasses));
  const nn::Sequential model = models.at(name)(shape[1]);
  initialise(model, noise);
  return [=, optimizer = std::make_shared<optim::AdamW>(model.parameters())] {
    Tensor loss = cross_entropy(model(batch), labels);
    loss.backward();
    optimizer->step();
    optimizer->zero_grad();
    return loss;
  };
}

}  // namespace bench
