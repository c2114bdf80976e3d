// The models of torch_train.py, from plait's public operations. Weights are drawn in the order of PyTorch's modules.

#include "plait_train.hpp"

#include <cmath>
#include <map>
#include <numbers>
#include <plait/plait.hpp>
#include <utility>

using namespace plait;

namespace bench {
namespace {

constexpr std::int64_t kClasses = 10;
constexpr std::int64_t kVocabulary = 512;
constexpr double kNormEpsilon = 1e-5;

using Layer = std::function<Tensor(const Tensor&)>;

Layer sequential(std::vector<Layer> layers) {
  return [layers = std::move(layers)](Tensor x) {
    for (const Layer& layer : layers) x = layer(x);
    return x;
  };
}

Layer residual(Layer layer) {
  return [layer = std::move(layer)](const Tensor& x) { return x + layer(x); };
}

Tensor rectify(const Tensor& x) { return relu(x); }

Tensor gelu(const Tensor& x) { return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2))); }

Tensor max_pool(const Tensor& x) { return nn::functional::max_pool2d(x, 2); }

Layer causal_attention(std::int64_t heads) {
  return [heads](const Tensor& x) {
    const std::vector<Tensor> qkv = x.unflatten(2, {3, heads, -1}).permute(2, 0, 3, 1, 4).unbind();
    const Tensor mixed = nn::functional::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {.is_causal = true});
    return mixed.transpose(1, 2).flatten(2);
  };
}

/// Makes the layers that have state, and collects it.
class Builder {
 public:
  explicit Builder(Noise& noise) : noise_(noise) {}

  Layer linear(std::int64_t in, std::int64_t out) {
    const Tensor w = weight({out, in});
    const Tensor bias = parameter(zeros({out}));
    return [=](const Tensor& x) { return x.matmul(w.t()) + bias; };
  }

  Layer embedding(std::int64_t length, std::int64_t width) {
    const Tensor words = weight({kVocabulary, width});
    const Tensor places = weight({length, width});
    return [=](const Tensor& tokens) { return words[tokens] + places; };
  }

  /// 3x3, with a border of zeros and no bias.
  Layer convolution(std::int64_t in, std::int64_t out) {
    const Tensor w = weight({out, in, 3, 3});
    return [=](const Tensor& x) { return nn::functional::conv2d(x, w, {.padding = 1}); };
  }

  Layer layer_norm(std::int64_t width) {
    const Tensor gain = parameter(ones({width}));
    const Tensor bias = parameter(zeros({width}));
    return [=](const Tensor& x) {
      const Tensor centred = x - x.mean(-1, true);
      return centred * rsqrt(centred.square().mean(-1, true) + kNormEpsilon) * gain + bias;
    };
  }

  Layer batch_norm(std::int64_t channels) {
    const Shape shape{1, channels, 1, 1};
    const Tensor gain = parameter(ones(shape));
    const Tensor bias = parameter(zeros(shape));
    const Tensor running_mean = buffers.emplace_back(zeros(shape));
    const Tensor running_variance = buffers.emplace_back(ones(shape));
    return [=](const Tensor& x) {
      const Tensor mean = x.mean({0, 2, 3}, true);
      const Tensor centred = x - mean;
      const Tensor variance = centred.square().mean({0, 2, 3}, true);
      const double count = static_cast<double>(x.numel()) / channels;
      running_mean.lerp_(mean.detach(), 0.1);
      running_variance.lerp_(variance.detach() * (count / (count - 1)), 0.1);
      return centred * (rsqrt(variance + kNormEpsilon) * gain) + bias;
    };
  }

  std::vector<Tensor> parameters;
  std::vector<Tensor> buffers;

 private:
  Tensor parameter(const Tensor& value) { return parameters.emplace_back(value.requires_grad_()); }

  Tensor weight(const Sizes& shape) {
    const Tensor values = tensor(noise_.uniform(shape), shape);
    return parameter(values / std::sqrt(values[0].numel()));
  }

  Noise& noise_;
};

Layer mlp(Builder& make, std::int64_t features) {
  constexpr std::int64_t kWidth = 1024;
  return sequential(
      {make.linear(features, kWidth), rectify, make.linear(kWidth, kWidth), rectify, make.linear(kWidth, kClasses)});
}

Layer convnet(Builder& make, std::int64_t channels) {
  std::vector<Layer> layers;
  for (const std::int64_t out : {32, 64, 128}) {
    layers.insert(layers.end(), {make.convolution(channels, out), make.batch_norm(out), rectify, max_pool});
    channels = out;
  }
  layers.emplace_back([](const Tensor& x) { return x.mean({2, 3}); });
  layers.push_back(make.linear(channels, kClasses));
  return sequential(layers);
}

Layer transformer(Builder& make, std::int64_t length) {
  constexpr std::int64_t kWidth = 256, kHeads = 4, kLayers = 4;
  std::vector<Layer> layers{make.embedding(length, kWidth)};
  for (std::int64_t block = 0; block < kLayers; ++block) {
    layers.push_back(residual(sequential({make.layer_norm(kWidth), make.linear(kWidth, 3 * kWidth),
                                          causal_attention(kHeads), make.linear(kWidth, kWidth)})));
    layers.push_back(residual(
        sequential({make.layer_norm(kWidth), make.linear(kWidth, 4 * kWidth), gelu, make.linear(4 * kWidth, kWidth)})));
  }
  layers.insert(layers.end(), {make.layer_norm(kWidth), make.linear(kWidth, kVocabulary)});
  layers.emplace_back([](const Tensor& x) { return x.flatten(0, 1); });
  return sequential(layers);
}

/// With PyTorch's defaults.
class AdamW {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters) {
    for (const Tensor& p : parameters) states_.push_back({p, zeros_like(p), zeros_like(p)});
  }

  /// Leaves nothing pending, and drops the gradients.
  void step() {
    constexpr double kRate = 1e-3, kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8, kDecay = 0.01;
    const NoGrad guard;
    ++steps_;
    const double step_size = kRate / (1 - std::pow(kBeta1, steps_));
    const double square_scale = 1 / (1 - std::pow(kBeta2, steps_));
    for (auto& [p, mean, square] : states_) {
      const Tensor g = p.grad();
      mean = kBeta1 * mean + (1 - kBeta1) * g;
      square = kBeta2 * square + (1 - kBeta2) * g * g;
      p.copy_((1 - kRate * kDecay) * p - step_size * mean / (sqrt(square * square_scale) + kEpsilon));
      p.zero_grad();
      eval(p, mean, square);
    }
  }

 private:
  struct State {
    Tensor parameter;
    Tensor mean;
    Tensor square;
  };
  std::vector<State> states_;
  int steps_ = 0;
};

}  // namespace

std::function<Tensor()> training_step(const std::string& name, const Sizes& shape, Noise& noise) {
  const std::map<std::string, Layer (*)(Builder&, std::int64_t)> models = {
      {"mlp", mlp}, {"convnet", convnet}, {"transformer", transformer}};
  if (!models.contains(name)) throw std::invalid_argument("no work is named " + name);
  const bool has_tokens = name == "transformer";
  const Tensor batch =
      has_tokens ? tensor(noise.integers(shape, kVocabulary), shape) : tensor(noise.uniform(shape), shape);
  const Tensor labels = tensor(has_tokens ? noise.integers(shape, kVocabulary) : noise.integers({shape[0]}, kClasses));
  Builder make(noise);
  const Layer model = models.at(name)(make, shape[1]);
  return [=, optimizer = AdamW(make.parameters), buffers = make.buffers]() mutable {
    Tensor loss = cross_entropy(model(batch), labels);
    loss.backward();
    optimizer.step();
    eval(buffers);
    return loss;
  };
}

}  // namespace bench
