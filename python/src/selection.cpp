#include "define.hpp"

namespace plait::python {
namespace {

using Other = const Operand&;

template <class Source>
void bind_scatter(Operations& operations, const char* source_name) {
  operations.with_in_place(
      "scatter",
      "A copy with, for `dim` 1, `out[i][index[i][j]] = src[i][j]`. Of repeated indices the last wins, unless `reduce` "
      "is 'add' or 'multiply'.",
      +[](In x, Dim dim, In index, Source source, Maybe<std::string_view> reduce) {
        return scatter(x, dim, index, source, {reduce.value_or("")});
      },
      +[](In x, Dim dim, In index, Source source, Maybe<std::string_view> reduce) -> In {
        return x.scatter_(dim, index, source, {reduce.value_or("")});
      },
      "input"_a, "dim"_a, "index"_a, nb::arg(source_name), nb::kw_only(), "reduce"_a = nb::none());
}

}  // namespace

void bind_selection(Operations& operations) {
  bind_scatter<In>(operations, "src");
  bind_scatter<Scalar>(operations, "value");
  const char* doc = "`input` where `condition` holds, else `other`.";
  operations.function(
      "where", doc, +[](In condition, Other a, Other b) { return where(condition, a, b); }, "condition"_a, "input"_a,
      "other"_a);
  operations.function(
      "where", "`nonzero(condition, as_tuple=True)`.", +[](In condition) { return where(condition); }, "condition"_a);
  operations.method(
      "where", doc, +[](In x, In condition, Other other) { return x.where(condition, other); }, "input"_a,
      "condition"_a, "other"_a);
  operations.both(
      "nonzero", "With `as_tuple`, a vector of indices for each dimension.",
      +[](In x, bool as_tuple) -> std::variant<Tensor, std::vector<Tensor>> {
        if (as_tuple) return where(x);
        return nonzero(x);
      },
      "input"_a, nb::kw_only(), "as_tuple"_a);
}

}  // namespace plait::python
