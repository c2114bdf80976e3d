"""The other C++ forms of an operation: its method, its in-place method and its aliases."""

from collections.abc import Iterator

from declarations import Operation, Parameter

# An in-place form stands clones in for these where they share the target's memory.
OPERANDS = {"Tensor", "Operand", "Bound"}
MOST_OPERANDS = 3


def others(operation: Operation) -> list[Parameter]:
    return [parameter for parameter in operation.parameters if parameter.name != "input"]


def listed(parameters: list[Parameter], with_defaults: bool = True) -> str:
    return ", ".join(parameter.declaration(with_defaults) for parameter in parameters)


def call(operation: Operation, input: str = "*this") -> str:
    arguments = (input if parameter.name == "input" else parameter.name for parameter in operation.parameters)
    return f"{operation.namespace}::{operation.name}({', '.join(arguments)})"


def is_inline(operation: Operation) -> bool:
    """A struct that holds tensors is not complete within Tensor."""
    return operation.result not in ("ValuesAndIndices", "UniqueParts")


def methods_named(name: str, operation: Operation) -> Iterator[str]:
    parameters = listed(others(operation))
    if operation.is_deleted:
        yield f"void {name}({parameters}) const = delete;"
        return
    body = f" {{ return {call(operation)}; }}" if is_inline(operation) else ";"
    result = operation.result if name.endswith("_") else f"[[nodiscard]] {operation.result}"
    yield f"{result} {name}({parameters}) const{body}"
    if "several" in operation.tags:
        body = f"{{ return {name}({{static_cast<std::int64_t>(numbers)...}}); }}"
        yield (
            "template <Integer... Numbers> requires(sizeof...(Numbers) > 0) "
            f"{result} {name}(Numbers... numbers) const {body}"
        )
    if "in_place" in operation.tags:
        arguments = ", ".join(parameter.name for parameter in others(operation))
        body = ";" if name == operation.name else f" {{ return {operation.name}_({arguments}); }}"
        yield f"const Tensor& {name}_({parameters}) const{body}"


def methods(operations: list[Operation], basic: bool) -> Iterator[str]:
    """What goes inside Tensor. An alias is never basic."""
    for operation in operations:
        if operation.has_method:
            yield from methods_named(operation.name, operation) if operation.is_basic == basic else []
            for alias in [] if basic else operation.tags.get("alias", []):
                yield from methods_named(alias, operation)


def in_place_definition(operation: Operation) -> str:
    name, parameters = operation.name, others(operation)
    operands = [parameter.name for parameter in parameters if parameter.kind in OPERANDS]
    if len(operands) >= MOST_OPERANDS:
        raise operation.refuse(f"with more than {MOST_OPERANDS} tensors, define it yourself and say @in_place(own)")
    shortcut = ", ".join([f'"{name}"', "*this", *(parameter.name for parameter in parameters)])
    # The lambda's parameters hide the method's on purpose.
    compute = f"[&]({', '.join(f'const auto& {operand}' for operand in ['input', *operands])})"
    arguments = ", ".join([f'"{name}_"', "*this", f"{compute} {{ return {call(operation, 'input')}; }}", *operands])
    return (
        f"In Tensor::{name}_({listed(parameters, False)}) const "
        f"{{ return try_shortcut({shortcut}) ? *this : in_place({arguments}); }}"
    )


def definitions(operations: list[Operation]) -> Iterator[str]:
    """Of the forms that are not inline."""
    yield from ["#undef PLAIT_BASIC_OPERATIONS_ONLY", '#include "ops/in_place.hpp"', "", "namespace plait {"]
    for operation in (operation for operation in operations if operation.has_method):
        for name in [] if is_inline(operation) else [operation.name, *operation.tags.get("alias", [])]:
            head = f"{operation.result} Tensor::{name}({listed(others(operation), False)}) const"
            yield f"{head} {{ return {call(operation)}; }}"
        if operation.tags.get("in_place") == []:
            yield in_place_definition(operation)
    for operation in (operation for operation in operations if operation.namespace == "plait"):
        for alias in operation.tags.get("alias", []):
            head = f"{operation.result} {alias}({listed(operation.parameters, False)})"
            yield f"{head} {{ return {call(operation, 'input')}; }}"
    yield "}  // namespace plait"


def all_operations(operations: list[Operation]) -> Iterator[str]:
    """A header that includes every family, and holds the aliases."""
    operations = [operation for operation in operations if operation.header.startswith("ops/")]
    yield from ["#pragma once", "", "// Every family of operations, and the other names that some operations have.", ""]
    yield from (f"#include <plait/{header}>" for header in sorted({one.header for one in operations}))
    yield from ["", "namespace plait {"]
    for operation in operations:
        for alias in operation.tags.get("alias", []):
            yield f"/// Another name for `{operation.name}`."
            yield f"[[nodiscard]] PLAIT_API {operation.result} {alias}({listed(operation.parameters)});"
    yield "}  // namespace plait"
