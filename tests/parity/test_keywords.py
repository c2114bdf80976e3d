"""Each function and method takes PyTorch's keywords, but for those that the manual leaves out."""

import inspect
import re

import pytest

import plait
from scope import public_names
from signatures import exists, find, keywords, left_out, manual_rows


def shared_functions(namespace):
    members = {path: find(plait, path) for path in public_names(namespace) if exists(path)}
    return [path for path, member in members.items() if callable(member) and not inspect.isclass(member)]


PATHS = [path for namespace in ("", "Tensor", "nn.functional") for path in shared_functions(namespace)]


def is_taken(path, keyword):
    """`inspect` shows only one overload, and the docstring has them all."""
    function = find(plait, path)
    has_signature = inspect.isfunction(function) or hasattr(function, "__signature__")
    parameters = inspect.signature(function).parameters if has_signature else {}
    return keyword in parameters or "kwargs" in parameters or bool(re.search(rf"[(,] ?\*?{keyword}:", function.__doc__))


def test_every_keyword_is_taken_or_left_out():
    missing = {path: [word for word in keywords(path) - left_out(path) if not is_taken(path, word)] for path in PATHS}
    assert {path: words for path, words in missing.items() if words} == {}


@pytest.mark.parametrize(("words", "names"), [row[:2] for row in manual_rows("Keywords left out")], ids=" ".join)
def test_keywords_left_out_are_pytorchs_and_are_refused(words, names):
    for name in names:
        paths = [path for path in [*PATHS, "autograd.gradcheck"] if path.rpartition(".")[2] == name]
        for word in words:
            having = [path for path in paths if word in keywords(path)]
            assert having, (name, word)
            for path in having:
                with pytest.raises(TypeError, match=r"unexpected keyword argument|incompatible function arguments"):
                    find(plait, path)(**{word: None})
                assert not is_taken(path, word), path
