"""The names that programs take from PyTorch's inner modules. Each of these is loaded when it is first used."""

import importlib
from typing import Any

_INNER = ("batchnorm", "conv", "instancenorm", "lazy", "module", "utils")


def __getattr__(name: str) -> Any:
    if name in _INNER:
        return importlib.import_module(f"{__name__}.{name}")
    if not name[:1].isupper():
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module("plait.nn"), name)
