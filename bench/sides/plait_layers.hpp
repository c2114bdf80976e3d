#pragma once

#include <plait/nn.hpp>

namespace bench {

/// `shortcut(x) + layers(x)`.
struct Residual : plait::nn::Layer {
  explicit Residual(const plait::nn::Sequential& layers,
                    const plait::nn::Sequential& shortcut = plait::nn::Sequential())
      : layers(register_module("layers", layers)), shortcut(register_module("shortcut", shortcut)) {}
  plait::Tensor forward(const plait::Tensor& x) const override { return shortcut(x) + layers(x); }

  plait::nn::Sequential layers;
  plait::nn::Sequential shortcut;
};

}  // namespace bench
