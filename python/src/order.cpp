#include "define.hpp"

namespace plait::python {

// Sorting is always stable and `topk` always sorted, which serves for either value of those flags.
void bind_order(Operations& operations) {
  const auto last = "dim"_a = -1;
  const auto descending = "descending"_a = false;
  const auto stable = "stable"_a = nb::none();
  operations.both(
      "sort", "The sorted values and their places. NaN counts as the largest.",
      +[](In x, Dim dim, bool descending, Maybe<bool>) { return sort(x, dim, descending); }, "input"_a, last,
      descending, nb::kw_only(), stable);
  operations.both(
      "argsort", "The places that `sort` gives.",
      +[](In x, Dim dim, bool descending, Maybe<bool>) { return argsort(x, dim, descending); }, "input"_a, last,
      descending, nb::kw_only(), stable);
  operations.both(
      "topk", "The `k` largest, or least, in order, and their places.",
      +[](In x, Dim k, Dim dim, bool largest, bool) { return topk(x, k, dim, largest); }, "input"_a, "k"_a, last,
      "largest"_a = true, "sorted"_a = true);
  const auto dtype = "dtype"_a = nb::none();
  operations.both(
      "cumsum", "Running sums. Integers and bools give int64.",
      +[](In x, Dim dim, Maybe<DType> dtype) { return cumsum(x, dim, {dtype}); }, "input"_a, "dim"_a, nb::kw_only(),
      dtype);
  operations.both(
      "cumprod", "Running products. Integers and bools give int64.",
      +[](In x, Dim dim, Maybe<DType> dtype) { return cumprod(x, dim, {dtype}); }, "input"_a, "dim"_a, nb::kw_only(),
      dtype);
  operations.both(
      "diff", "Each place along `dim` less the one before it, `n` times over; for bools, whether they differ.",
      +[](In x, Dim n, Dim dim, Maybe<Operand> prepend, Maybe<Operand> append) {
        return diff(x, n, dim, prepend, append);
      },
      "input"_a, "n"_a = 1, last, "prepend"_a = nb::none(), "append"_a = nb::none());
}

}  // namespace plait::python
