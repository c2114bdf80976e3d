"""The forms of the elementwise operations that take named tensors, and a test of each."""

from collections.abc import Iterator
from itertools import groupby

from declarations import Operation, Parameter

# Each operation of these that gives a tensor and takes no dimension has a named form.
HEADERS = {
    "nn/activation.hpp",
    "ops/activation.hpp",
    "ops/basic/elementwise.hpp",
    "ops/elementwise.hpp",
    "ops/floating.hpp",
    "ops/gamma.hpp",
    "ops/math.hpp",
}
FROM_OTHER_HEADERS = {"alpha_dropout"}
BY_HAND = {"prelu", "where"}

# The elements that a function takes, and those that it gives if they differ. Any other takes and gives floating ones.
# tests/named/functions_test.cpp fails if that is not what the operation does.
ELEMENTS = {
    ("any", "bool"): """eq ne lt le gt ge isclose isnan isinf isfinite isposinf isneginf isreal signbit logical_not
        logical_and logical_or logical_xor""",
    ("any", "double"): "float_power",
    ("any", "void"): "add mul minimum maximum fmin fmax sign real conj conj_physical resolve_conj resolve_neg",
    ("numbers", "void"): """neg negate positive abs square floor ceil trunc round relu sub rsub scale add_scalar
        addcmul floor_divide remainder fmod pow clamp clamp_min clamp_max heaviside nan_to_num hardtanh relu6
        threshold""",
    ("bits", "void"): "bitwise_not bitwise_and bitwise_or bitwise_xor",
    ("integers", "void"): "bitwise_left_shift bitwise_right_shift gcd lcm",
}
ELEMENTS_OF = {name: elements for elements, names in ELEMENTS.items() for name in names.split()}
TAKES = {
    "any": "any elements",
    "bits": "integers or bools",
    "floating": "floating elements",
    "integers": "integers",
    "numbers": "any elements but bools",
}
GIVES = {"bool": ", and give bools", "double": ", and give doubles", "void": ""}
# For each kind of operand: its template parameter, and how the call reads it from `Operands`.
OPERANDS = {
    "Tensor": ("detail::named::AnyNamed {}", "x.tensor({})"),
    "Operand": ("detail::named::AnyOperand {}", "x.operand({})"),
    "Bound": ("class {} = detail::named::Absent", "x.bound({})"),
}


def is_elementwise(operation: Operation) -> bool:
    is_listed = operation.header in HEADERS or operation.name in FROM_OTHER_HEADERS
    takes_dimension = any("Dim" in parameter.kind for parameter in operation.flattened)
    return is_listed and operation.result == "Tensor" and not takes_dimension and not operation.is_deleted


def elements_of(operation: Operation) -> tuple[str, str]:
    return ELEMENTS_OF.get(operation.name, ("floating", "void"))


def operands_of(operation: Operation) -> list[Parameter]:
    return [parameter for parameter in operation.parameters if parameter.kind in OPERANDS]


def chosen(operations: list[Operation]) -> list[Operation]:
    found = [one for one in operations if is_elementwise(one) and not one.is_borrowed and one.name not in BY_HAND]
    if unknown := ELEMENTS_OF.keys() - {one.name for one in found}:
        raise SystemExit(f"tools/generate/named_forms.py lists what is not elementwise: {', '.join(sorted(unknown))}")
    return sorted(found, key=lambda one: (one.namespace, elements_of(one), one.name))


def call(operation: Operation, operands: list[str], others: dict[str, str]) -> str:
    """Without the parameters that `others` lacks."""
    given = others | {parameter.name: text for parameter, text in zip(operands_of(operation), operands, strict=False)}
    arguments = (given[parameter.name] for parameter in operation.parameters if parameter.name in given)
    return f"{operation.namespace}::{operation.name}({', '.join(arguments)})"


def form(name: str, operation: Operation) -> Iterator[str]:
    operands = operands_of(operation)
    types = {parameter.name: parameter.name.capitalize() for parameter in operands}
    head = f"template <{', '.join(OPERANDS[one.kind][0].format(types[one.name]) for one in operands)}>"
    has_named = any(parameter.kind == "Tensor" for parameter in operands)
    yield head if has_named else f"{head} requires detail::named::SomeNamed<{', '.join(types.values())}>"
    parameters = (
        Parameter(one.name, f"const {types[one.name]}&", one.default) if one.name in types else one
        for one in operation.parameters
    )
    yield f"[[nodiscard]] auto {name}({', '.join(parameter.declaration() for parameter in parameters)}) {{"
    reads = [OPERANDS[parameter.kind][1].format(place) for place, parameter in enumerate(operands)]
    formula = call(operation, reads, {parameter.name: parameter.name for parameter in operation.parameters})
    takes, gives = elements_of(operation)
    draws = any(parameter.name == "training" for parameter in operation.flattened)
    settings = [f"Takes::{takes}", *([gives, "Order::logical"] if draws else [] if gives == "void" else [gives])]
    arguments = [f'"{name}"', f"[&](Operands x) {{ return {formula}; }}", *types]
    yield from ["  using namespace detail::named;", f"  return lift<{', '.join(settings)}>({', '.join(arguments)});"]
    yield "}"


def header(operations: list[Operation]) -> Iterator[str]:
    yield from ["#pragma once", "", "// The elementwise functions, for named tensors.", ""]
    yield from ["#include <plait/functional.hpp>", "#include <plait/named/elementwise.hpp>"]
    named = chosen(operations)
    for namespace, members in groupby(named, lambda one: one.namespace):
        yield from ["", f"namespace {namespace} {{"]
        for (takes, gives), group in groupby(members, elements_of):
            yield from ["", f"/// These take {TAKES[takes]}{GIVES[gives]}."]
            for operation in group:
                for name in operation.name, *operation.tags.get("alias", []):
                    yield from form(name, operation)
        borrowed = {one.name for one in operations if one.is_borrowed and one.namespace == namespace}
        if borrowed := sorted(borrowed & (BY_HAND | {one.name for one in named})):
            yield from ["", "/// Those of namespace `plait`.", *(f"using plait::{name};" for name in borrowed)]
        yield from ["", f"}}  // namespace {namespace}"]


def rows(operations: list[Operation]) -> Iterator[str]:
    """A call of each function, in training, and with 2 for any other parameter that has no default."""
    for operation in chosen(operations):
        needed = {parameter.name: "2" for parameter in operation.parameters if not parameter.default}
        needed |= {"p": "0.5", "training": "true"} if "dropout" in operation.name else {}
        yield f"ROW({', '.join(elements_of(operation))}, {call(operation, ['a', 'b', 'c'], needed)})"
