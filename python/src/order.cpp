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
}

}  // namespace plait::python
