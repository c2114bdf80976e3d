#include <plait/ops/matrices.hpp>

#include "conversions.hpp"
#include "define.hpp"

namespace plait::python {
namespace {

/// The subscripts that a list such as `[0, ..., 1]` stands for.
std::string subscripts_of(nb::handle sublist) {
  if (!nb::isinstance<nb::list>(sublist) && !nb::isinstance<nb::tuple>(sublist))
    fail<TypeError>("einsum: expected an equation and its operands, or each operand followed by a list of subscripts");
  std::string text;
  for (const nb::handle item : sublist) {
    if (item.is(nb::ellipsis())) {
      text += "...";
      continue;
    }
    const std::optional<Dim> label = read<Dim>(item, {.is_lenient = true});
    if (!label || *label < 0 || *label >= 52)
      fail<ValueError>("einsum: a subscript is ... or an integer from 0 to 51, not {}", brief(item));
    text += static_cast<char>(*label < 26 ? 'A' + *label : 'a' + (*label - 26));
  }
  return text;
}

Tensor any_einsum(const nb::args& arguments) {
  const std::size_t count = arguments.size();
  if (count < 2) fail<ValueError>("einsum: needs an equation and at least one operand");
  std::string equation;
  nb::list given;
  if (nb::isinstance<nb::str>(arguments[0])) {
    equation = nb::cast<std::string>(arguments[0]);
    for (std::size_t i = 1; i < count; ++i) given.append(arguments[i]);
    if (count == 2 && !is_extremes(nb::handle(arguments[1])) &&
        (nb::isinstance<nb::list>(arguments[1]) || nb::isinstance<nb::tuple>(arguments[1])))
      given = nb::list(nb::handle(arguments[1]));
  } else {
    for (std::size_t i = 0; i + 1 < count; i += 2) {
      given.append(arguments[i]);
      equation += (i > 0 ? "," : "") + subscripts_of(arguments[i + 1]);
    }
    if (count % 2 == 1) equation += "->" + subscripts_of(arguments[count - 1]);
  }
  const auto operands = read<std::vector<Tensor>>(given, {.is_lenient = true});
  if (!operands) fail<TypeError>("einsum: every operand must be a tensor");
  return without_python([&] { return einsum(equation, *operands); });
}

Tensor any_tensordot(In a, In b, nb::handle given) {
  const Tensor* tensor = tensor_in(given);
  const nb::object dims =
      tensor == nullptr ? nb::borrow(given) : given.attr(tensor->numel() == 1 ? "item" : "tolist")();
  const Reading lenient{.is_lenient = true};
  if (!nb::isinstance<nb::list>(dims) && !nb::isinstance<nb::tuple>(dims)) {
    if (const auto count = read<Dim>(dims, lenient)) return without_python([&] { return tensordot(a, b, *count); });
  } else if (nb::len(dims) == 2) {
    const auto a_dims = read<Dims>(nb::object(dims[0]), lenient);
    const auto b_dims = read<Dims>(nb::object(dims[1]), lenient);
    if (a_dims && b_dims) return without_python([&] { return tensordot(a, b, *a_dims, *b_dims); });
  }
  fail<TypeError>("tensordot: dims must be a count or two lists of dimensions, not {}", brief(given));
}

Tensor any_chain_matmul(const nb::args& arguments) {
  const auto matrices = read<std::vector<Tensor>>(arguments, {.is_lenient = true});
  if (!matrices) fail<TypeError>("chain_matmul: each argument must be a tensor");
  const MayReleaseGil guard;
  return chain_matmul(*matrices);
}

}  // namespace

void bind_product(Operations& operations) {
  operations.function("chain_matmul", "The product of the matrices, grouped so as to take the fewest multiplications.",
                      &any_chain_matmul, "matrices"_a);
  operations.function("einsum",
                      "Multiplies the operands and sums over the letters that the output lacks, as in "
                      "`einsum('ij,jk->ik', a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.",
                      &any_einsum, "args"_a);
  operations.function("tensordot",
                      "Sums products over the last `dims` dimensions of `a` and the first of `b`, or over two lists.",
                      &any_tensordot, "a"_a, "b"_a, "dims"_a = 2);
}

}  // namespace plait::python
