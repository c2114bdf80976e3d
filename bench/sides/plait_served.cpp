// The models of served.py, with their weights in the same order.

#include "plait_served.hpp"

#include <cmath>
#include <plait/plait.hpp>

#include "plait_layers.hpp"

using namespace plait;

namespace bench {
namespace {

constexpr int64_t kClasses = 1000;
constexpr int64_t kVocabulary = 30522;
constexpr int64_t kPatch = 16;

nn::Sequential normed(int64_t in, int64_t out, int64_t kernel = 1, int64_t stride = 1, int64_t groups = 1) {
  return nn::Sequential(
      nn::Conv2d(in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false}),
      nn::BatchNorm2d(out));
}

nn::Sequential classifier(const nn::Sequential& layers, int64_t width) {
  return nn::Sequential(layers, nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(width, kClasses));
}

nn::Sequential resnet(const Sizes& sizes) {
  nn::Sequential layers(normed(3, 64, 7, 2), nn::ReLU(), nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  const int64_t expansion = sizes[0];
  int64_t before = 64;
  for (std::size_t stage = 1; stage < sizes.size(); ++stage) {
    const int64_t width = int64_t{32} << stage, after = width * expansion;
    for (int64_t block = 0; block < sizes[stage]; ++block, before = after) {
      const int64_t stride = stage > 1 && block == 0 ? 2 : 1;
      const nn::Sequential body =
          expansion == 1 ? nn::Sequential(normed(before, width, 3, stride), nn::ReLU(), normed(width, after, 3))
                         : nn::Sequential(normed(before, width), nn::ReLU(), normed(width, width, 3, stride),
                                          nn::ReLU(), normed(width, after));
      layers.append(Residual(body, before != after ? normed(before, after, 1, stride) : nn::Sequential()));
      layers.append(nn::ReLU());
    }
  }
  return classifier(layers, before);
}

struct SqueezeExcitation : nn::Layer {
  SqueezeExcitation(int64_t channels, int64_t squeezed)
      : gate(register_module(
            "gate", nn::Sequential(nn::Conv2d(channels, squeezed, 1), nn::SiLU(), nn::Conv2d(squeezed, channels, 1)))) {
  }
  Tensor forward(const Tensor& x) const override { return x * gate(x.mean({2, 3}, true)).sigmoid(); }

  nn::Sequential gate;
};

struct Stage {
  int64_t expansion, kernel, channels, blocks, stride;
};

const std::vector<Stage> kMobileNet = {{1, 3, 16, 1, 1}, {6, 3, 24, 2, 2},  {6, 3, 32, 3, 2}, {6, 3, 64, 4, 2},
                                       {6, 3, 96, 3, 1}, {6, 3, 160, 3, 2}, {6, 3, 320, 1, 1}};
const std::vector<Stage> kEfficientNet = {{1, 3, 16, 1, 1},  {6, 3, 24, 2, 2},  {6, 5, 40, 2, 2}, {6, 3, 80, 3, 2},
                                          {6, 5, 112, 3, 1}, {6, 5, 192, 4, 2}, {6, 3, 320, 1, 1}};

template <class Activation>
nn::Sequential inverted_residuals(const std::vector<Stage>& stages, bool excites) {
  const auto activated = [](nn::Sequential layers) {
    layers.append(Activation());
    return layers;
  };
  nn::Sequential layers = activated(normed(3, 32, 3, 2));
  int64_t before = 32;
  for (const auto& [expansion, kernel, after, blocks, stride] : stages) {
    for (int64_t block = 0; block < blocks; ++block, before = after) {
      const int64_t wide = before * expansion;
      nn::Sequential body;
      if (expansion > 1) body.append(activated(normed(before, wide)));
      body.append(activated(normed(wide, wide, kernel, block > 0 ? 1 : stride, wide)));
      if (excites) body.append(SqueezeExcitation(wide, before / 4));
      body.append(normed(wide, after));
      if (block > 0) {
        layers.append(Residual(body));
      } else {
        layers.append(body);
      }
    }
  }
  layers.append(activated(normed(before, 1280)));
  return classifier(layers, 1280);
}

struct Attention : nn::Layer {
  Attention(int64_t width, int64_t head_width)
      : head_width(head_width),
        query(register_module("query", nn::Linear(width, width))),
        key(register_module("key", nn::Linear(width, width))),
        value(register_module("value", nn::Linear(width, width))),
        output(register_module("output", nn::Linear(width, width))) {}

  Tensor forward(const Tensor& x) const override {
    const auto heads = [&](const nn::Linear& project) {
      return project(x).view(x.size(0), x.size(1), -1, head_width).transpose(1, 2);
    };
    return output(nn::functional::scaled_dot_product_attention(heads(query), heads(key), heads(value))
                      .transpose(1, 2)
                      .flatten(2));
  }

  int64_t head_width;
  nn::Linear query, key, value, output;
};

nn::Sequential feed_forward(int64_t width) {
  return nn::Sequential(nn::Linear(width, 4 * width), nn::GELU(), nn::Linear(4 * width, width));
}

struct Positions : nn::Layer {
  Positions(int64_t length, int64_t width) : places(register_parameter("places", empty({length, width}))) {}
  Tensor forward(const Tensor& x) const override { return x + places; }

  Tensor places;
};

nn::Sequential encoder(const Sizes& tokens, int64_t width, int64_t depth, int64_t head_width) {
  nn::Sequential layers(nn::Embedding(kVocabulary, width), Positions(tokens[1], width), nn::LayerNorm(width));
  for (int64_t block = 0; block < depth; ++block) {
    nn::Sequential attention;
    attention.append(Attention(width, head_width));
    layers.append(
        nn::Sequential(Residual(attention), nn::LayerNorm(width), Residual(feed_forward(width)), nn::LayerNorm(width)));
  }
  return layers;
}

struct Patches : nn::Layer {
  explicit Patches(int64_t width)
      : token(register_parameter("token", empty({1, width}))),
        project(register_module("project", nn::Conv2d(3, width, kPatch, {.stride = kPatch}))) {}
  Tensor forward(const Tensor& images) const override {
    return cat({token.expand(images.size(0), 1, -1), project(images).flatten(2).transpose(1, 2)}, 1);
  }

  Tensor token;
  nn::Conv2d project;
};

nn::Sequential vision_transformer(const Sizes& images, int64_t width, int64_t depth, int64_t head_width) {
  nn::Sequential layers(Patches(width), Positions(1 + (images[2] / kPatch) * (images[3] / kPatch), width));
  for (int64_t block = 0; block < depth; ++block) {
    layers.append(Residual(nn::Sequential(nn::LayerNorm(width), Attention(width, head_width))));
    layers.append(Residual(nn::Sequential(nn::LayerNorm(width), feed_forward(width))));
  }
  const auto first_token = [](const Tensor& x) { return x.select(1, 0); };
  return nn::Sequential(layers, nn::LayerNorm(width), nn::Lambda(first_token), nn::Linear(width, kClasses));
}

nn::Sequential perceptron(int64_t before, const Sizes& widths) {
  nn::Sequential layers;
  for (const int64_t after : widths) {
    if (layers.size() > 0) layers.append(nn::ReLU());
    layers.append(nn::Linear(std::exchange(before, after), after));
  }
  return layers;
}

nn::Sequential model_of(const Row& row) {
  if (row.work == "served_mobilenet") return inverted_residuals<nn::ReLU6>(kMobileNet, false);
  if (row.work == "served_efficientnet") return inverted_residuals<nn::SiLU>(kEfficientNet, true);
  const Sizes &input = row.shapes.at(0), &sizes = row.shapes.at(1);
  if (row.work == "served_resnet") return resnet(sizes);
  if (row.work == "served_encoder") return encoder(input, sizes.at(0), sizes.at(1), sizes.at(2));
  if (row.work == "served_vit") return vision_transformer(input, sizes.at(0), sizes.at(1), sizes.at(2));
  if (row.work == "served_perceptron") return perceptron(input.at(1), sizes);
  throw std::invalid_argument("no work is named " + row.work);
}

}  // namespace

std::function<Tensor()> serving_step(const Row& row, Noise& noise) {
  const NoGrad guard;
  const Sizes& input = row.shapes.at(0);
  const Tensor x = row.work == "served_encoder" ? tensor(noise.integers(input, kVocabulary), input)
                                                : tensor(noise.uniform(input), input);
  nn::Sequential model = model_of(row);
  for (const auto& [name, parameter] : model.named_parameters()) {
    const Sizes shape(parameter.shape().begin(), parameter.shape().end());
    const Tensor drawn = tensor(noise.uniform(shape), shape);
    parameter.copy_(shape.size() > 1 ? drawn * std::sqrt(3.0 / static_cast<double>(parameter[0].numel()))
                                     : drawn * 0.25 + (name.ends_with("bias") ? 0 : 1));
  }
  model.eval();
  if (row.is_quantized) nn::quantize(model, 8);
  return [=] {
    const NoGrad inference;
    return model(x);
  };
}

}  // namespace bench
