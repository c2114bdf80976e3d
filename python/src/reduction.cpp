#include "core/fail.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

using Along = const Dims&;

template <Tensor (*total)(In, Along, Flag, DTypeOption)>
void bind_total(Operations& operations, const char* name, const char* doc) {
  operations.both(
      name, doc, +[](In x, Along dims, bool keepdim, Maybe<DType> dtype) { return total(x, dims, keepdim, {dtype}); },
      "input"_a, "dim"_a = nb::none(), "keepdim"_a = false, nb::kw_only(), "dtype"_a = nb::none());
}

void bind_plain(Operations& operations, const char* name, const char* doc, Tensor (*reduce)(In, Along, bool)) {
  operations.both(name, doc, reduce, "input"_a, "dim"_a = nb::none(), "keepdim"_a = false);
}

template <Tensor (*spread)(In, Along, VarianceOptions)>
void bind_spread(Operations& operations, const char* name, const char* doc) {
  operations.both(
      name, doc,
      +[](In x, Along dims, Maybe<Number> correction, bool keepdim) {
        return spread(x, dims, {correction.value_or(1), keepdim});
      },
      "input"_a, "dim"_a = nb::none(), nb::kw_only(), "correction"_a = nb::none(), "keepdim"_a = false);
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
  bind_plain(operations, name, "The values alone, of everything or along a sequence of dimensions.",
             [](In x, Along dims, bool keepdim) { return values(x, dims, keepdim); });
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
  bind_total<sum>(operations, "sum", "The sum along `dim`, or of everything. Integers and bools give int64.");
  bind_total<prod>(operations, "prod", "The product along `dim`, or of everything. Integers and bools give int64.");
  bind_total<mean>(operations, "mean", "The mean along `dim`, or of everything. That of nothing is NaN.");
  bind_spread<var>(operations, "var", "The variance, with `correction` (1 unless told) taken from the count.");
  bind_spread<plait::std>(operations, "std", "The square root of `var`.");

  bind_extreme<max, max_with_indices>(
      operations, "max",
      "The largest values along `dim` and their places, as a pair that also serves as the values. NaN wins.", max);
  bind_extreme<min, min_with_indices>(
      operations, "min",
      "The least values along `dim` and their places, as a pair that also serves as the values. NaN wins.", min);
  bind_plain(operations, "amax", "The largest values; ties share the gradient.",
             [](In x, Along dims, bool keepdim) { return amax(x, dims, keepdim); });
  bind_plain(operations, "amin", "The least values; ties share the gradient.",
             [](In x, Along dims, bool keepdim) { return amin(x, dims, keepdim); });
  bind_plain(operations, "logsumexp", "`log(sum(exp(input)))` without overflow.",
             [](In x, Along dims, bool keepdim) { return logsumexp(x, dims, keepdim); });
  bind_truth<&Tensor::all>(operations, "all", "Whether every element is non-zero.");
  bind_truth<&Tensor::any>(operations, "any", "Whether any element is non-zero.");

  const auto dim = "dim"_a = nb::none();
  const auto keepdim = "keepdim"_a = false;
  const auto dtype = "dtype"_a = nb::none();
  operations.both(
      "argmax", "The place of the first NaN, else of the first of the largest.",
      +[](In x, Maybe<Dim> dim, bool keepdim) { return argmax(x, dim, keepdim); }, "input"_a, dim, keepdim);
  operations.both(
      "argmin", "The place of the first NaN, else of the first of the least.",
      +[](In x, Maybe<Dim> dim, bool keepdim) { return argmin(x, dim, keepdim); }, "input"_a, dim, keepdim);
  operations.both("norm", "The `p`-norm of the elements.", &any_norm, "input"_a, "p"_a.none() = "fro", dim, keepdim,
                  nb::kw_only(), dtype);
  operations.both("count_nonzero", "How many elements are not zero.", &count_nonzero, "input"_a, dim);
  operations.both("trace", "The sum of a matrix's diagonal.", &trace, "input"_a);
  const char* doc = "The middle element, or the lower of the two; NaN if there is one.";
  operations.both(
      "median", doc, +[](In x) { return median(x); }, "input"_a);
  operations.both(
      "median", doc, +[](In x, Dim dim, bool keepdim) { return median(x, dim, keepdim); }, "input"_a, "dim"_a, keepdim);
  operations.both(
      "quantile", "The value that a share `q` of the elements lie below. A vector `q` becomes the first dimension.",
      +[](In x, const Operand& q, Maybe<Dim> dim, bool keepdim, std::string_view how) {
        return quantile(x, q, dim, keepdim, {how});
      },
      "input"_a, "q"_a, dim, keepdim, nb::kw_only(), "interpolation"_a = "linear");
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
