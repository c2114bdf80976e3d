// The elementwise operations, activations and losses that Python calls differently from C++.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <plait/nn/activation.hpp>
#include <plait/nn/loss.hpp>
#include <plait/nn/margin_loss.hpp>
#include <plait/ops/floating.hpp>
#include <plait/ops/gamma.hpp>
#include <plait/ops/math.hpp>

#include "layer_calls.hpp"
#include "nn/shared_pointwise.hpp"
#include "primitives/support/arguments.hpp"

namespace plait::python {
namespace {

using Ends = const std::vector<std::int64_t>&;

template <class... Arguments>
Tensor tensor_from_call(const char* what, nb::handle function, const Arguments&... arguments) {
  const nb::object result = function(arguments...);
  const Tensor* tensor = tensor_in(result);
  if (tensor == nullptr) fail<TypeError>("{} must return a tensor, not {}", what, nb::inst_name(result).c_str());
  return *tensor;
}

/// With the layers of a Python module, whose hooks so run.
nn::AdaptiveSoftmax adaptive_softmax(Ends ends, nb::handle head, nb::handle tail) {
  if (ends.size() < 2) fail<ValueError>("AdaptiveLogSoftmaxWithLoss: needs a cutoff");
  return {ends, [head](In x) { return tensor_from_call("head", head, x); },
          [tail](std::int64_t cluster, In x) { return tensor_from_call("tail", nb::object(tail[cluster]), x); }};
}

void bind_elementwise(TensorClass& type, Operations& operations) {
  type.def_prop_ro(
      "real", [](In x) { return real(x); }, "The tensor itself, since every dtype is real.");
  operations.function(
      "real", "`input` itself, since every dtype is real.", +[](In x) { return real(x); }, "input"_a);

  operations.function(
      "xlogy_", "`xlogy`, in place.",
      +[](In x, const Operand& other) {
        check_floating("xlogy_", x.dtype());
        return run_layer(x, true, [&](In x) { return xlogy(x, other); });
      },
      "input"_a, "other"_a);

  const char* doc = "The `n`th derivative of `digamma`, for `n` from 0 to 170.";
  operations.function(
      "polygamma", doc, +[](Dim n, In x) { return polygamma(n, x); }, "n"_a, "input"_a);
  operations.method(
      "polygamma", doc, +[](In x, Dim n) { return polygamma(n, x); }, "input"_a, "n"_a);
  operations.method(
      "polygamma_", "`polygamma`, in place.",
      +[](In x, Dim n) {
        check_floating("polygamma_", x.dtype());
        return run_layer(x, true, [n](In x) { return polygamma(n, x); });
      },
      "input"_a, "n"_a);

  const auto draw = [](In x, Number lower, Number upper, bool training, Maybe<Generator> generator) {
    return nn::functional::rrelu(x, {lower, upper, training, generator});
  };
  const nn::functional::RReluOptions defaults;
  operations.function("rrelu", "`nn.functional.rrelu`, with a generator.", +draw, "input"_a, "lower"_a = defaults.lower,
                      "upper"_a = defaults.upper, "training"_a = false, "generator"_a = nb::none());
}

void bind_layer_parts(nb::module_ module) {
  module.def("chosen_reduction", &chosen_reduction);
  module.def("softmax_of_channels", &nn::softmax_of_channels, nb::call_guard<MayReleaseGil>());
  module.def(
      "linear_cross_entropy",
      [](In input, In table, In target, Maybe<Tensor> bias, Maybe<Tensor> weight, std::string_view reduction,
         Maybe<Dim> ignored, Number smoothing, Maybe<Dim> rows) {
        return nn::functional::linear_cross_entropy(
            input, table, target,
            {bias.value_or(Tensor()), weight.value_or(Tensor()), reduction, ignored, smoothing, rows});
      },
      nb::call_guard<MayReleaseGil>());
  module.def("adaptive_ends", &nn::AdaptiveSoftmax::ends_of);
  module.def("adaptive_width", &nn::AdaptiveSoftmax::width_of);
  module.def("adaptive_loss", [](Ends ends, nb::handle head, nb::handle tail, In input, In target) {
    const auto [output, loss] = adaptive_softmax(ends, head, tail).of_targets(input, target);
    return std::pair(output, loss);
  });
  module.def("adaptive_log_prob", [](Ends ends, nb::handle head, nb::handle tail, In input) {
    return adaptive_softmax(ends, head, tail).log_prob(input);
  });
  module.def("adaptive_predict", [](Ends ends, nb::handle head, nb::handle tail, In input) {
    return adaptive_softmax(ends, head, tail).predict(input);
  });
}

}  // namespace

std::string_view chosen_reduction(Maybe<bool> size_average, Maybe<bool> reduce, std::string_view reduction) {
  if (!size_average && !reduce) return reduction;
  if (reduction == "batchmean") fail<ValueError>(R"(size_average and reduce cannot go with reduction="batchmean")");
  const char* chosen = !reduce.value_or(true) ? "none" : size_average.value_or(true) ? "mean" : "sum";
  const HoldGil gil;
  if (PyErr_WarnFormat(PyExc_UserWarning, 1, "size_average and reduce are deprecated; use reduction=\"%s\"", chosen) !=
      0)
    throw nb::python_error();
  return chosen;
}

void bind_pointwise(TensorClass& type, Operations& operations, Operations& functional) {
  bind_elementwise(type, operations);
  bind_layer_parts(operations.submodule("layers", "plait._core.layers").module());
  functional.function(
      "triplet_margin_with_distance_loss", "`triplet_margin_loss` with any distance; `pairwise_distance` unless told.",
      +[](In anchor, In positive, In negative, nb::handle distance, Number margin, bool swap, std::string_view kind) {
        nn::functional::TripletDistanceOptions options{{}, margin, swap, kind};
        if (!distance.is_none())
          options.distance_function = [distance](In a, In b) {
            return tensor_from_call("distance_function", distance, a, b);
          };
        return nn::functional::triplet_margin_with_distance_loss(anchor, positive, negative, options);
      },
      "anchor"_a, "positive"_a, "negative"_a, nb::kw_only(), "distance_function"_a = nb::none(), "margin"_a = 1.0,
      "swap"_a = false, "reduction"_a = "mean");
}

}  // namespace plait::python
