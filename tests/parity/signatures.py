"""PyTorch's keywords, read from PyTorch, and those that the manual says are left out."""

import ast
import functools
import inspect
import re
from pathlib import Path
from typing import NamedTuple

import torch

import plait

MANUAL = Path(__file__).parents[2] / "docs" / "pytorch.md"

NOT_KEYWORDS = {"self", "_stacklevel", "_disable_byteorder_record"}
# One piece of code handles these for all operations, and test_layouts.py compares it.
FORMAT_KEYWORDS = {"layout", "pin_memory", "memory_format"}
# Parameters that PyTorch's signatures misname: the keyword that it takes for each, or None if it takes none.
MISNAMED = {
    "Tensor.random_": {"from_": "from"},
    "Tensor.uniform_": {"from_": "from"},
    "Tensor.requires_grad_": {"mode": "requires_grad"},
    "Tensor.to": {"other": "tensor"},
    "nn.functional.one_hot": {"tensor": "input"},
    "set_num_threads": {"num": None, "nthreads": None},
    "enable_grad": {"orig_func": None},
    "full": {"names": None},
    "result_type": dict.fromkeys(("scalar", "scalar1", "scalar2")),
    "Tensor.new": dict.fromkeys(("cls", "other", "size", "storage")),
    **{f"Tensor.{name}": {"out": None} for name in ("add", "sub", "mul", "floor_divide", "true_divide")},
}
# The signatures that it gives only in a docstring.
UNSTUBBED = """
def logsigmoid(input): ...
def Generator(device): ...
def finfo(type): ...
def iinfo(type): ...
def unique(input, sorted, return_inverse, return_counts, dim): ...
"""


class Overload(NamedTuple):
    positional: tuple
    keywords: frozenset


def overloads_in(body):
    found = {}
    for node in body:
        if isinstance(node, ast.FunctionDef):
            positional = tuple(a.arg for a in node.args.posonlyargs + node.args.args)
            keywords = frozenset(a.arg for a in node.args.args + node.args.kwonlyargs)
            found.setdefault(node.name, []).append(Overload(positional, keywords))
    return found


@functools.cache
def stubs(is_method):
    def parse(name):
        return ast.parse((Path(torch.__file__).parent / "_C" / name).read_text()).body

    if is_method:
        return overloads_in(
            next(node for node in parse("__init__.pyi") if getattr(node, "name", "") == "TensorBase").body
        )
    return overloads_in(parse("_nn.pyi")) | overloads_in(parse("_VariableFunctions.pyi") + parse("__init__.pyi"))


def find(xp, path):
    """What a dotted path, such as `Tensor.add_` or `nn.functional.pad`, names in a library."""
    return functools.reduce(getattr, path.split("."), xp)


def exists(path):
    try:
        if not path.startswith("operator."):
            find(plait, path)
    except AttributeError:
        return False
    return True


def declared_overloads(path):
    name, target = path.rpartition(".")[2], find(torch, path)
    written = overloads_in(ast.parse(UNSTUBBED).body).get(name)
    if written and not path.startswith("Tensor."):
        return written
    if not callable(target):
        return []
    try:
        parameters = inspect.signature(target).parameters.values()
    except ValueError:
        return stubs(path.startswith("Tensor.")).get(name, [])
    positional = tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    keywords = frozenset(p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return [Overload(positional, keywords)]


@functools.cache
def overloads(path):
    def corrected(names):
        return [MISNAMED.get(path, {}).get(name, name) for name in names]

    return [
        Overload(tuple(corrected(positional)), frozenset(corrected(named)) - {None, *NOT_KEYWORDS})
        for positional, named in declared_overloads(path)
    ]


def keywords(path):
    return {keyword for overload in overloads(path) for keyword in overload.keywords}


def manual_rows(heading):
    """The names in backquotes in each cell of the table under a heading of the manual's page."""
    section = MANUAL.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`([\w.]+)`", cell) for cell in row] for row in rows]


@functools.cache
def left_out(name):
    """The keywords of an operation that plait lacks."""
    short = name.rpartition(".")[2]
    return {word for words, names, _ in manual_rows("Keywords left out") if short in names for word in words}
