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
  /// The inputs have the same leading dimensions.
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

/// What Conv1d, Conv2d and Conv3d share.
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

/// `conv3d` of `[batch, channels, depth, height, width]`.
struct PLAIT_API Conv3d : Conv {
  PLAIT_HANDLE(Conv3d);
  Conv3d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size, const ConvOptions& options = {})
      : Conv(3, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  Conv3d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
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

/// What ConvTranspose1d, ConvTranspose2d and ConvTranspose3d share.
class PLAIT_API ConvTranspose : public Layer {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  /// With the output padding that gives `output_size`: the sizes of the places, or the whole shape.
  [[nodiscard]] Tensor forward(const Tensor& x, const Dims& output_size) const;
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;

 protected:
  ConvTranspose(int places, std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                const ConvTransposeOptions& options);

 private:
  ConvTransposeOptions options_;
};

/// `conv_transpose1d` of `[batch, channels, length]`.
struct PLAIT_API ConvTranspose1d : ConvTranspose {
  PLAIT_HANDLE(ConvTranspose1d);
  ConvTranspose1d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTranspose(1, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  ConvTranspose1d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
};

/// `conv_transpose2d` of `[batch, channels, height, width]`.
struct PLAIT_API ConvTranspose2d : ConvTranspose {
  PLAIT_HANDLE(ConvTranspose2d);
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTranspose(2, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  ConvTranspose2d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
};

/// `conv_transpose3d` of `[batch, channels, depth, height, width]`.
struct PLAIT_API ConvTranspose3d : ConvTranspose {
  PLAIT_HANDLE(ConvTranspose3d);
  ConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTranspose(3, in_channels, out_channels, kernel_size, options) {}
  template <Integer T>
  ConvTranspose3d(std::int64_t, std::int64_t, const Dims&, std::initializer_list<T>) = delete;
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

/// What the batch norms and the instance norms share.
class PLAIT_API ChannelNorm : public Layer {
 public:
  [[nodiscard]] std::string extra_repr() const override;

  Tensor& weight;
  Tensor& bias;
  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;

 protected:
  ChannelNorm(int places, std::int64_t num_features, const BatchNormOptions& options);

  int places_;
  std::int64_t features_;
  BatchNormOptions options_;
};

/// What BatchNorm1d, BatchNorm2d and BatchNorm3d share. In training it normalises each channel by the batch's
/// statistics and updates the running ones, which it uses in evaluation.
class PLAIT_API BatchNorm : public ChannelNorm {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const override;

 protected:
  using ChannelNorm::ChannelNorm;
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

/// A batch norm of `[batch, channels, more...]` that in training calls `sync_batch_norm`.
class PLAIT_API SyncBatchNorm : public BatchNorm {
 public:
  PLAIT_HANDLE(SyncBatchNorm);
  explicit SyncBatchNorm(std::int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(0, num_features, options) {}
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
};

struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  bool bias = true;
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

/// What InstanceNorm1d, InstanceNorm2d and InstanceNorm3d share. It normalises each channel of each sample by its own
/// statistics, or in evaluation by the running ones if it tracks those. The batch may be left out.
class PLAIT_API InstanceNorm : public ChannelNorm {
 public:
  [[nodiscard]] Tensor forward(const Tensor& x) const override;

 protected:
  InstanceNorm(int places, std::int64_t num_features, const InstanceNormOptions& options);
};

/// `instance_norm` of `[batch, channels, length]`.
struct PLAIT_API InstanceNorm1d : InstanceNorm {
  PLAIT_HANDLE(InstanceNorm1d);
  explicit InstanceNorm1d(std::int64_t num_features, const InstanceNormOptions& options = {})
      : InstanceNorm(1, num_features, options) {}
};

/// `instance_norm` of `[batch, channels, height, width]`.
struct PLAIT_API InstanceNorm2d : InstanceNorm {
  PLAIT_HANDLE(InstanceNorm2d);
  explicit InstanceNorm2d(std::int64_t num_features, const InstanceNormOptions& options = {})
      : InstanceNorm(2, num_features, options) {}
};

/// `instance_norm` of `[batch, channels, depth, height, width]`.
struct PLAIT_API InstanceNorm3d : InstanceNorm {
  PLAIT_HANDLE(InstanceNorm3d);
  explicit InstanceNorm3d(std::int64_t num_features, const InstanceNormOptions& options = {})
      : InstanceNorm(3, num_features, options) {}
};

}  // namespace plait::nn
