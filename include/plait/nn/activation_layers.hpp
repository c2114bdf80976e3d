#pragma once

// The activations that have a weight or a mode.

#include <cstdint>
#include <optional>
#include <string>

#include <plait/nn/module.hpp>

namespace plait::nn {

struct PReLUOptions {
  /// The starting slope.
  double init = 0.25;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// `prelu`, with one learnt slope, or one for each channel.
class PLAIT_API PReLU : public Layer {
 public:
  PLAIT_HANDLE(PReLU);
  explicit PReLU(std::int64_t num_parameters = 1, const PReLUOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
};

/// `rrelu`, which draws its slopes only in training.
class PLAIT_API RReLU : public Layer {
 public:
  PLAIT_HANDLE(RReLU);
  explicit RReLU(Number lower = 1.0 / 8, Number upper = 1.0 / 3);
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

 private:
  double lower_;
  double upper_;
};

}  // namespace plait::nn
