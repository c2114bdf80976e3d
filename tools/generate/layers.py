"""The constructor of a stateless layer in C++, and its class in Python."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from bindings import docstring, keywords_of, takes_inplace, without_cpp
from cpp_forms import listed
from declarations import INPUT_COUNTS, Layer, Parameter

ANNOTATIONS = {
    **dict.fromkeys(["Number", "Scalar", "double"], "float"),
    **dict.fromkeys(["Dim", "std::int64_t", "int"], "int"),
    **dict.fromkeys(["Flag", "bool"], "bool"),
    **dict.fromkeys(["Dims", "Shape"], "int | Sequence[int]"),
    "std::string_view": "str",
    "Tensor": "Tensor",
}
# PyTorch's base classes set these, so they come first in a repr.
FIRST_ATTRIBUTES = ("inplace", "reduction")
# Python's older way to give `reduction`. They are not attributes.
OLDER_SETTINGS = ("size_average", "reduce")


def constructor(layer: Layer) -> str:
    head = f"{layer.name}::{layer.name}({listed(layer.parameters, False)})"
    function = f"{layer.function.namespace}::{layer.function.name}"
    if layer.base == "Criterion" and any(option.name == "reduction" for option in layer.flattened):
        return f"{head} : Criterion({function}, {layer.parameters[0].name}) {{}}"
    captures, settings = ["="] if layer.parameters else [], []
    for parameter in layer.parameters:
        for option in parameter.fields or [parameter]:
            if option.name in layer.tags.get("shows", [option.name]):
                settings.append(
                    f'setting("{option.name}", {parameter.name}{f".{option.name}" * bool(parameter.fields)})'
                )
        texts = [
            f"&{parameter.kind}::{option.name}" for option in parameter.fields if option.kind == "std::string_view"
        ]
        if len(texts) > 1 or parameter.kind == "std::string_view":
            raise layer.refuse("a layer can keep one string, as a field of its options")
        captures += [f"{parameter.name} = Kept({parameter.name}, {text})" for text in texts]
    inputs = ["input", "target", "third"][: INPUT_COUNTS[layer.base]]
    body = f"{{ return {function}({', '.join([*inputs, *(parameter.name for parameter in layer.parameters)])}); }}"
    if layer.base == "Criterion":
        return f"{head} {{ function_ = [{', '.join(captures)}](const Criterion&, In input, In target) {body}; }}"
    if layer.base == "TripleCriterion":
        return f"{head} {{ function_ = [{', '.join(captures)}](In input, In target, In third) {body}; }}"
    return f"{head} : Lambda(builtin([{', '.join(captures)}](In input) {body}, {{{', '.join(settings)}}})) {{}}"


def constructors(layers: list[Layer]) -> Iterator[str]:
    yield from (constructor(layer) for layer in layers if layer.function)


def python_parameter(layer: Layer, parameter: Parameter) -> str:
    kind = re.sub(r"std::optional<(.*)>", r"\1", parameter.kind)
    if kind not in ANNOTATIONS:
        raise layer.refuse(f"Python has no type for {kind}; write the class by hand and say @unbound")
    default = {"{}": "None", "true": "True", "false": "False"}.get(parameter.default, parameter.default)
    return f"{parameter.name}: {ANNOTATIONS[kind]}{' | None' * (default == 'None')}{f' = {default}' * bool(default)}"


def python_class(layer: Layer) -> Iterator[str]:
    function = layer.function
    settings = [parameter for parameter in layer.flattened if parameter.name not in layer.tags.get("without", [])]
    settings += [Parameter("inplace", "bool", "false")] if takes_inplace(function) else []
    names = {setting.name for setting in settings}
    keywords = {keyword.name: keyword for keyword in keywords_of(function)}
    older = OLDER_SETTINGS if "size_average" in function.tags else ()
    if not names.issubset(keywords):
        raise layer.refuse(f"its parameters must have the names of those of {function.name}")

    yield f"class {layer.name}({'_Configured' if settings else 'Module'}):"
    summary = docstring(function).partition("\n\n")[0]
    doc = " ".join(filter(None, [f"`{function.name}`:", summary, without_cpp(layer.text)]))
    lines = textwrap.wrap(doc, 110)
    yield '    """' + "\n    ".join(lines) + "\n    " * (len(lines) > 1) + '"""'
    if settings:
        given = [*settings, *(Parameter(name, "bool", "{}") for name in older)]
        given.sort(key=lambda setting: list(keywords).index(setting.name) if older else 0)
        parameters = [python_parameter(layer, setting) for setting in given]
        if (count := sum(keywords[setting.name].is_positional for setting in given)) < len(given):
            parameters.insert(count, "*")
        yield f"    def __init__(self, {', '.join(parameters)}) -> None:"
        yield "        super().__init__()"
    for setting in sorted(settings, key=lambda setting: setting.name not in FIRST_ATTRIBUTES):
        name = setting.name
        if setting.kind == "Tensor":
            yield f'        self.register_buffer("{name}", {name})'
        elif name == "reduction" and older:
            yield "        self.reduction = native.chosen_reduction(size_average, reduce, reduction)"
        elif name == "stride" and setting.default == "{}":
            yield "        self.stride = kernel_size if stride is None else stride"
        else:
            yield f"        self.{name} = {name}"

    inputs = list(keywords)[: INPUT_COUNTS[layer.base]]
    arguments, is_in_order = [], True
    for keyword in list(keywords.values())[len(inputs) :]:
        is_in_order &= keyword.is_positional and keyword.name in names
        arguments += [f"{keyword.name}=" * (not is_in_order) + f"self.{keyword.name}"] if keyword.name in names else []
    annotated = (f"{name}: Tensor" + " | float" * ("Operand" in keywords[name].type) for name in inputs)
    yield f"    def forward(self, {', '.join(annotated)}) -> Tensor:"
    module = "_core" if function.namespace == "plait" else "F"
    yield f"        return {module}.{function.name}({', '.join([*inputs, *arguments])})"


def home_of(layer: Layer) -> str:
    """The module in which the class is written by hand."""
    paths = (Path(__file__).resolve().parents[2] / "python/plait/nn").glob("_*_layers.py")
    homes = (path.stem for path in paths if f"class {layer.name}(" in path.read_text(encoding="utf-8"))
    return next(homes, "_irregular_layers")


def python_module(doc: str, layers: list[Layer]) -> Iterator[str]:
    """It also offers those that are written by hand. ruff drops the imports that go unused."""
    generated = [layer for layer in layers if layer.function and "unbound" not in layer.tags]
    yield from [f'"""{doc}"""', "from collections.abc import Sequence"]
    yield from ["import plait._core.layers as native", "from .. import _core"]
    yield from ["from .._core import Tensor", "from . import functional as F"]
    yield from ["from ._layer import _Configured", "from .module import Module"]
    yield from (f"from .{home_of(layer)} import {layer.name}" for layer in layers if layer not in generated)
    yield f"__all__ = {[layer.name for layer in layers]}"
    yield from (line for layer in generated for line in python_class(layer))
