#include "define.hpp"

namespace plait::python {
namespace {

using Other = const Operand&;

template <class Source>
void bind_scatter(Operations& operations, const char* source_name) {
  operations.with_in_place(
      "scatter",
      "A copy with, for `dim` 1, `out[i][index[i][j]] = src[i][j]`. Of repeated indices the last wins, unless `reduce` "
      "is "
      "'add' or 'multiply'.",
      +[](In x, Dim dim, In index, Source source, Maybe<std::string_view> reduce) {
        return scatter(x, dim, index, source, {reduce.value_or("")});
      },
      +[](In x, Dim dim, In index, Source source, Maybe<std::string_view> reduce) -> In {
        return x.scatter_(dim, index, source, {reduce.value_or("")});
      },
      "input"_a, "dim"_a, "index"_a, nb::arg(source_name), nb::kw_only(), "reduce"_a = nb::none());
}

void bind_indexed(Operations& operations) {
  operations.both("gather", "For `dim` 1, `out[i][j] = input[i][index[i][j]]`.", &gather, "input"_a, "dim"_a,
                  "index"_a);
  operations.both("take_along_dim",
                  "As `gather`, broadcasting in the other dimensions; with no `dim`, both are flattened.",
                  &take_along_dim, "input"_a, "indices"_a, "dim"_a = nb::none());
  operations.both("index_select", "The places along `dim` that the vector `index` names.", &index_select, "input"_a,
                  "dim"_a, "index"_a);
  bind_scatter<In>(operations, "src");
  bind_scatter<Scalar>(operations, "value");
  operations.with_in_place(
      "scatter_add", "As `scatter`, adding.", &scatter_add,
      +[](In x, Dim dim, In index, In source) -> In { return x.scatter_add_(dim, index, source); }, "input"_a, "dim"_a,
      "index"_a, "src"_a);
  operations.with_in_place(
      "index_add", "A copy with `alpha` times place `i` of `source` along `dim` added to place `index[i]`.",
      +[](In x, Dim dim, In index, In source, Scalar alpha) { return index_add(x, dim, index, source, {alpha}); },
      +[](In x, Dim dim, In index, In source, Scalar alpha) -> In { return x.index_add_(dim, index, source, {alpha}); },
      "input"_a, "dim"_a, "index"_a, "source"_a, nb::kw_only(), "alpha"_a = 1);
  using Indices = const std::vector<Tensor>&;
  operations.with_in_place(
      "index_put", "A copy with `values` written, or added, where the indices for the leading dimensions point.",
      +[](In x, Indices indices, Other values, bool accumulate) { return index_put(x, indices, values, accumulate); },
      +[](In x, Indices indices, Other values, bool accumulate) -> In {
        return x.index_put_(indices, values, accumulate);
      },
      "input"_a, "indices"_a, "values"_a, "accumulate"_a = false);
}

void bind_masked(Operations& operations) {
  operations.with_in_place(
      "masked_fill", "A copy with `value` where `mask` holds.", &masked_fill,
      +[](In x, In mask, Other value) -> In { return x.masked_fill_(mask, value); }, "input"_a, "mask"_a, "value"_a);
  operations.both("masked_select", "A vector of the elements where `mask` holds; the two broadcast.", &masked_select,
                  "input"_a, "mask"_a);
  const char* doc = "`input` where `condition` holds, else `other`.";
  operations.function(
      "where", doc, +[](In condition, Other a, Other b) { return where(condition, a, b); }, "condition"_a, "input"_a,
      "other"_a);
  operations.function(
      "where", "`nonzero(condition, as_tuple=True)`.", +[](In condition) { return where(condition); }, "condition"_a);
  operations.method(
      "where", doc, +[](In x, In condition, Other other) { return x.where(condition, other); }, "input"_a,
      "condition"_a, "other"_a);
  doc = "The indices of the non-zero elements: a row for each, or with `as_tuple` a vector for each dimension.";
  operations.both("nonzero", doc, &nonzero, "input"_a);
  operations.both(
      "nonzero", doc,
      +[](In x, bool as_tuple) -> std::variant<Tensor, std::vector<Tensor>> {
        if (as_tuple) return where(x);
        return nonzero(x);
      },
      "input"_a, nb::kw_only(), "as_tuple"_a);
}

}  // namespace

void bind_selection(Operations& operations) {
  bind_indexed(operations);
  bind_masked(operations);
  const auto diagonal = "diagonal"_a = 0;
  operations.with_in_place(
      "triu", "A copy with zeros below `diagonal` in the last two dimensions.", +[](In x, Dim k) { return triu(x, k); },
      +[](In x, Dim k) -> In { return x.triu_(k); }, "input"_a, diagonal);
  operations.with_in_place(
      "tril", "A copy with zeros above `diagonal` in the last two dimensions.", +[](In x, Dim k) { return tril(x, k); },
      +[](In x, Dim k) -> In { return x.tril_(k); }, "input"_a, diagonal);
  operations.both(
      "diag", "A matrix with a vector on a diagonal, or a copy of a matrix's diagonal.",
      +[](In x, Dim k) { return diag(x, k); }, "input"_a, diagonal);
}

}  // namespace plait::python
