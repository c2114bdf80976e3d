#pragma once

#include <string>

#include <plait/nn/module.hpp>
#include <plait/nn/pooling.hpp>

namespace plait::nn {

/// What MaxUnpool1d, MaxUnpool2d and MaxUnpool3d share.
class PLAIT_API MaxUnpool : public Module {
 public:
  /// Zeros, with each of `input` at its index. Any `output_size` replaces that of the options.
  [[nodiscard]] Tensor forward(const Tensor& input, const Tensor& indices, const Dims& output_size = {}) const;
  Tensor operator()(const Tensor& input, const Tensor& indices, const Dims& output_size = {}) const {
    return forward(input, indices, output_size);
  }
  [[nodiscard]] std::string extra_repr() const override;

 protected:
  MaxUnpool(int places, const Dims& kernel_size, const functional::MaxUnpoolOptions& options);

 private:
  int places_;
  Dims kernel_size_;
  functional::MaxUnpoolOptions options_;
};

/// `max_unpool1d` of `[batch, channels, length]`.
struct PLAIT_API MaxUnpool1d : MaxUnpool {
  PLAIT_HANDLE(MaxUnpool1d);
  explicit MaxUnpool1d(const Dims& kernel_size, const functional::MaxUnpoolOptions& options = {})
      : MaxUnpool(1, kernel_size, options) {}
};

/// `max_unpool2d` of `[batch, channels, height, width]`.
struct PLAIT_API MaxUnpool2d : MaxUnpool {
  PLAIT_HANDLE(MaxUnpool2d);
  explicit MaxUnpool2d(const Dims& kernel_size, const functional::MaxUnpoolOptions& options = {})
      : MaxUnpool(2, kernel_size, options) {}
};

/// `max_unpool3d` of `[batch, channels, depth, height, width]`.
struct PLAIT_API MaxUnpool3d : MaxUnpool {
  PLAIT_HANDLE(MaxUnpool3d);
  explicit MaxUnpool3d(const Dims& kernel_size, const functional::MaxUnpoolOptions& options = {})
      : MaxUnpool(3, kernel_size, options) {}
};

}  // namespace plait::nn
