#include <plait/nn/stateless.hpp>

#include "nn/module_state.hpp"
#include "nn/text.hpp"
#include "primitives/common.hpp"

namespace plait::nn {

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

namespace {

Lambda builtin(std::function<Tensor(In)> function, std::string description = {}) {
  return {std::make_shared<detail::ClosureOf<std::function<Tensor(In)>, 1>>(std::move(function)),
          std::move(description)};
}

Lambda padder(int places, const Dims& padding, const char* mode, Scalar value = 0) {
  Shape widths(padding.begin(), padding.end());
  if (padding.size() == 1) widths.resize(2 * places, padding[0]);
  if (std::ssize(widths) != 2 * places)
    fail<ValueError>("padding must be one width or {}, not {}", 2 * places, padding);
  return builtin([=](In x) { return F::pad(x, widths, {mode, value}); }, text("{}", widths));
}

std::string dim_text(std::optional<Dim> dim) { return dim ? text("dim={}", int64_t{*dim}) : ""; }

}  // namespace

Lambda::Lambda(std::shared_ptr<detail::Closure> function, std::string description)
    : description_(std::move(description)) {
  if (!function) fail<ValueError>("Lambda: the function is empty");
  detail::ModuleState::of(*this).function = std::move(function);
}

Tensor Lambda::forward(In x) const { return (*detail::ModuleState::of(*this).function)(x, {}); }

Identity::Identity() : Lambda(builtin([](In x) { return x; })) {}
Flatten::Flatten(Dim start_dim, Dim end_dim) : Lambda(builtin([=](In x) { return flatten(x, start_dim, end_dim); })) {}

ReLU::ReLU() : Lambda(builtin([](In x) { return relu(x); })) {}
LeakyReLU::LeakyReLU(Number negative_slope)
    : Lambda(builtin([=](In x) { return leaky_relu(x, negative_slope); },
                     text("negative_slope={}", double{negative_slope}))) {}
ELU::ELU(Number alpha) : Lambda(builtin([=](In x) { return F::elu(x, alpha); }, text("alpha={}", double{alpha}))) {}
GELU::GELU(F::GeluOptions options)
    : Lambda(builtin([kept = Kept(options, &F::GeluOptions::approximate)](In x) { return F::gelu(x, kept); },
                     text("approximate={}", options.approximate))) {}
SiLU::SiLU() : Lambda(builtin(F::silu)) {}
Softplus::Softplus(F::SoftplusOptions options)
    : Lambda(builtin([=](In x) { return F::softplus(x, options); }, text("beta={}", options.beta))) {}
LogSigmoid::LogSigmoid() : Lambda(builtin(F::logsigmoid)) {}
Tanh::Tanh() : Lambda(builtin([](In x) { return tanh(x); })) {}
Sigmoid::Sigmoid() : Lambda(builtin([](In x) { return sigmoid(x); })) {}
Softmax::Softmax(std::optional<Dim> dim) : Lambda(builtin([=](In x) { return F::softmax(x, dim); }, dim_text(dim))) {}
LogSoftmax::LogSoftmax(std::optional<Dim> dim)
    : Lambda(builtin([=](In x) { return F::log_softmax(x, dim); }, dim_text(dim))) {}

MaxPool2d::MaxPool2d(const Dims& kernel_size, const F::MaxPoolOptions& options)
    : Lambda(
          builtin([=](In x) { return F::max_pool2d(x, kernel_size, options); }, text("kernel_size={}", kernel_size))) {}
AvgPool2d::AvgPool2d(const Dims& kernel_size, const F::AvgPoolOptions& options)
    : Lambda(
          builtin([=](In x) { return F::avg_pool2d(x, kernel_size, options); }, text("kernel_size={}", kernel_size))) {}
AdaptiveAvgPool2d::AdaptiveAvgPool2d(const Dims& output_size)
    : Lambda(
          builtin([=](In x) { return F::adaptive_avg_pool2d(x, output_size); }, text("output_size={}", output_size))) {}
Upsample::Upsample(const F::InterpolateOptions& options)
    : Lambda(builtin([kept = Kept(options, &F::InterpolateOptions::mode)](In x) { return F::interpolate(x, kept); },
                     text("mode={}", options.mode))) {}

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

template <class Options>
Criterion::Criterion(Tensor (*loss)(In, In, const Options&), Options options) {
  // The function holds no tensor, so that it serves a clone too.
  if constexpr (requires { options.weight; }) weight_ = &register_buffer("weight", std::exchange(options.weight, {}));
  if constexpr (requires { options.pos_weight; })
    pos_weight_ = &register_buffer("pos_weight", std::exchange(options.pos_weight, {}));
  function_ = [loss, kept = Kept(options, &Options::reduction)]([[maybe_unused]] const Criterion& self, In input,
                                                                In target) {
    Options all = kept;
    if constexpr (requires { all.weight; }) all.weight = *self.weight_;
    if constexpr (requires { all.pos_weight; }) all.pos_weight = *self.pos_weight_;
    return loss(input, target, all);
  };
}

CrossEntropyLoss::CrossEntropyLoss(const F::CrossEntropyOptions& options) : Criterion(F::cross_entropy, options) {}
NLLLoss::NLLLoss(const F::NllLossOptions& options) : Criterion(F::nll_loss, options) {}
MSELoss::MSELoss(const F::DistanceLossOptions& options) : Criterion(F::mse_loss, options) {}
L1Loss::L1Loss(const F::DistanceLossOptions& options) : Criterion(F::l1_loss, options) {}
SmoothL1Loss::SmoothL1Loss(const F::SmoothL1LossOptions& options) : Criterion(F::smooth_l1_loss, options) {}
KLDivLoss::KLDivLoss(const F::KlDivOptions& options) : Criterion(F::kl_div, options) {}
BCEWithLogitsLoss::BCEWithLogitsLoss(const F::BinaryCrossEntropyOptions& options)
    : Criterion(F::binary_cross_entropy_with_logits, options) {}
CosineSimilarity::CosineSimilarity(const F::CosineSimilarityOptions& options) {
  function_ = [=](const Criterion&, In a, In b) { return F::cosine_similarity(a, b, options); };
}

Dropout::Dropout(Number p) : p_(p) { check_probability("Dropout", "p", p_); }
Tensor Dropout::forward(In x) const { return F::dropout(x, p_, is_training()); }
std::string Dropout::extra_repr() const { return text("p={}", p_); }

}  // namespace plait::nn
