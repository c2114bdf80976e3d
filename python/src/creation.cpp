#include <plait/ops/creation.hpp>

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

template <Tensor (Tensor::*make_new)(const Shape&, const TensorOptions&) const>
void bind_new(Operations& operations, const std::string& name) {
  operations.method(("new_" + name).c_str(),
                    fmt::format("`{}`, with this tensor's dtype and device unless told.", name).c_str(),
                    +[](In x, const Several& size, PLAIT_FACTORY_PARAMETERS) {
                      return (x.*make_new)(size, {dtype, device, requires_grad});
                    },
                    "input"_a, "size"_a, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
}

Tensor from_function(const Shape& size, const nb::callable& f, PLAIT_FACTORY_PARAMETERS) {
  return detail::from_fn(
      size, get_default_dtype(), {dtype, device, requires_grad}, [&](std::span<const std::int64_t> index) {
        const nb::object value = call_python(f, nb::make_tuple(Shape(index.begin(), index.end())));
        const std::optional<Scalar> number = read<Scalar>(value, {.is_lenient = true});
        if (!number)
          fail<TypeError>("from_fn: the function must return a number, not {}", nb::inst_name(value).c_str());
        return *number;
      });
}

std::vector<Tensor> grid(const nb::args& tensors, Maybe<std::string> indexing) {
  return meshgrid(tensors_among("meshgrid", tensors), {indexing.value_or("ij")});
}

}  // namespace

std::vector<Tensor> tensors_among(const char* operation, const nb::args& given) {
  const bool is_list = given.size() == 1 && tensor_in(given[0]) == nullptr;
  auto tensors = read<std::vector<Tensor>>(is_list ? nb::object(given[0]) : nb::object(given), {.is_lenient = true});
  if (!tensors) fail<TypeError>("{}: expected tensors, or one list of them", operation);
  return std::move(*tensors);
}

void bind_creation(Operations& operations) {
  bind_new<&Tensor::new_empty>(operations, "empty");
  bind_new<&Tensor::new_zeros>(operations, "zeros");
  bind_new<&Tensor::new_ones>(operations, "ones");
  operations.method(
      "new_full", "`full`, with this tensor's dtype and device unless told.",
      +[](In x, const Shape& size, Scalar value, PLAIT_FACTORY_PARAMETERS) {
        return x.new_full(size, value, {dtype, device, requires_grad});
      },
      "input"_a, "size"_a, "fill_value"_a, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);

  const char* range_doc = "`start`, `start + step`, ... short of `end`; int64 if all three are integers.";
  operations.function(
      "arange", range_doc,
      +[](Scalar end, Scalar step, PLAIT_FACTORY_PARAMETERS) {
        return arange(0, end, step, {dtype, device, requires_grad});
      },
      "end"_a, nb::kw_only(), "step"_a = 1, PLAIT_FACTORY_KEYWORDS);
  operations.function(
      "arange", range_doc,
      +[](Scalar start, Scalar end, Scalar step, PLAIT_FACTORY_PARAMETERS) {
        return arange(start, end, step, {dtype, device, requires_grad});
      },
      "start"_a, "end"_a, "step"_a = 1, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
  operations.function(
      "range", "As `arange`, with `end` included if a step meets it, and in the default dtype unless told.",
      +[](Number start, Number end, Number step, PLAIT_FACTORY_PARAMETERS) {
        return closed_range(start, end, step, {dtype, device, requires_grad});
      },
      "start"_a, "end"_a, "step"_a = 1, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
  operations.function(
      "eye", "A matrix of `n` rows and `m` (or `n`) columns, with ones on its diagonal.",
      +[](Dim n, Maybe<Dim> m, PLAIT_FACTORY_PARAMETERS) {
        return eye(n, m.value_or(n), {dtype, device, requires_grad});
      },
      "n"_a, "m"_a = nb::none(), nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
  operations.function("meshgrid", "Views of each vector, repeated along the dimensions of the others.", &grid,
                      "tensors"_a, "indexing"_a = nb::none());
  operations.function("from_fn", "Calls `fn` with the index of each element, as a tuple, in row-major order.",
                      &from_function, "size"_a, "fn"_a, nb::kw_only(), PLAIT_FACTORY_KEYWORDS);
}

}  // namespace plait::python
