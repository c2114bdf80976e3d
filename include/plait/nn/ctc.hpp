#pragma once

#include <cstdint>
#include <string>

#include <plait/nn/module.hpp>

namespace plait::nn {
namespace functional {

struct CtcLossOptions {
  /// The class that stands for no label.
  std::int64_t blank = 0;
  /// `"sum"`, `"none"`, or `"mean"`, which first divides each loss by the length of its target.
  std::string reduction = "mean";
  /// Gives 0 instead of infinity where an input is too short for its target.
  bool zero_infinity = false;
};

/// Connectionist temporal classification: minus the log-probability of each target, summed over its alignments.
/// `log_probs` is `[steps, batch, classes]` or `[steps, classes]`. `targets` is `[batch, longest]`, or all the targets
/// end to end. The lengths are integers, one for each sequence. An infinite loss has a gradient of zero. @unbound
[[nodiscard]] PLAIT_API Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                                        const Tensor& target_lengths, const CtcLossOptions& options = {});

}  // namespace functional

/// `ctc_loss` as a module.
class CTCLoss : public Module {
 public:
  PLAIT_HANDLE(CTCLoss);
  explicit CTCLoss(functional::CtcLossOptions options = {}) : options_(std::move(options)) {}
  /// The loss of `log_probs` against `targets`.
  [[nodiscard]] Tensor forward(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                               const Tensor& target_lengths) const {
    return functional::ctc_loss(log_probs, targets, input_lengths, target_lengths, options_);
  }
  Tensor operator()(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                    const Tensor& target_lengths) const {
    return forward(log_probs, targets, input_lengths, target_lengths);
  }

 private:
  functional::CtcLossOptions options_;
};

}  // namespace plait::nn
