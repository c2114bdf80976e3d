#pragma once

// An input is `[batch, channels, places...]`, or one sample without the batch. A size such as `stride` is one number,
// or one for each dimension of the places.

#include <cstdint>
#include <string_view>

#include <plait/tensor.hpp>

namespace plait::nn::functional {

/// Places added on both sides: a size, `"valid"` for none, or `"same"` for as many as keep the size at stride 1.
class PLAIT_API Padding {
 public:
  Padding(const Dims& sizes) : sizes_(sizes) {}
  template <Integer T>
  Padding(T size) : sizes_(size) {}
  Padding(std::initializer_list<std::int64_t> sizes) : sizes_(sizes) {}
  /// Throws ValueError unless `name` is `"valid"` or `"same"`.
  Padding(std::string_view name);
  Padding(const char* name) : Padding(std::string_view(name)) {}

  /// Whether this is `"same"`, and otherwise the sizes.
  [[nodiscard]] bool is_same() const noexcept { return is_same_; }
  [[nodiscard]] const Dims& sizes() const noexcept { return sizes_; }

 private:
  Dims sizes_ = 0;
  bool is_same_ = false;
};

struct ConvOptions {
  Tensor bias = {};
  Dims stride = 1;
  Padding padding = 0;
  Dims dilation = 1;
  std::int64_t groups = 1;
  /// `"zeros"`, or a mode of `pad`: `"reflect"`, `"replicate"` or `"circular"`.
  std::string_view padding_mode = "zeros";
};
/// Cross-correlation with a weight of shape `[out, in / groups, kernel...]`. @positional(groups)
[[nodiscard]] PLAIT_API Tensor conv1d(const Tensor& input, const Tensor& weight, const ConvOptions& options = {});
[[nodiscard]] PLAIT_API Tensor conv2d(const Tensor& input, const Tensor& weight, const ConvOptions& options = {});
[[nodiscard]] PLAIT_API Tensor conv3d(const Tensor& input, const Tensor& weight, const ConvOptions& options = {});

/// `conv1d` of `[time, batch, channels]`, with a weight of shape `[kernel, in, out]`.
[[nodiscard]] PLAIT_API Tensor conv_tbc(const Tensor& input, const Tensor& weight, const Tensor& bias,
                                        std::int64_t pad = 0);

struct ConvTransposeOptions {
  Tensor bias = {};
  Dims stride = 1;
  Dims padding = 0;
  /// Added to one side of the result, to choose among the sizes that a strided convolution maps to the input's.
  Dims output_padding = 0;
  std::int64_t groups = 1;
  Dims dilation = 1;
};
/// The gradient of a convolution for its input, with a weight of shape `[in, out / groups, kernel...]`. @positional
[[nodiscard]] PLAIT_API Tensor conv_transpose1d(const Tensor& input, const Tensor& weight,
                                                const ConvTransposeOptions& options = {});
[[nodiscard]] PLAIT_API Tensor conv_transpose2d(const Tensor& input, const Tensor& weight,
                                                const ConvTransposeOptions& options = {});
[[nodiscard]] PLAIT_API Tensor conv_transpose3d(const Tensor& input, const Tensor& weight,
                                                const ConvTransposeOptions& options = {});

struct ConvGradientOptions {
  Dims stride = 1;
  Dims padding = 0;
  Dims dilation = 1;
  std::int64_t groups = 1;
};
/// The gradient of a convolution for its input or its weight, given that of its result. Python has these in `nn.grad`.
/// @unbound
[[nodiscard]] PLAIT_API Tensor conv_input_gradient(const Shape& input_size, const Tensor& weight,
                                                   const Tensor& grad_output, const ConvGradientOptions& options = {});
[[nodiscard]] PLAIT_API Tensor conv_weight_gradient(const Tensor& input, const Shape& weight_size,
                                                    const Tensor& grad_output, const ConvGradientOptions& options = {});

}  // namespace plait::nn::functional
