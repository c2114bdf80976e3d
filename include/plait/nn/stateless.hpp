#pragma once

// Layers and losses without weights. Each calls the function of its name with the options that it was made with.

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

#define PLAIT_MODULE(Base, Name, ...) \
  struct PLAIT_API Name : Base {      \
    PLAIT_HANDLE(Name);               \
    explicit Name(__VA_ARGS__);       \
  }

/// Returns its input.
PLAIT_MODULE(Lambda, Identity);
/// `flatten`, which unless told keeps the batch dimension.
PLAIT_MODULE(Lambda, Flatten, Dim start_dim = 1, Dim end_dim = -1);

/// The activations of `functional`, as layers.
PLAIT_MODULE(Lambda, ReLU);
PLAIT_MODULE(Lambda, LeakyReLU, Number negative_slope = 0.01);
PLAIT_MODULE(Lambda, ELU, Number alpha = 1);
PLAIT_MODULE(Lambda, GELU, functional::GeluOptions options = {});
PLAIT_MODULE(Lambda, SiLU);
PLAIT_MODULE(Lambda, Softplus, functional::SoftplusOptions options = {});
PLAIT_MODULE(Lambda, LogSigmoid);
PLAIT_MODULE(Lambda, Tanh);
PLAIT_MODULE(Lambda, Sigmoid);

/// `softmax` and `log_softmax` along `dim`. Without one they take the last of one or two dimensions, and throw
/// DimensionError for more, where PyTorch would take another.
PLAIT_MODULE(Lambda, Softmax, std::optional<Dim> dim = {});
PLAIT_MODULE(Lambda, LogSoftmax, std::optional<Dim> dim = {});

/// `max_pool2d`. Bare numbers in braces are refused as options, as they are by the function.
struct PLAIT_API MaxPool2d : Lambda {
  PLAIT_HANDLE(MaxPool2d);
  explicit MaxPool2d(const Dims& kernel_size, const functional::MaxPoolOptions& options = {});
  template <Integer T>
  MaxPool2d(const Dims&, std::initializer_list<T>) = delete;
};
/// `avg_pool2d`. Bare numbers in braces are refused as options, as they are by the function.
struct PLAIT_API AvgPool2d : Lambda {
  PLAIT_HANDLE(AvgPool2d);
  explicit AvgPool2d(const Dims& kernel_size, const functional::AvgPoolOptions& options = {});
  template <Integer T>
  AvgPool2d(const Dims&, std::initializer_list<T>) = delete;
};
/// `adaptive_avg_pool2d`.
PLAIT_MODULE(Lambda, AdaptiveAvgPool2d, const Dims& output_size);
/// `interpolate`.
PLAIT_MODULE(Lambda, Upsample, const functional::InterpolateOptions& options);

/// `functional::pad` in each of its modes. `padding` is one width, or a pair for each of the last dimensions.
PLAIT_MODULE(Lambda, ZeroPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ZeroPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, ConstantPad1d, const Dims& padding, Scalar value);
PLAIT_MODULE(Lambda, ConstantPad2d, const Dims& padding, Scalar value);
PLAIT_MODULE(Lambda, ReflectionPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ReflectionPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, ReplicationPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, ReplicationPad2d, const Dims& padding);
PLAIT_MODULE(Lambda, CircularPad1d, const Dims& padding);
PLAIT_MODULE(Lambda, CircularPad2d, const Dims& padding);

/// The losses of `functional`, and `cosine_similarity`, as modules.
PLAIT_MODULE(Criterion, CrossEntropyLoss, const functional::CrossEntropyOptions& options = {});
PLAIT_MODULE(Criterion, NLLLoss, const functional::NllLossOptions& options = {});
PLAIT_MODULE(Criterion, MSELoss, const functional::DistanceLossOptions& options = {});
PLAIT_MODULE(Criterion, L1Loss, const functional::DistanceLossOptions& options = {});
PLAIT_MODULE(Criterion, SmoothL1Loss, const functional::SmoothL1LossOptions& options = {});
PLAIT_MODULE(Criterion, KLDivLoss, const functional::KlDivOptions& options = {});
PLAIT_MODULE(Criterion, BCEWithLogitsLoss, const functional::BinaryCrossEntropyOptions& options = {});
PLAIT_MODULE(Criterion, CosineSimilarity, const functional::CosineSimilarityOptions& options = {});
#undef PLAIT_MODULE

/// `dropout` in training, and nothing outside it.
class PLAIT_API Dropout : public Layer {
 public:
  PLAIT_HANDLE(Dropout);
  explicit Dropout(Number p = 0.5);
  [[nodiscard]] Tensor forward(const Tensor& x) const override;
  [[nodiscard]] std::string extra_repr() const override;

 private:
  double p_;
};

}  // namespace plait::nn
