#include <plait/ops/reduction.hpp>

#include "define.hpp"

namespace plait::python {
namespace {

using Along = const Dims&;

template <Tensor (*spread)(In, Along, VarianceOptions)>
void bind_unbiased(Operations& operations, const char* name) {
  const char* doc = "With a `correction` of 1 if `unbiased`, and else of 0.";
  operations.both(
      name, doc,
      +[](In x, Along dims, bool unbiased, bool keepdim) {
        return spread(x, dims, {unbiased ? 1 : 0, keepdim});
      },
      "input"_a, "dim"_a = nb::none(), "unbiased"_a = true, "keepdim"_a = false);
  operations.both(
      name, doc, +[](In x, bool unbiased) { return spread(x, {}, {unbiased ? 1 : 0}); }, "input"_a, "unbiased"_a);
}

template <Tensor (*values)(In, Along, Flag), ValuesAndIndices (*with_indices)(In, Dim, Flag)>
void bind_extreme(Operations& operations, const char* name, const char* doc, Tensor (*of_two)(In, In)) {
  operations.both(
      name, doc, +[](In x, Dim dim, bool keepdim) { return Extremes{with_indices(x, dim, keepdim)}; }, "input"_a,
      "dim"_a, "keepdim"_a = false);
  operations.both(
      name, "The values alone, of everything or along a sequence of dimensions.",
      +[](In x, Along dims, bool keepdim) { return values(x, dims, keepdim); }, "input"_a, "dim"_a = nb::none(),
      "keepdim"_a = false);
  operations.both(
      name, "A plain pair with `return_indices`, and the values alone without.",
      +[](In x, Dim dim, bool keepdim, bool return_indices) -> std::variant<Tensor, ValuesAndIndices> {
        if (return_indices) return with_indices(x, dim, keepdim);
        return values(x, std::int64_t{dim}, keepdim);
      },
      "input"_a, "dim"_a, "keepdim"_a = false, nb::kw_only(), "return_indices"_a);
  operations.both(name, "Of two tensors, elementwise.", of_two, "input"_a, "other"_a);
}

/// No dimensions means all of them to the library, but in PyTorch's `all` and `any` only None does.
template <Tensor (Tensor::*test)(Along, Flag) const>
void bind_truth(Operations& operations, const char* name, const char* doc) {
  operations.both(
      name, doc,
      +[](In x, Maybe<Dims> dims, bool keepdim) {
        return dims && dims->empty() ? (x.unsqueeze(0).*test)(0, false) : (x.*test)(dims.value_or(Dims()), keepdim);
      },
      "input"_a, "dim"_a = nb::none(), "keepdim"_a = false);
}

Tensor any_norm(In x, Maybe<std::variant<double, std::string_view>> p, Along dims, bool keepdim, Maybe<DType> dtype) {
  const auto* name = p ? std::get_if<std::string_view>(&*p) : nullptr;
  if (name != nullptr && *name != "fro") fail<ValueError>(R"(norm: p must be a number or "fro", not "{}")", *name);
  return norm(x, p && name == nullptr ? std::get<double>(*p) : 2, dims, keepdim, {dtype});
}

}  // namespace

void bind_reduction(Operations& operations) {
  bind_unbiased<var>(operations, "var");
  bind_unbiased<plait::std>(operations, "std");
  bind_extreme<max, max_with_indices>(
      operations, "max",
      "The largest values along `dim` and their places, as a pair that also serves as the values. NaN wins.", max);
  bind_extreme<min, min_with_indices>(
      operations, "min",
      "The least values along `dim` and their places, as a pair that also serves as the values. NaN wins.", min);
  bind_truth<&Tensor::all>(operations, "all", "Whether every element is non-zero.");
  bind_truth<&Tensor::any>(operations, "any", "Whether any element is non-zero.");

  const auto dtype = "dtype"_a = nb::none();
  operations.both("norm", "The `p`-norm of the elements.", &any_norm, "input"_a, "p"_a.none() = "fro",
                  "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), dtype);
  operations.both(
      "softmax", "`exp(input)`, scaled to add up to 1 along `dim`.",
      +[](In x, Maybe<Dim> dim, Maybe<DType> dtype) { return softmax(x, dim.value_or(-1), {dtype}); }, "input"_a,
      "dim"_a = -1, dtype);
  operations.both(
      "log_softmax", "`log(softmax(input))`, without its underflow.",
      +[](In x, Maybe<Dim> dim, Maybe<DType> dtype) { return log_softmax(x, dim.value_or(-1), {dtype}); }, "input"_a,
      "dim"_a = -1, dtype);
}

}  // namespace plait::python
