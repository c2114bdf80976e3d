// Statistics, and other operations, whose several results have names.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <plait/ops/floating.hpp>
#include <plait/ops/order.hpp>
#include <plait/ops/statistics.hpp>

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {

// The named tuples of plait._pairs. Being a ValuesAndIndices lets a pair go to an `out`.
struct MinAndMax : ValuesAndIndices {};
struct MantissaAndExponent : ValuesAndIndices {};
struct Histogram : ValuesAndIndices {};
struct JointHistogram : std::pair<Tensor, std::vector<Tensor>> {};

static nb::handle min_and_max_class, parts_class, histogram_class;

static nb::object to_python(const MinAndMax& pair) { return named_pair(min_and_max_class, pair); }
static nb::object to_python(const MantissaAndExponent& pair) { return named_pair(parts_class, pair); }
static nb::object to_python(const Histogram& pair) { return named_pair(histogram_class, pair); }
static nb::object to_python(const JointHistogram& pair) { return histogram_class(pair.first, pair.second); }

}  // namespace plait::python

namespace nanobind::detail {

template <>
struct type_caster<plait::python::MinAndMax> : plait::python::Caster<plait::python::MinAndMax> {
  static constexpr auto Name = const_name("plait.MinAndMax");
};
template <>
struct type_caster<plait::python::MantissaAndExponent> : plait::python::Caster<plait::python::MantissaAndExponent> {
  static constexpr auto Name = const_name("plait.MantissaAndExponent");
};
template <>
struct type_caster<plait::python::Histogram> : plait::python::Caster<plait::python::Histogram> {
  static constexpr auto Name = const_name("plait.Histogram");
};
template <>
struct type_caster<plait::python::JointHistogram> : plait::python::Caster<plait::python::JointHistogram> {
  static constexpr auto Name = const_name("typing.Any");
};

}  // namespace nanobind::detail

namespace plait::python {
namespace {

template <class Named>
Named named_as(const std::pair<Tensor, Tensor>& pair) {
  return {{pair.first, pair.second}};
}

template <std::pair<Tensor, Tensor> (*with_mean)(In, const Dims&, VarianceOptions)>
void bind_with_mean(Operations& operations, const char* name, const char* doc) {
  operations.function(
      name, doc,
      +[](In x, const Dims& dims, Maybe<Number> correction, bool keepdim) {
        return with_mean(x, dims, {correction.value_or(1), keepdim});
      },
      "input"_a, "dim"_a = nb::none(), nb::kw_only(), "correction"_a = nb::none(), "keepdim"_a = false);
  const char* older = "With a `correction` of 1 if `unbiased`, and else of 0.";
  operations.function(
      name, older,
      +[](In x, const Dims& dims, bool unbiased, bool keepdim) {
        return with_mean(x, dims, {unbiased ? 1 : 0, keepdim});
      },
      "input"_a, "dim"_a = nb::none(), "unbiased"_a = true, "keepdim"_a = false);
  operations.function(
      name, older, +[](In x, bool unbiased) { return with_mean(x, {}, {unbiased ? 1 : 0}); }, "input"_a, "unbiased"_a);
}

using Range = Maybe<std::vector<double>>;

HistogramOptions histogram_options(Range range, Maybe<Tensor> weight, bool density) {
  return {range.value_or(std::vector<double>()), weight ? std::optional<Operand>(*weight) : std::nullopt, density};
}

void bind_histograms(Operations& operations) {
  const auto range = "range"_a = nb::none();
  const auto weight = "weight"_a = nb::none();
  const auto density = "density"_a = false;
  operations.both(
      "histogram", "The counts between the ascending edges `bins`, and those edges. The last bin includes both of its.",
      +[](In x, In bins, Maybe<Tensor> weight, bool density) {
        return named_as<Histogram>(histogram(x, bins, histogram_options({}, weight, density)));
      },
      "input"_a, "bins"_a, nb::kw_only(), weight, density);
  operations.both(
      "histogram", "In equal bins over `range`, or over that of `input`.",
      +[](In x, Dim bins, Range range, Maybe<Tensor> weight, bool density) {
        return named_as<Histogram>(histogram(x, bins, histogram_options(range, weight, density)));
      },
      "input"_a, "bins"_a = 100, nb::kw_only(), range, weight, density);
  operations.function(
      "histogramdd", "`histogram` of points whose coordinates lie along the last dimension, with edges for each.",
      +[](In x, const std::vector<Tensor>& bins, Range, Maybe<Tensor> weight, bool density) {
        return JointHistogram{histogramdd(x, bins, histogram_options({}, weight, density))};
      },
      "input"_a, "bins"_a, range, weight, density);
  operations.function(
      "histogramdd", "In equal bins. `range` has the least and the largest edge of each coordinate in turn.",
      +[](In x, const Dims& bins, Range range, Maybe<Tensor> weight, bool density) {
        return JointHistogram{
            histogramdd(x, Shape(bins.begin(), bins.end()), histogram_options(range, weight, density))};
      },
      "input"_a, "bins"_a, range, weight, density);
}

template <class Spacing>
std::vector<Tensor> gradient_with_each(In x, const std::vector<Spacing>& spacing, Maybe<Dims> dims, Dim edge_order) {
  const std::size_t count = dims ? dims->size() : x.shape().size();
  if (spacing.size() != count)
    fail<ValueError>("gradient: there are {} spacings for {} dimensions", spacing.size(), count);
  if (count == 0) return {};
  return gradient(x, {{spacing.begin(), spacing.end()}, dims.value_or(Dims()), edge_order});
}

void bind_gradient(Operations& operations) {
  const auto dim = "dim"_a = nb::none();
  const auto edge_order = "edge_order"_a = 1;
  operations.function("gradient", "The slopes along each of `dim`, of samples at the coordinates in `spacing`.",
                      &gradient_with_each<Tensor>, "input"_a, nb::kw_only(), "spacing"_a, dim, edge_order);
  operations.function(
      "gradient", "Of samples that are `spacing` apart, or 1.",
      +[](In x, Maybe<Number> spacing, Maybe<Dims> dims, Dim edge_order) {
        const std::vector<double> each(dims ? dims->size() : x.shape().size(), spacing.value_or(1));
        return gradient_with_each(x, each, dims, edge_order);
      },
      "input"_a, nb::kw_only(), "spacing"_a = nb::none(), dim, edge_order);
  operations.function("gradient", "With a step for each of `dim`.", &gradient_with_each<double>, "input"_a,
                      nb::kw_only(), "spacing"_a, dim, edge_order);
}

}  // namespace

void bind_statistics(Operations& operations) {
  const nb::module_ pairs = nb::module_::import_("plait._pairs");
  operations.module().attr("MinAndMax") = min_and_max_class = nb::getattr(pairs, "MinAndMax").release();
  operations.module().attr("MantissaAndExponent") = parts_class = nb::getattr(pairs, "MantissaAndExponent").release();
  operations.module().attr("Histogram") = histogram_class = nb::getattr(pairs, "Histogram").release();

  operations.both(
      "aminmax", "`amin` and `amax`.",
      +[](In x, const Dims& dims, bool keepdim) { return named_as<MinAndMax>(aminmax(x, dims, keepdim)); }, "input"_a,
      nb::kw_only(), "dim"_a = nb::none(), "keepdim"_a = false);
  operations.both(
      "frexp",
      "The `mantissa`, of a magnitude in [1/2, 1), and the int32 `exponent` from which `ldexp` gives `input`. Zeros, "
      "infinities and NaN are their own mantissas, with an exponent of 0.",
      +[](In x) { return named_as<MantissaAndExponent>(frexp(x)); }, "input"_a);
  bind_with_mean<var_mean>(operations, "var_mean", "`var` and `mean`.");
  bind_with_mean<std_mean>(operations, "std_mean", "`std` and `mean`.");
  bind_histograms(operations);
  bind_gradient(operations);
}

}  // namespace plait::python
