#include <plait/nn/stateless.hpp>

#include "nn/text.hpp"
#include "ops/common.hpp"

namespace plait::nn {
namespace {

namespace F = functional;

/// Options together with the text that one of their members views, which the caller's string need not outlive.
template <class Options>
class Kept {
 public:
  Kept(const Options& options, std::string_view Options::*member)
      : options_(options), member_(member), text_(options.*member) {}
  operator Options() const {
    Options options = options_;
    options.*member_ = text_;
    return options;
  }

 private:
  Options options_;
  std::string_view Options::*member_;
  std::string text_;
};

Lambda padder(int places, const Dims& padding, const char* mode, Scalar value = 0) {
  Shape widths(padding.begin(), padding.end());
  if (padding.size() == 1) widths.resize(2 * places, padding[0]);
  if (std::ssize(widths) != 2 * places)
    fail<ValueError>("padding must be one width or {}, not {}", 2 * places, padding);
  return Lambda([=](In x) { return F::pad(x, widths, {mode, value}); }, text("{}", widths));
}

template <class Options>
std::function<Tensor(In, In)> with_options(Tensor (*loss)(In, In, const Options&), const Options& options) {
  return [loss, kept = Kept(options, &Options::reduction)](In input, In target) { return loss(input, target, kept); };
}

/// Makes the weights buffers of `module`, so that they move with it.
template <class Options>
Options with_weight_in(const Module& module, Options options) {
  options.weight = module.register_buffer("weight", options.weight);
  if constexpr (requires { options.pos_weight; })
    options.pos_weight = module.register_buffer("pos_weight", options.pos_weight);
  return options;
}

}  // namespace

Lambda::Lambda(std::function<Tensor(In)> function, std::string description)
    : function_(std::move(function)), description_(std::move(description)) {
  if (!function_) fail<ValueError>("Lambda: the function is empty");
}

Identity::Identity() : Lambda([](In x) { return x; }) {}
Flatten::Flatten(Dim start_dim, Dim end_dim) : Lambda([=](In x) { return flatten(x, start_dim, end_dim); }) {}

ReLU::ReLU() : Lambda([](In x) { return relu(x); }) {}
LeakyReLU::LeakyReLU(Number negative_slope)
    : Lambda([=](In x) { return leaky_relu(x, negative_slope); }, text("negative_slope={}", double{negative_slope})) {}
ELU::ELU(Number alpha) : Lambda([=](In x) { return F::elu(x, alpha); }, text("alpha={}", double{alpha})) {}
GELU::GELU(F::GeluOptions options)
    : Lambda([kept = Kept(options, &F::GeluOptions::approximate)](In x) { return F::gelu(x, kept); },
             text("approximate={}", options.approximate)) {}
SiLU::SiLU() : Lambda(F::silu) {}
Softplus::Softplus(F::SoftplusOptions options)
    : Lambda([=](In x) { return F::softplus(x, options); }, text("beta={}", options.beta)) {}
LogSigmoid::LogSigmoid() : Lambda(F::logsigmoid) {}
Tanh::Tanh() : Lambda([](In x) { return tanh(x); }) {}
Sigmoid::Sigmoid() : Lambda([](In x) { return sigmoid(x); }) {}
Softmax::Softmax(Dim dim) : Lambda([=](In x) { return softmax(x, dim); }, text("dim={}", int64_t{dim})) {}
LogSoftmax::LogSoftmax(Dim dim) : Lambda([=](In x) { return log_softmax(x, dim); }, text("dim={}", int64_t{dim})) {}

MaxPool2d::MaxPool2d(const Dims& kernel_size, const F::MaxPoolOptions& options)
    : Lambda([=](In x) { return F::max_pool2d(x, kernel_size, options); }, text("kernel_size={}", kernel_size)) {}
AvgPool2d::AvgPool2d(const Dims& kernel_size, const F::AvgPoolOptions& options)
    : Lambda([=](In x) { return F::avg_pool2d(x, kernel_size, options); }, text("kernel_size={}", kernel_size)) {}
AdaptiveAvgPool2d::AdaptiveAvgPool2d(const Dims& output_size)
    : Lambda([=](In x) { return F::adaptive_avg_pool2d(x, output_size); }, text("output_size={}", output_size)) {}
Upsample::Upsample(const F::InterpolateOptions& options)
    : Lambda([kept = Kept(options, &F::InterpolateOptions::mode)](In x) { return F::interpolate(x, kept); },
             text("mode={}", options.mode)) {}

ZeroPad1d::ZeroPad1d(const Dims& padding) : Lambda(padder(1, padding, "constant")) {}
ZeroPad2d::ZeroPad2d(const Dims& padding) : Lambda(padder(2, padding, "constant")) {}
ConstantPad1d::ConstantPad1d(const Dims& padding, Scalar value) : Lambda(padder(1, padding, "constant", value)) {}
ConstantPad2d::ConstantPad2d(const Dims& padding, Scalar value) : Lambda(padder(2, padding, "constant", value)) {}
ReflectionPad1d::ReflectionPad1d(const Dims& padding) : Lambda(padder(1, padding, "reflect")) {}
ReflectionPad2d::ReflectionPad2d(const Dims& padding) : Lambda(padder(2, padding, "reflect")) {}
ReplicationPad1d::ReplicationPad1d(const Dims& padding) : Lambda(padder(1, padding, "replicate")) {}
ReplicationPad2d::ReplicationPad2d(const Dims& padding) : Lambda(padder(2, padding, "replicate")) {}
CircularPad1d::CircularPad1d(const Dims& padding) : Lambda(padder(1, padding, "circular")) {}
CircularPad2d::CircularPad2d(const Dims& padding) : Lambda(padder(2, padding, "circular")) {}

CrossEntropyLoss::CrossEntropyLoss(const F::CrossEntropyOptions& options) {
  function_ = with_options(F::cross_entropy, with_weight_in(*this, options));
}
NLLLoss::NLLLoss(const F::NllLossOptions& options) {
  function_ = with_options(F::nll_loss, with_weight_in(*this, options));
}
MSELoss::MSELoss(const F::DistanceLossOptions& options) {
  function_ = with_options(F::mse_loss, with_weight_in(*this, options));
}
L1Loss::L1Loss(const F::DistanceLossOptions& options) {
  function_ = with_options(F::l1_loss, with_weight_in(*this, options));
}
SmoothL1Loss::SmoothL1Loss(const F::SmoothL1LossOptions& options) {
  function_ = with_options(F::smooth_l1_loss, options);
}
KLDivLoss::KLDivLoss(const F::KlDivOptions& options) { function_ = with_options(F::kl_div, options); }
BCEWithLogitsLoss::BCEWithLogitsLoss(const F::BinaryCrossEntropyOptions& options) {
  function_ = with_options(F::binary_cross_entropy_with_logits, with_weight_in(*this, options));
}
CosineSimilarity::CosineSimilarity(const F::CosineSimilarityOptions& options) {
  function_ = [=](In a, In b) { return F::cosine_similarity(a, b, options); };
}

Dropout::Dropout(Number p) : p_(p) { check_probability("Dropout", "p", p_); }
Tensor Dropout::forward(In x) const { return F::dropout(x, p_, is_training()); }
std::string Dropout::extra_repr() const { return text("p={}", p_); }

}  // namespace plait::nn
