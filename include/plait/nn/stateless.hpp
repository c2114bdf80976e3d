#pragma once

// Layers and losses without weights. Each calls a function with the options that it was made with.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <plait/functional.hpp>
#include <plait/nn/module.hpp>

namespace plait::nn {

/// Any function as a layer, as in `Lambda([](const Tensor& x) { return x.sin(); })`. It may capture the `this` of the
/// module that makes it.
class PLAIT_API Lambda : public Layer {  // NOLINT(bugprone-exception-escape): as for Layer
 public:
  PLAIT_HANDLE(Lambda);
  template <std::invocable<const Tensor&> Function>
  explicit Lambda(Function function, std::string description = {}) requires(!std::derived_from<Function, Lambda>)
      : Lambda(detail::closure_of<1>(std::move(function)), std::move(description)) {}
  Lambda(std::shared_ptr<detail::Closure> function, std::string description);
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override { return description_; }

 private:
  std::string description_;
};

/// A module that compares two tensors. Its class weights, if any, are buffers.
class PLAIT_API Criterion : public Module {
 public:
  /// The loss of `input` against `target`.
  [[nodiscard]] Tensor forward(const Tensor& input, const Tensor& target) const {
    return function_(*this, input, target);
  }
  Tensor operator()(const Tensor& input, const Tensor& target) const { return forward(input, target); }

 protected:
  Criterion() = default;
  /// Calls `loss` with `options`, whose weights become buffers.
  template <class Options>
  Criterion(Tensor (*loss)(const Tensor&, const Tensor&, const Options&), Options options);

  std::function<Tensor(const Criterion&, const Tensor&, const Tensor&)> function_;

 private:
  const Tensor* weight_ = nullptr;
  const Tensor* pos_weight_ = nullptr;
};

/// A module that compares three tensors.
class PLAIT_API TripleCriterion : public Module {
 public:
  /// The loss of the tensors, in the order of its function's parameters.
  [[nodiscard]] Tensor forward(const Tensor& first, const Tensor& second, const Tensor& third) const {
    return function_(first, second, third);
  }
  Tensor operator()(const Tensor& first, const Tensor& second, const Tensor& third) const {
    return forward(first, second, third);
  }

 protected:
  TripleCriterion() = default;

  std::function<Tensor(const Tensor&, const Tensor&, const Tensor&)> function_;
};

#define PLAIT_MODULE(Base, Name, ...) \
  struct PLAIT_API Name : Base {      \
    PLAIT_HANDLE(Name);               \
    explicit Name(__VA_ARGS__);       \
  }

/// Returns its input.
PLAIT_MODULE(Lambda, Identity);
/// Unless told, it keeps the batch dimension. @calls(flatten) @shows()
PLAIT_MODULE(Lambda, Flatten, Dim start_dim = 1, Dim end_dim = -1);
/// Splits dimension `dim` into these sizes, one of which may be -1.
PLAIT_MODULE(Lambda, Unflatten, Dim dim, const Shape& unflattened_size);

/// @calls(relu)
PLAIT_MODULE(Lambda, ReLU);
/// @calls(leaky_relu)
PLAIT_MODULE(Lambda, LeakyReLU, Number negative_slope = 0.01);
/// @calls(elu)
PLAIT_MODULE(Lambda, ELU, Number alpha = 1.0);
/// @calls(celu)
PLAIT_MODULE(Lambda, CELU, Number alpha = 1.0);
/// @calls(selu)
PLAIT_MODULE(Lambda, SELU);
/// @calls(relu6)
PLAIT_MODULE(Lambda, ReLU6);
/// @calls(hardtanh)
PLAIT_MODULE(Lambda, Hardtanh, Number min_val = -1.0, Number max_val = 1.0);
/// @calls(hardsigmoid)
PLAIT_MODULE(Lambda, Hardsigmoid);
/// @calls(hardswish)
PLAIT_MODULE(Lambda, Hardswish);
/// @calls(hardshrink)
PLAIT_MODULE(Lambda, Hardshrink, Number lambd = 0.5);
/// @calls(softshrink)
PLAIT_MODULE(Lambda, Softshrink, Number lambd = 0.5);
/// @calls(tanhshrink)
PLAIT_MODULE(Lambda, Tanhshrink);
/// @calls(softsign)
PLAIT_MODULE(Lambda, Softsign);
/// @calls(threshold)
PLAIT_MODULE(Lambda, Threshold, Number threshold, Number value);
/// @calls(mish)
PLAIT_MODULE(Lambda, Mish);
/// @calls(glu)
PLAIT_MODULE(Lambda, GLU, Dim dim = -1);
/// @calls(gelu)
PLAIT_MODULE(Lambda, GELU, functional::GeluOptions options = {});
/// @calls(silu)
PLAIT_MODULE(Lambda, SiLU);
/// @calls(softplus) @shows(beta)
PLAIT_MODULE(Lambda, Softplus, functional::SoftplusOptions options = {});
/// @calls(logsigmoid)
PLAIT_MODULE(Lambda, LogSigmoid);
/// @calls(tanh)
PLAIT_MODULE(Lambda, Tanh);
/// @calls(sigmoid)
PLAIT_MODULE(Lambda, Sigmoid);
/// @calls(softmax)
PLAIT_MODULE(Lambda, Softmax, std::optional<Dim> dim = {});
/// @calls(softmin)
PLAIT_MODULE(Lambda, Softmin, std::optional<Dim> dim = {});
/// `softmax` over the channels of `[channels, height, width]`, or of a batch of those.
PLAIT_MODULE(Lambda, Softmax2d);
/// @calls(log_softmax)
PLAIT_MODULE(Lambda, LogSoftmax, std::optional<Dim> dim = {});

/// @calls(max_pool1d) @shows(kernel_size) @unbound
PLAIT_MODULE(Lambda, MaxPool1d, const Dims& kernel_size, const functional::MaxPoolOptions& options = {});
/// Like its function, it refuses bare numbers in braces as options. @calls(max_pool2d) @shows(kernel_size) @unbound
struct PLAIT_API MaxPool2d : Lambda {
  PLAIT_HANDLE(MaxPool2d);
  explicit MaxPool2d(const Dims& kernel_size, const functional::MaxPoolOptions& options = {});
  template <Integer T>
  MaxPool2d(const Dims&, std::initializer_list<T>) = delete;
};
/// Like its function, it refuses bare numbers in braces as options. @calls(max_pool3d) @shows(kernel_size) @unbound
struct PLAIT_API MaxPool3d : Lambda {
  PLAIT_HANDLE(MaxPool3d);
  explicit MaxPool3d(const Dims& kernel_size, const functional::MaxPoolOptions& options = {});
  template <Integer T>
  MaxPool3d(const Dims&, std::initializer_list<T>) = delete;
};
/// The stride is the kernel's size unless told. @calls(avg_pool1d) @shows(kernel_size) @without(divisor_override)
PLAIT_MODULE(Lambda, AvgPool1d, const Dims& kernel_size, const functional::AvgPoolOptions& options = {});
/// The stride is the kernel's size unless told.
/// In C++, like its function, it refuses bare numbers in braces as options. @calls(avg_pool2d) @shows(kernel_size)
struct PLAIT_API AvgPool2d : Lambda {
  PLAIT_HANDLE(AvgPool2d);
  explicit AvgPool2d(const Dims& kernel_size, const functional::AvgPoolOptions& options = {});
  template <Integer T>
  AvgPool2d(const Dims&, std::initializer_list<T>) = delete;
};
/// The stride is the kernel's size unless told.
/// In C++, like its function, it refuses bare numbers in braces as options. @calls(avg_pool3d) @shows(kernel_size)
struct PLAIT_API AvgPool3d : Lambda {
  PLAIT_HANDLE(AvgPool3d);
  explicit AvgPool3d(const Dims& kernel_size, const functional::AvgPoolOptions& options = {});
  template <Integer T>
  AvgPool3d(const Dims&, std::initializer_list<T>) = delete;
};
/// @calls(lp_pool1d) @shows(norm_type, kernel_size)
PLAIT_MODULE(Lambda, LPPool1d, Number norm_type, const Dims& kernel_size,
             const functional::LpPoolOptions& options = {});
/// @calls(lp_pool2d) @shows(norm_type, kernel_size)
PLAIT_MODULE(Lambda, LPPool2d, Number norm_type, const Dims& kernel_size,
             const functional::LpPoolOptions& options = {});
/// @calls(lp_pool3d) @shows(norm_type, kernel_size)
PLAIT_MODULE(Lambda, LPPool3d, Number norm_type, const Dims& kernel_size,
             const functional::LpPoolOptions& options = {});
/// @calls(adaptive_avg_pool1d) @unbound
PLAIT_MODULE(Lambda, AdaptiveAvgPool1d, const Dims& output_size);
/// @calls(adaptive_avg_pool2d) @unbound
PLAIT_MODULE(Lambda, AdaptiveAvgPool2d, const Dims& output_size);
/// @calls(adaptive_avg_pool3d) @unbound
PLAIT_MODULE(Lambda, AdaptiveAvgPool3d, const Dims& output_size);
/// @calls(adaptive_max_pool1d) @unbound
PLAIT_MODULE(Lambda, AdaptiveMaxPool1d, const Dims& output_size);
/// @calls(adaptive_max_pool2d) @unbound
PLAIT_MODULE(Lambda, AdaptiveMaxPool2d, const Dims& output_size);
/// @calls(adaptive_max_pool3d) @unbound
PLAIT_MODULE(Lambda, AdaptiveMaxPool3d, const Dims& output_size);
/// @calls(fractional_max_pool2d) @shows(kernel_size) @unbound
PLAIT_MODULE(Lambda, FractionalMaxPool2d, const Dims& kernel_size, const functional::FractionalPoolOptions& options);
/// @calls(fractional_max_pool3d) @shows(kernel_size) @unbound
PLAIT_MODULE(Lambda, FractionalMaxPool3d, const Dims& kernel_size, const functional::FractionalPoolOptions& options);
/// @calls(local_response_norm)
PLAIT_MODULE(Lambda, LocalResponseNorm, std::int64_t size, const functional::ResponseNormOptions& options = {});
/// @calls(cross_map_lrn2d)
PLAIT_MODULE(Lambda, CrossMapLRN2d, std::int64_t size, const functional::ResponseNormOptions& options = {});
/// @calls(interpolate) @shows(mode) @unbound
PLAIT_MODULE(Lambda, Upsample, const functional::InterpolateOptions& options);
/// @calls(unfold) @shows(kernel_size)
PLAIT_MODULE(Lambda, Unfold, const Dims& kernel_size, const functional::PatchOptions& options = {});
/// @calls(fold) @shows(output_size, kernel_size)
PLAIT_MODULE(Lambda, Fold, const Dims& output_size, const Dims& kernel_size,
             const functional::PatchOptions& options = {});
/// @calls(pixel_shuffle)
PLAIT_MODULE(Lambda, PixelShuffle, std::int64_t upscale_factor);
/// @calls(pixel_unshuffle)
PLAIT_MODULE(Lambda, PixelUnshuffle, std::int64_t downscale_factor);
/// @calls(channel_shuffle)
PLAIT_MODULE(Lambda, ChannelShuffle, std::int64_t groups);

/// `functional::pad` in each of its modes. `padding` is one width, or a pair for each of the last dimensions.
PLAIT_MODULE(Lambda, ZeroPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ZeroPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, ZeroPad3d, const Dims& padding);
PLAIT_MODULE(Lambda, ConstantPad1d, const Dims& padding, Scalar value);
PLAIT_MODULE(Lambda, ConstantPad2d, const Dims& padding, Scalar value);
PLAIT_MODULE(Lambda, ConstantPad3d, const Dims& padding, Scalar value);
PLAIT_MODULE(Lambda, ReflectionPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ReflectionPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, ReflectionPad3d, const Dims& padding);
PLAIT_MODULE(Lambda, ReplicationPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ReplicationPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, ReplicationPad3d, const Dims& padding);
PLAIT_MODULE(Lambda, CircularPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, CircularPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, CircularPad3d, const Dims& padding);

/// @calls(cross_entropy)
PLAIT_MODULE(Criterion, CrossEntropyLoss, const functional::CrossEntropyOptions& options = {});
/// @calls(nll_loss)
PLAIT_MODULE(Criterion, NLLLoss, const functional::NllLossOptions& options = {});
/// @calls(mse_loss) @without(weight)
PLAIT_MODULE(Criterion, MSELoss, const functional::DistanceLossOptions& options = {});
/// @calls(l1_loss) @without(weight)
PLAIT_MODULE(Criterion, L1Loss, const functional::DistanceLossOptions& options = {});
/// @calls(smooth_l1_loss)
PLAIT_MODULE(Criterion, SmoothL1Loss, const functional::SmoothL1LossOptions& options = {});
/// @calls(kl_div)
PLAIT_MODULE(Criterion, KLDivLoss, const functional::KlDivOptions& options = {});
/// @calls(binary_cross_entropy_with_logits)
PLAIT_MODULE(Criterion, BCEWithLogitsLoss, const functional::BinaryCrossEntropyOptions& options = {});
/// @calls(cosine_similarity)
PLAIT_MODULE(Criterion, CosineSimilarity, const functional::CosineSimilarityOptions& options = {});
/// @calls(pairwise_distance)
PLAIT_MODULE(Criterion, PairwiseDistance, const functional::PairwiseDistanceOptions& options = {});
/// @calls(binary_cross_entropy)
PLAIT_MODULE(Criterion, BCELoss, const functional::WeightedLossOptions& options = {});
/// @calls(huber_loss) @without(weight)
PLAIT_MODULE(Criterion, HuberLoss, const functional::HuberLossOptions& options = {});
/// @calls(poisson_nll_loss)
PLAIT_MODULE(Criterion, PoissonNLLLoss, const functional::PoissonNllLossOptions& options = {});
/// @calls(hinge_embedding_loss)
PLAIT_MODULE(Criterion, HingeEmbeddingLoss, const functional::HingeEmbeddingOptions& options = {});
/// @calls(soft_margin_loss)
PLAIT_MODULE(Criterion, SoftMarginLoss, const functional::ReductionOption& options = {});
/// @calls(multi_margin_loss)
PLAIT_MODULE(Criterion, MultiMarginLoss, const functional::MultiMarginOptions& options = {});
/// @calls(multilabel_margin_loss)
PLAIT_MODULE(Criterion, MultiLabelMarginLoss, const functional::ReductionOption& options = {});
/// @calls(multilabel_soft_margin_loss)
PLAIT_MODULE(Criterion, MultiLabelSoftMarginLoss, const functional::WeightedLossOptions& options = {});
/// @calls(gaussian_nll_loss)
PLAIT_MODULE(TripleCriterion, GaussianNLLLoss, const functional::GaussianNllLossOptions& options = {});
/// @calls(margin_ranking_loss)
PLAIT_MODULE(TripleCriterion, MarginRankingLoss, const functional::MarginOptions& options = {});
/// @calls(cosine_embedding_loss)
PLAIT_MODULE(TripleCriterion, CosineEmbeddingLoss, const functional::MarginOptions& options = {});
/// @calls(triplet_margin_loss)
PLAIT_MODULE(TripleCriterion, TripletMarginLoss, const functional::TripletMarginOptions& options = {});
/// @calls(triplet_margin_with_distance_loss) @unbound
PLAIT_MODULE(TripleCriterion, TripletMarginWithDistanceLoss, const functional::TripletDistanceOptions& options = {});

/// `dropout` in training, and nothing outside it.
class PLAIT_API Dropout : public Layer {
 public:
  PLAIT_HANDLE(Dropout);
  explicit Dropout(Number p = 0.5);
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

 protected:
  /// For its relatives, each of which calls another function.
  Dropout(Tensor (*drop)(const Tensor&, Number, Flag), Number p);

 private:
  Tensor (*drop_)(const Tensor&, Number, Flag);
  double p_;
};

/// The function of its name in training, and nothing outside it.
PLAIT_MODULE(Dropout, Dropout1d, Number p = 0.5);
PLAIT_MODULE(Dropout, Dropout2d, Number p = 0.5);
PLAIT_MODULE(Dropout, Dropout3d, Number p = 0.5);
PLAIT_MODULE(Dropout, AlphaDropout, Number p = 0.5);
PLAIT_MODULE(Dropout, FeatureAlphaDropout, Number p = 0.5);
#undef PLAIT_MODULE

}  // namespace plait::nn
