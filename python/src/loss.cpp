// The losses of plait.nn.functional. PyTorch's deprecated `size_average` and `reduce` are left out, so whatever follows
// them there is keyword-only here.

#include "define.hpp"

namespace plait::python {
namespace {

using Reduction = std::string_view;

/// Broadcasting `[n, 1]` with `[n]` is a common slip, which trains to a wrong answer.
void warn_if_shapes_differ(const char* operation, In input, In target) {
  if (input.shape() == target.shape()) return;
  const HoldGil gil;
  if (PyErr_WarnFormat(PyExc_UserWarning, 1,
                       "%s: the target size %s differs from the input size %s, so they broadcast; make them equal",
                       operation, to_string(target.shape()).c_str(), to_string(input.shape()).c_str()) != 0)
    throw nb::python_error();
}

}  // namespace

void bind_losses(Operations& operations) {
  namespace F = nn::functional;
  const auto weight = "weight"_a = nb::none();
  const auto reduction = "reduction"_a = "mean";
  const auto ignore_index = "ignore_index"_a = -100;
  operations.function(
      "cross_entropy", "`nll_loss` of `log_softmax`. A floating `target` holds each class's probability.",
      +[](In x, In target, Maybe<Tensor> weight, Dim ignored, Reduction reduction, Number smoothing) {
        return F::cross_entropy(x, target, {weight.value_or(Tensor()), ignored, reduction, smoothing});
      },
      "input"_a, "target"_a, weight, nb::kw_only(), ignore_index, reduction, "label_smoothing"_a = 0.0);
  operations.function(
      "nll_loss", "Minus the log-probability that `input` gives each target class.",
      +[](In x, In target, Maybe<Tensor> weight, Dim ignored, Reduction reduction) {
        return F::nll_loss(x, target, {weight.value_or(Tensor()), ignored, reduction});
      },
      "input"_a, "target"_a, weight, nb::kw_only(), ignore_index, reduction);
  operations.function(
      "mse_loss", "The squares of `input - target`. With a `weight`, a mean divides by its sum.",
      +[](In x, In target, Reduction reduction, Maybe<Tensor> weight) {
        warn_if_shapes_differ("mse_loss", x, target);
        return F::mse_loss(x, target, {reduction, weight.value_or(Tensor())});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, weight);
  operations.function(
      "l1_loss", "The magnitudes of `input - target`. With a `weight`, a mean divides by its sum.",
      +[](In x, In target, Reduction reduction, Maybe<Tensor> weight) {
        warn_if_shapes_differ("l1_loss", x, target);
        return F::l1_loss(x, target, {reduction, weight.value_or(Tensor())});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, weight);
  operations.function(
      "smooth_l1_loss",
      "For each magnitude `d` of `input - target`, `d * d / (2 * beta)` below `beta`, else `d - beta / 2`.",
      +[](In x, In target, Reduction reduction, Number beta) {
        warn_if_shapes_differ("smooth_l1_loss", x, target);
        return F::smooth_l1_loss(x, target, {reduction, beta});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, "beta"_a = 1.0);
  operations.function(
      "kl_div", "`target * (log(target) - input)`. The reduction `'batchmean'` gives the mean divergence of a batch.",
      +[](In x, In target, Reduction reduction, bool log_target) {
        return F::kl_div(x, target, {reduction, log_target});
      },
      "input"_a, "target"_a, nb::kw_only(), reduction, "log_target"_a = false);
  operations.function(
      "binary_cross_entropy_with_logits",
      "The cross-entropy of `sigmoid(input)`, without overflow. `pos_weight` multiplies the positive class's term.",
      +[](In x, In target, Maybe<Tensor> weight, Reduction reduction, Maybe<Tensor> pos_weight) {
        return F::binary_cross_entropy_with_logits(
            x, target, {weight.value_or(Tensor()), reduction, pos_weight.value_or(Tensor())});
      },
      "input"_a, "target"_a, weight, nb::kw_only(), reduction, "pos_weight"_a = nb::none());
}

}  // namespace plait::python
