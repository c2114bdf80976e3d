"""Writes the type stubs of the extension module, from its signatures: write_stubs.py FOLDER_THAT_HOLDS_THE_PACKAGE.

nanobind's own generator cannot see through the objects that add PyTorch's habits to its functions, and would read the
`int` of an annotation as `Tensor.int`.
"""

import ast
import copy
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

sys.path.insert(0, sys.argv[1])
from plait._signatures import outer_keywords, parse

HEADER = """\
# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc, type-arg"
import builtins
import collections.abc
import os
import pathlib
import typing

import plait._core as plait
import plait._core.autograd as autograd
from plait._callables import Count, Extent, Strides
"""
# The module has functions and constants of these names.
SHADOWED = re.compile(r"(?<![\w.'\"])(int|float|bool|slice|type|IndexError|TypeError|ValueError)\b")
OWN_CLASSES = re.compile(r"(?<![\w.'\"])(Tensor|dtype|device|Size|ValuesAndIndices)\b")
HIDDEN = {
    "__new__",
    "__setstate__",
    "__getstate__",
    "__reduce__",
    "__array_ufunc__",
    "__array_function__",
}


def annotation(text: str) -> ast.expr:
    text = text.replace("Sizes", "int | collections.abc.Sequence[int]")
    # A private class is used only in the module that defines it.
    text = text.replace("plait.autograd._", "_").replace("plait.autograd.", "autograd.")
    text = OWN_CLASSES.sub(r"plait.\1", SHADOWED.sub(r"builtins.\1", text))
    return ast.parse(text, mode="eval").body


def with_habits(function: ast.FunctionDef, outer: dict[str, str]) -> Iterator[ast.FunctionDef]:
    parameters = function.args
    by_name = {parameter.arg: parameter for parameter in parameters.args + parameters.kwonlyargs}
    extras = {
        alias: by_name[name].annotation for alias, name in [("axis", "dim"), ("keepdims", "keepdim")] if name in by_name
    }
    extras |= {name: ast.parse(kind, mode="eval").body for name, kind in outer.items()}
    for name, kind in extras.items():
        parameters.kwonlyargs.append(ast.arg(name, kind))
        parameters.kw_defaults.append(ast.Constant(...))
    yield function
    if parameters.args and (last := parameters.args[-1].annotation) and ast.unparse(last) == "Sizes":
        several = copy.deepcopy(function)
        several.args.vararg = ast.arg(several.args.args.pop().arg, ast.Name("int"))
        yield several


def overloads(name: str, value: Any, is_method: bool) -> Iterator[ast.FunctionDef]:
    is_operation = hasattr(value, "_takes_out")
    for signature in value.__nb_signature__:
        parsed = parse(re.sub(r"^def \w*", f"def {name}", signature[0]), *signature[1:])
        for function in with_habits(parsed, outer_keywords(value)) if is_operation else [parsed]:
            function = copy.deepcopy(function)
            if is_method and (positional := function.args.posonlyargs + function.args.args):
                positional[0].arg, positional[0].annotation = "self", None
            for node in ast.walk(function):
                if isinstance(node, ast.arg) and node.annotation:
                    node.annotation = annotation(ast.unparse(node.annotation))
                elif isinstance(node, ast.arg) and node.arg != "self":
                    node.annotation = annotation("typing.Any")
            if function.returns:
                # Which member of a union comes back depends on a flag, and a caller should not have to narrow it.
                result = ast.unparse(function.returns)
                function.returns = annotation("typing.Any" if re.match(r"Tensor \| (?!None)", result) else result)
            yield function


def function_lines(name: str, value: Any, is_method: bool, decorator: str | None = None) -> Iterator[str]:
    functions = list(overloads(name, value, is_method))
    for function in functions:
        if decorator or len(functions) > 1:
            yield f"@{decorator or 'typing.overload'}"
        yield from ast.unparse(function).splitlines()


def class_lines(name: str, value: type) -> Iterator[str]:
    if "_fields" in vars(value):
        yield f"class {name}(typing.NamedTuple):"
        yield from (f"    {field}: Tensor" for field in vars(value)["_fields"])
        return
    bases = [f"{base.__module__}.{base.__name__}" for base in value.__bases__ if base is not object]
    bases = [f"{base}[builtins.int, ...]" if base == "builtins.tuple" else base for base in bases]
    yield f"class {name}({', '.join(bases)}):"
    yield f"    {value.__doc__!r}"
    for member_name, member in vars(value).items():
        lines: list[str] = []
        if member_name in HIDDEN:
            continue
        if isinstance(member, property):
            lines += function_lines(member_name, member.fget, True, "property")
            if member.fset:
                lines += function_lines(member_name, member.fset, True, f"{member_name}.setter")
        elif hasattr(member, "__nb_signature__"):
            lines += function_lines(member_name, member, True)
        yield from (f"    {line}" for line in lines)


def module_lines(module: ModuleType) -> Iterator[str]:
    yield HEADER
    if hasattr(module, "__all__"):
        yield f"__all__ = {module.__all__}"
    for name, value in vars(module).items():
        if isinstance(value, type):
            yield from class_lines(name, value)
        elif hasattr(value, "__nb_signature__"):
            yield from function_lines(name, value, False)
        elif name == "__version__" or not name.startswith("_"):
            yield f"{name}: {type(value).__module__}.{type(value).__name__}"


def main() -> None:
    folder = Path(sys.argv[1], "plait/_core")
    for name, module in list(sys.modules.items()):
        if name.startswith("plait._core"):
            path = folder / f"{name.removeprefix('plait._core').lstrip('.') or '__init__'}.pyi"
            path.parent.mkdir(exist_ok=True)
            text = "\n".join(module_lines(module)) + "\n"
            # A submodule's stub knows its own classes by their short names.
            path.write_text(text if name == "plait._core" else text.replace(f"{name}.", ""))


if __name__ == "__main__":
    main()
