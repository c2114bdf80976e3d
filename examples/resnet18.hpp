#pragma once

// ResNet-18, with the parameter names of its published weights.

#include <plait/plait.hpp>

namespace resnet {

using plait::Tensor;
namespace nn = plait::nn;

inline nn::Conv2d convolution(int inputs, int outputs, int kernel, int stride) {
  return {inputs, outputs, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}};
}

struct Block : nn::Layer {
  Block(int inputs, int outputs, int stride)
      : conv1(register_module("conv1", convolution(inputs, outputs, 3, stride))),
        bn1(register_module("bn1", nn::BatchNorm2d(outputs))),
        conv2(register_module("conv2", convolution(outputs, outputs, 3, 1))),
        bn2(register_module("bn2", nn::BatchNorm2d(outputs))),
        downsample(register_module("downsample", stride == 1 ? nn::Sequential()
                                                             : nn::Sequential(convolution(inputs, outputs, 1, stride),
                                                                              nn::BatchNorm2d(outputs)))) {}

  Tensor forward(const Tensor& x) const override { return relu(bn2(conv2(relu(bn1(conv1(x))))) + downsample(x)); }

  nn::Conv2d conv1;
  nn::BatchNorm2d bn1;
  nn::Conv2d conv2;
  nn::BatchNorm2d bn2;
  nn::Sequential downsample;
};

inline nn::Sequential stage(int inputs, int outputs, int stride) {
  return nn::Sequential(Block(inputs, outputs, stride), Block(outputs, outputs, 1));
}

struct ResNet18 : nn::Layer {
  nn::Conv2d conv1 = register_module("conv1", convolution(3, 64, 7, 2));
  nn::BatchNorm2d bn1 = register_module("bn1", nn::BatchNorm2d(64));
  nn::MaxPool2d pool{3, {.stride = 2, .padding = 1}};
  nn::Sequential layer1 = register_module("layer1", stage(64, 64, 1));
  nn::Sequential layer2 = register_module("layer2", stage(64, 128, 2));
  nn::Sequential layer3 = register_module("layer3", stage(128, 256, 2));
  nn::Sequential layer4 = register_module("layer4", stage(256, 512, 2));
  nn::Linear fc = register_module("fc", nn::Linear(512, 1000));

  Tensor forward(const Tensor& images) const override {
    return fc(layer4(layer3(layer2(layer1(pool(relu(bn1(conv1(images)))))))).mean({2, 3}));
  }
};

}  // namespace resnet
