"""The Python binding of an operation. Its stub and its entry in the reference are read from that."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from declarations import Operation, Parameter

# The types whose casters read what Python users pass for these.
READ_AS = {"double": "Number", "std::int64_t": "Dim", "Flag": "bool"}
MODULES = {"plait": "operations", "plait::nn::functional": "functional", "plait::nn::init": "init"}
PARTS = {"basic": ["plait"], "families": ["plait"], "nn": ["plait::nn::functional", "plait::nn::init"]}


@dataclass
class Keyword:
    """A parameter as Python has it."""

    name: str
    type: str
    """What nanobind converts the argument to."""
    value: str
    """That, converted to the C++ parameter."""
    default: str | None
    is_positional: bool


def keyword_of(operation: Operation, parameter: Parameter, is_positional: bool) -> Keyword:
    name, kind, default = parameter.name, parameter.kind, parameter.default
    type, value = READ_AS.get(kind, "In" if kind == "Tensor" else parameter.type), name
    if inner := re.fullmatch(r"std::optional<(.*)>", "std::optional<Operand>" if kind == "Bound" else kind):
        type = f"Maybe<{READ_AS.get(inner[1], inner[1])}>"
        default = "{}" if name in operation.tags.get("optional", []) else default
    elif name in operation.tags.get("optional", []) or (default == "{}" and kind != "Dims"):
        if not default:
            raise operation.refuse(f"None would stand for the default of {name}, which has none")
        type, value = f"Maybe<{READ_AS.get(kind, kind)}>", f"{name}.value_or({default.replace('{}', kind + '()')})"
        default = "{}"
    elif "several" in operation.tags and kind in ("Shape", "Dims"):
        type, value = "const Several&", name + ".dims()" * (kind == "Dims")
    elif kind == "Padding":
        type, value = "PaddingArgument", f"padding_of({name})"
    elif kind in ("Dims", "Shape"):
        type = f"const {kind}&"
    return Keyword(name, type, value, default, is_positional)


def takes_inplace(operation: Operation) -> bool:
    return operation.namespace == "plait::nn::functional" and "in_place" in operation.tags


def with_size_average(operation: Operation, keywords: list[Keyword]) -> list[Keyword]:
    """PyTorch's older way to choose a reduction, whose two parameters positional callers must still step over."""
    extended = []
    for keyword in keywords:
        older = ["size_average"] * ([keyword.name] == (operation.tags["size_average"] or ["reduction"]))
        if keyword.name == "reduction":
            older.append("reduce")
            keyword.value = "chosen_reduction(size_average, reduce, reduction)"
        extended += [*(Keyword(name, "Maybe<bool>", name, "{}", True) for name in older), keyword]
        keyword.is_positional = True
    return extended


def keywords_of(operation: Operation) -> list[Keyword]:
    """Options are keyword-only, but for all or the first few of those of a `@positional` operation."""
    keywords, last = [], operation.tags.get("positional")
    is_positional = last is not None
    for parameter in operation.parameters:
        keywords += [] if parameter.fields else [keyword_of(operation, parameter, True)]
        for option in parameter.fields:
            if option.name not in operation.tags.get("without", []):
                keywords.append(keyword_of(operation, option, is_positional))
            is_positional &= [option.name] != last
    if takes_inplace(operation):
        keywords.append(Keyword("inplace", "bool", "inplace", "false", keywords[-1].is_positional))
    return with_size_average(operation, keywords) if "size_average" in operation.tags else keywords


def without_cpp(comment: str) -> str:
    return re.sub(r"(?ms)^In C\+\+,.*?(?=\n\n|\Z)", "", comment)


def docstring(operation: Operation) -> str:
    """The comment and those of the options, without the lines that are about C++."""
    paragraphs = without_cpp(operation.text).split("\n\n")
    names = {keyword.name for keyword in keywords_of(operation)}
    options = (f"- `{one.name}`: {one.text}" for one in operation.flattened if one.text and one.name in names)
    parts = [*(" ".join(paragraph.split()) for paragraph in paragraphs), "\n".join(options)]
    return "\n\n".join(filter(None, parts)).replace("Throws ", "Raises ")


def arguments_of(operation: Operation, keywords: list[Keyword]) -> list[str]:
    values = {keyword.name: keyword.value for keyword in keywords}

    def options(struct: Parameter) -> str:
        given = (f".{option.name} = {values[option.name]}" for option in struct.fields if option.name in values)
        return f"{struct.kind}{{{', '.join(given)}}}"

    return [options(parameter) if parameter.fields else values[parameter.name] for parameter in operation.parameters]


def annotations_of(keywords: list[Keyword]) -> Iterator[str]:
    for is_positional, run in itertools.groupby(keywords, lambda keyword: keyword.is_positional):
        yield from [] if is_positional else ["nb::kw_only()"]
        for keyword in run:
            default = "nb::none()" if keyword.default == "{}" else keyword.default
            yield f'"{keyword.name}"_a' + (f" = {default}" if default else "")


def definitions(operation: Operation) -> Iterator[str]:
    name, tags, keywords = operation.name, operation.tags, keywords_of(operation)
    arguments = arguments_of(operation, keywords)
    parameters = [f"{keyword.type} {keyword.name}" for keyword in keywords]
    call = f"{operation.namespace}::{name}({', '.join(arguments)})"
    update = f"input.{name}_({', '.join(arguments[1:])})"

    def define(place: str, suffix: str, doc: str, function: str) -> str:
        docs = {name: doc} | dict.fromkeys(tags.get("alias", []), f"Another name for `{name}{suffix}`.")
        heads = [f'"{one}{suffix}", {json.dumps(text, ensure_ascii=False)}' for one, text in docs.items()]
        rest = ", ".join([function, *annotations_of(keywords)])
        if len(heads) == 1:
            return f"  module.{place}({heads[0]}, {rest});"
        names = ", ".join(f"Name{{{head}}}" for head in heads)
        return f"  for (const auto& [name, doc] : {{{names}}}) module.{place}(name, doc, {rest});"

    if takes_inplace(operation) and operation.is_borrowed:
        call = f"inplace ? {update} : {call}"
    elif takes_inplace(operation):
        call = f"run_layer(input, inplace, [&](In input) {{ return {call}; }})"
    if operation.has_method and keywords[0].name != "input":
        raise operation.refuse("a method's `input` must come first, unless it is @unbound or has @no_method")
    place = "method" if "method_only" in tags else "both" if operation.has_method else "function"
    result = " -> In" if operation.result == "const Tensor&" else ""
    warning = f'warn_if_shapes_differ("{name}", input, target); ' * ("same_shapes" in tags)
    yield define(place, "", docstring(operation), f"+[]({', '.join(parameters)}){result} {{ {warning}return {call}; }}")
    if operation.has_method and "in_place" in tags:
        # As in PyTorch, one whose `input` may be a number is in place only as a method.
        function = f"+[]({', '.join(['In input', *parameters[1:]])}) -> In {{ return {update}; }}"
        yield define(place if keywords[0].type == "In" else "method", "_", f"`{name}`, in place.", function)


def part_of(operation: Operation) -> str:
    return "basic" if operation.is_basic else "families" if operation.namespace == "plait" else "nn"


def bindings(operations: list[Operation], part: str) -> Iterator[str]:
    """One of the `PARTS`, each a translation unit, so that a new declaration rebuilds only its own."""
    operations = [
        one for one in operations if part_of(one) == part and not one.is_deleted and "unbound" not in one.tags
    ]
    if part == "families":
        yield "#undef PLAIT_BASIC_OPERATIONS_ONLY"
    yield from (f"#include <plait/{header}>" for header in sorted({one.header for one in operations}))
    yield from ["", '#include "../layer_calls.hpp"' if part == "nn" else '#include "../define.hpp"', ""]
    yield from ["namespace plait::python {", "namespace generated {"]
    yield from (f"using namespace {namespace};" for namespace in PARTS[part])
    yield "using Name = std::pair<const char*, const char*>;"
    calls = []
    for (header, namespace), run in itertools.groupby(operations, lambda one: (one.header, one.namespace)):
        function = re.sub(r"\W", "_", header.removesuffix(".hpp"))
        calls.append(f"  generated::{function}({MODULES[namespace]});")
        yield f"static void {function}(Operations& module) {{"
        yield from (line for operation in run for line in definitions(operation))
        yield "}"
    yield "}  // namespace generated"
    yield f"void bind_declared_{part}({', '.join(f'Operations& {MODULES[one]}' for one in PARTS[part])}) {{"
    yield from [*calls, "}", "}  // namespace plait::python"]
