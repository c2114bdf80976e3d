#include <plait/ops/search.hpp>

#include "define.hpp"

namespace plait::python {
namespace {

using Distinct = std::variant<Tensor, std::vector<Tensor>>;

template <Tensor (*values)(In, UniqueOptions), UniqueParts (*all_parts)(In, UniqueOptions)>
Distinct wanted_parts(In x, bool return_inverse, bool return_counts, Maybe<Dim> dim) {
  if (!return_inverse && !return_counts) return values(x, {dim});
  const UniqueParts parts = all_parts(x, {dim});
  std::vector<Tensor> results{parts.values};
  if (return_inverse) results.push_back(parts.inverse);
  if (return_counts) results.push_back(parts.counts);
  return results;
}

/// The values are always sorted, which serves for either value of that flag.
Distinct any_unique(In x, bool, bool return_inverse, bool return_counts, Maybe<Dim> dim) {
  return wanted_parts<unique, unique_all>(x, return_inverse, return_counts, dim);
}

Tensor any_isin(const Operand& elements, const Operand& tests, bool assume_unique, bool invert) {
  return isin(elements, tests, {assume_unique, invert});
}

Tensor any_searchsorted(In sequence, const Operand& values, bool out_int32, bool right, Maybe<std::string_view> side,
                        Maybe<Tensor> sorter) {
  const SearchOptions options{out_int32, right, side.value_or("")};
  return sorter ? searchsorted(sequence, values, *sorter, options) : searchsorted(sequence, values, options);
}

}  // namespace

void bind_search(Operations& operations) {
  operations.both("unique", "The distinct elements, or slices along `dim`, in order. Each NaN is distinct.",
                  &any_unique, "input"_a, "sorted"_a = true, "return_inverse"_a = false, "return_counts"_a = false,
                  "dim"_a = nb::none());
  operations.both("unique_consecutive", "The first of each run of equal elements, or of equal slices along `dim`.",
                  &wanted_parts<unique_consecutive, unique_consecutive_all>, "input"_a, "return_inverse"_a = false,
                  "return_counts"_a = false, "dim"_a = nb::none());
  // PyTorch gives an operand that is one number another name.
  const auto assume_unique = "assume_unique"_a = false;
  const auto invert = "invert"_a = false;
  operations.function("isin", "For one element.", &any_isin, "element"_a, "test_elements"_a, nb::kw_only(),
                      assume_unique, invert);
  operations.function("isin", "For one test element.", &any_isin, "elements"_a, "test_element"_a, nb::kw_only(),
                      assume_unique, invert);
  operations.both(
      "bincount", "How often each of 0, 1, 2, ... is in a vector of integers, or the sum of its `weights`.",
      +[](In x, Maybe<Tensor> weights, Dim minlength) {
        return weights ? bincount(x, *weights, {minlength}) : bincount(x, BincountOptions{minlength});
      },
      "input"_a, "weights"_a = nb::none(), "minlength"_a = 0);
  operations.function("searchsorted",
                      "Where each of `input` would go to keep the last dimension ascending, with NaN as the largest.",
                      &any_searchsorted, "sorted_sequence"_a, "input"_a, nb::kw_only(), "out_int32"_a = false,
                      "right"_a = false, "side"_a = nb::none(), "sorter"_a = nb::none());
}

}  // namespace plait::python
