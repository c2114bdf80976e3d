// The losses that warn in Python when their operands broadcast.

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
}

}  // namespace plait::python
