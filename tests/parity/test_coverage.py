"""Every public name that plait shares with PyTorch is compared with it somewhere."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from torch.testing._internal.common_modules import module_db

import plait
from harness import forms, names_with_cases
from scope import public_names
from signatures import exists, find
from test_samples import OPERATORS, forms_of

HERE = Path(__file__).parent


def words_in(path):
    """The attributes that a file uses, and the words in its strings other than docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return {node.attr for node in nodes if isinstance(node, ast.Attribute)} | set(re.findall(r"\w+", " ".join(strings)))


def compared_paths():
    sampled = {path for op in OPERATORS for path in forms_of(op)} | {info.name for info in module_db}
    return sampled | {path for name in names_with_cases() for path in forms(name)}


@pytest.mark.parametrize("namespace", ["", "Tensor", "nn", "nn.functional"], ids=lambda name: name or "torch")
def test_every_shared_name_is_compared(namespace):
    """By PyTorch's samples, by a case, or by a test that uses it."""
    words = set().union(*map(words_in, [*HERE.glob("test_*.py"), *HERE.glob("cases_*.py"), HERE / "inputs.py"]))
    shared = {path for path in public_names(namespace) if exists(path) and not inspect.ismodule(find(plait, path))}
    uncovered = sorted(path for path in shared - compared_paths() if path.rpartition(".")[2] not in words)
    assert not uncovered, f"nothing compares {' '.join(uncovered)}"
