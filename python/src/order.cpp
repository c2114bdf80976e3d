#include "define.hpp"
#include "primitives/arithmetic/scan.hpp"

namespace plait::python {
namespace {

template <Tensor (*scan)(In, Dim, DTypeOption)>
void bind_scan_in_place(Operations& operations, const char* name, const char* doc) {
  operations.both(
      name, doc,
      +[](In x, Dim dim, Maybe<DType> dtype) -> In {
        if (dtype && *dtype != x.dtype())
          fail<TypeError>("{}_: in place, dtype must be the tensor's {}, not {}",
                          scan == &cumsum ? "cumsum" : "cumprod", x.dtype(), *dtype);
        return scan_in_place(scan == &cumsum ? Reduce::sum : Reduce::prod, x, dim);
      },
      "input"_a, "dim"_a, nb::kw_only(), "dtype"_a = nb::none());
}

}  // namespace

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
  bind_scan_in_place<cumsum>(operations, "cumsum_", "`cumsum`, in place.");
  bind_scan_in_place<cumprod>(operations, "cumprod_", "`cumprod`, in place.");
}

}  // namespace plait::python
