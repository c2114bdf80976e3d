#pragma once

// Layers with weights. Each computes the function of its name, and its tensors have PyTorch's names, shapes and
// starting distributions. One that an option leaves out is undefined.

#include <cstdint>
#include <optional>
#include <string>

#include <plait/nn/convolution.hpp>
#include <plait/nn/linear.hpp>
#include <plait/nn/module.hpp>

namespace plait::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// `x @ weight.t() + bias`, from `[..., in_features]` to `[..., out_features]`.
class PLAIT_API Linear : public Layer {
 public:
  PLAIT_HANDLE(Linear);
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;
};

/// `functional::bilinear`, from `[..., in1_features]` and `[..., in2_features]` to `[..., out_features]`.
class PLAIT_API Bilinear : public Module {
 public:
  PLAIT_HANDLE(Bilinear);
  Bilinear(std::int64_t in1_features, std::int64_t in2_features, std::int64_t out_features,
           const LinearOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& input1, const Tensor& input2) const;
  Tensor operator()(const Tensor& input1, const Tensor& input2) const { return forward(input1, input2); }
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;
};

struct EmbeddingOptions {
  /// A row that starts at zero and gets no gradient.
  std::optional<std::int64_t> padding_idx = {};
  std::optional<double> max_norm = {};
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// A table with a row of `embedding_dim` numbers for each index.
class PLAIT_API Embedding : public Layer {
 public:
  PLAIT_HANDLE(Embedding);
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& indices) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;

 private:
  functional::EmbeddingOptions options_;
};

/// Name each, as in `{.stride = 2}`. `{2, 2}` is refused: it looks like a stride, and would be a padding too.
struct ConvOptions {
  Dims stride = 1;
  functional::Padding padding = 0;
  Dims dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  std::string padding_mode = "zeros";
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// What Conv1d and Conv2d share.
class PLAIT_API Conv : public Layer {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;

 protected:
  Conv(int places, std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
       const ConvOptions& options);

 private:
  ConvOptions options_;
};

/// `conv1d` of `[batch, channels, length]`.
struct PLAIT_API Conv1d : Conv {
  PLAIT_HANDLE(Conv1d);
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size, const ConvOptions& options = {})
      : Conv(1, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  Conv1d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
};

/// `conv2d` of `[batch, channels, height, width]`.
struct PLAIT_API Conv2d : Conv {
  PLAIT_HANDLE(Conv2d);
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size, const ConvOptions& options = {})
      : Conv(2, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  Conv2d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
};

struct ConvTransposeOptions {
  Dims stride = 1;
  Dims padding = 0;
  Dims output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Dims dilation = 1;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// `conv_transpose2d` of `[batch, channels, height, width]`.
class PLAIT_API ConvTranspose2d : public Layer {
 public:
  PLAIT_HANDLE(ConvTranspose2d);
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                  const ConvTransposeOptions& options = {});
  template <Integer T>
  ConvTranspose2d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;

 private:
  ConvTransposeOptions options_;
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// Gives mean 0 and variance 1 over the last dimensions, then scales and shifts.
class PLAIT_API LayerNorm : public Layer {
 public:
  PLAIT_HANDLE(LayerNorm);
  /// `normalized_shape` is one size or several.
  explicit LayerNorm(const Dims& normalized_shape, const LayerNormOptions& options = {});
  /// For `LayerNorm({size})`, which GCC could otherwise also read as a copy.
  explicit LayerNorm(const std::int64_t (&normalized_shape)[1]) : LayerNorm(Dims(normalized_shape[0])) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;

 private:
  Shape shape_;
  double eps_;
};

struct RMSNormOptions {
  std::optional<double> eps = {};
  bool elementwise_affine = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// Divides by the root mean square over the last dimensions, then scales.
class PLAIT_API RMSNorm : public Layer {
 public:
  PLAIT_HANDLE(RMSNorm);
  explicit RMSNorm(const Dims& normalized_shape, const RMSNormOptions& options = {});
  /// For `RMSNorm({size})`, which GCC could otherwise also read as a copy.
  explicit RMSNorm(const std::int64_t (&normalized_shape)[1]) : RMSNorm(Dims(normalized_shape[0])) {}

  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// Gives mean 0 and variance 1 to each group of channels in each sample, then scales and shifts.
class PLAIT_API GroupNorm : public Layer {
 public:
  PLAIT_HANDLE(GroupNorm);
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options = {});
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;

 private:
  std::int64_t groups_;
  std::int64_t channels_;
  double eps_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  /// With none, the running statistics are the plain means over all batches.
  std::optional<double> momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// What BatchNorm1d, BatchNorm2d and BatchNorm3d share. In training it normalises each channel by the batch's
/// statistics and updates the running ones, which it uses in evaluation.
class PLAIT_API BatchNorm : public Layer {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;
  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;

 protected:
  BatchNorm(int places, std::int64_t num_features, const BatchNormOptions& options);

 private:
  int places_;
  std::int64_t features_;
  BatchNormOptions options_;
};

/// `batch_norm` of `[batch, features]` or `[batch, features, length]`.
struct PLAIT_API BatchNorm1d : BatchNorm {
  PLAIT_HANDLE(BatchNorm1d);
  explicit BatchNorm1d(std::int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(1, num_features, options) {}
};

/// `batch_norm` of `[batch, channels, height, width]`.
struct PLAIT_API BatchNorm2d : BatchNorm {
  PLAIT_HANDLE(BatchNorm2d);
  explicit BatchNorm2d(std::int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(2, num_features, options) {}
};

/// `batch_norm` of `[batch, channels, depth, height, width]`.
struct PLAIT_API BatchNorm3d : BatchNorm {
  PLAIT_HANDLE(BatchNorm3d);
  explicit BatchNorm3d(std::int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(3, num_features, options) {}
};

}  // namespace plait::nn
