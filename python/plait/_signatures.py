"""The signatures of the extension module's functions, for `inspect.signature` and for the stubs."""

import ast
import keyword
import re
from inspect import Parameter, Signature
from typing import Any

# The types of the keywords that are dealt with around an operation, and so are not in its own signature.
FORMAT_KEYWORDS = {
    "layout": "plait.layout | None",
    "pin_memory": "bool | None",
    "memory_format": "plait.memory_format | None",
}


def parse(signature: str, doc: str | None, defaults: tuple[object, ...] | None) -> ast.FunctionDef:
    """One of nanobind's signatures. A parameter that is named after a Python keyword gains an underscore."""

    def default(match: re.Match[str]) -> str:
        value = (defaults or ())[int(match[1])]
        return repr(value) if isinstance(value, int | float | str | None) else "..."

    signature = re.sub(r"\\=?(\d+)", default, signature)
    signature = re.sub(r"\b(\w+):", lambda m: m[1] + ("_:" if keyword.iskeyword(m[1]) else ":"), signature)
    (function,) = ast.parse(f"{signature}: {doc!r}" if doc else f"{signature}: ...").body
    assert isinstance(function, ast.FunctionDef)
    return function


def outer_keywords(operation: Any) -> dict[str, str]:
    """The keywords that an operation takes besides those of its overloads, with their types."""
    out = {"out": "Tensor | tuple[Tensor, ...] | None"} if operation._takes_out else {}
    return {name: FORMAT_KEYWORDS[name] for name in operation._format_keywords} | out


def _annotation(node: ast.expr | None) -> Any:
    return ast.unparse(node).replace("Sizes", "int | collections.abc.Sequence[int]") if node else Parameter.empty


def _parameter(node: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
    value = ast.literal_eval(default) if default else Parameter.empty
    return Parameter(node.arg, kind, default=value, annotation=_annotation(node.annotation))


def _signature(function: ast.FunctionDef, is_method: bool, outer: dict[str, str]) -> Signature:
    given = function.args
    positional = given.posonlyargs + given.args
    # No call can name `self`, or write out a Python keyword, nor therefore name what comes before one.
    unnamed = [place + 1 for place, node in enumerate(positional) if keyword.iskeyword(node.arg.removesuffix("_"))]
    first_named = max(len(given.posonlyargs), is_method, *unnamed)
    if is_method and positional:
        positional[0] = ast.arg("self", None)
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    parameters = [
        _parameter(node, Parameter.POSITIONAL_ONLY if place < first_named else Parameter.POSITIONAL_OR_KEYWORD, default)
        for place, (node, default) in enumerate(zip(positional, defaults, strict=True))
    ]
    parameters += [_parameter(given.vararg, Parameter.VAR_POSITIONAL)] if given.vararg else []
    for node, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        parameters.append(_parameter(node, Parameter.KEYWORD_ONLY, default))
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in outer.items()
    ]
    parameters += [_parameter(given.kwarg, Parameter.VAR_KEYWORD)] if given.kwarg else []
    return Signature(parameters, return_annotation=_annotation(function.returns))


def _reach(function: ast.FunctionDef) -> tuple[bool, int, int]:
    given = function.args
    needs_no_keyword = all(given.kw_defaults)
    return needs_no_keyword, len(given.defaults) + len(given.kw_defaults), len(given.args + given.kwonlyargs)


def signature_of(operation: Any) -> Signature:
    """Of several overloads, it gives the one with the most optional parameters; `help` lists them all."""
    function = max((parse(*overload) for overload in operation.__nb_signature__), key=_reach)
    return _signature(function, operation.__qualname__.startswith("Tensor."), outer_keywords(operation))
