"""Makes, in either library, the functions and arguments of a sample that was written for PyTorch."""

import dataclasses
import functools
import types
from collections import defaultdict

import torch

from inputs import Data
from signatures import find

NAMESPACES = ("", "Tensor.", "nn.", "nn.functional.", "nn.init.", "nn.utils.rnn.")


@functools.cache
def paths_by_identity():
    paths = defaultdict(list)
    for prefix in NAMESPACES:
        space = find(torch, prefix.rstrip(".")) if prefix else torch
        for name in dir(space) if prefix == "Tensor." else list(vars(space)):
            paths[id(getattr(space, name))].append(prefix + name)
    return paths


def function_in(xp, function, name=""):
    """Raises AttributeError if the library lacks it. Of several names for one function, `name` is preferred."""
    if isinstance(function, functools.partial):
        return functools.partial(function_in(xp, function.func, name), *function.args, **function.keywords)
    if getattr(function, "__module__", None) and function.__module__.startswith("torch.testing"):
        # A wrapper among the samples runs as it is written, with the library in the place of `torch`.
        scope = {"torch": xp, "F": xp.nn.functional, "wrapper_set_seed": lambda f, *args, **kwargs: f(*args, **kwargs)}
        return types.FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    if xp is torch:
        return function
    paths = paths_by_identity()[id(function)] or [f"nn.functional.{function.__name__}"]
    return find(xp, next((path for path in paths if name in (path, path.removeprefix("Tensor."))), paths[0]))


def record_arguments(layer):
    """Samples hold such layers ready made, and the other library needs to know how."""
    initialise = layer.__init__

    @functools.wraps(initialise)
    def recording(self, *args, **kwargs):
        initialise(self, *args, **kwargs)
        self.made_with = args, kwargs

    layer.__init__ = recording


for layer in (torch.nn.TransformerEncoderLayer, torch.nn.PairwiseDistance, torch.nn.GELU, torch.nn.ReLU):
    record_arguments(layer)


def items_in(value):
    """All that is within nested sequences and dictionaries."""
    if isinstance(value, dict | tuple | list):
        return [x for item in (value.values() if isinstance(value, dict) else value) for x in items_in(item)]
    return [value]


def is_real_and_dense(value):
    def is_so(x):
        if isinstance(x, torch.Tensor):
            return not x.is_complex() and x.layout == torch.strided
        return not (isinstance(x, complex) or (isinstance(x, torch.dtype) and x.is_complex))

    return all(map(is_so, items_in(value)))


def dtype_name(dtype):
    return str(dtype).removeprefix("torch.")


def values_of(tensor):
    return (tensor.detach().float() if tensor.dtype == torch.bfloat16 else tensor.detach()).numpy()


def described(value):
    """As the exceptions in differences.py expect arguments."""
    if isinstance(value, torch.Tensor):
        layout = "dense" if value.is_contiguous() else "expanded" if 0 in value.stride() else "strided"
        return Data(values_of(value), dtype_name(value.dtype), layout)
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    return type(value)(map(described, value)) if type(value) in (tuple, list) else value


class Copier:
    """Copies arguments into a library. Tensors keep their strides, their offsets and the memory that they share."""

    def __init__(self, xp, *, with_gradients=False, in_float64=False):
        self.xp, self.with_gradients, self.in_float64 = xp, with_gradients, in_float64
        self.storages, self.tensors, self.leaves = {}, [], []

    def __call__(self, value):
        match value:
            case torch.Tensor():
                return self.tensor(value)
            case torch.dtype() | torch.memory_format() | torch.layout():
                return getattr(self.xp, dtype_name(value))
            case torch.device():
                return self.xp.device(str(value))
            case torch.Size():
                return self.xp.Size(value)
            case torch.nn.Module():
                args, kwargs = self(value.made_with)
                return function_in(self.xp, type(value))(*args, **kwargs)
            case torch.nn.LinearCrossEntropyOptions():
                return self.xp.nn.LinearCrossEntropyOptions(**self(dataclasses.asdict(value)))
            case torch.nn.utils.rnn.PackedSequence():
                return function_in(self.xp, type(value))(*map(self, value))
            case tuple() | list():
                return (list if isinstance(value, list) else tuple)(map(self, value))
            case dict():
                return {key: self(item) for key, item in value.items()}
            case types.FunctionType() | types.BuiltinFunctionType():
                return function_in(self.xp, value)
        return value

    def tensor(self, x):
        storage = x.untyped_storage()
        key = storage.data_ptr(), x.dtype
        if key not in self.storages:
            whole = x.detach().as_strided((storage.nbytes() // x.itemsize,), (1,), 0)
            dtype = torch.float64 if self.in_float64 and x.is_floating_point() else x.dtype
            self.storages[key] = self.xp.tensor(values_of(whole)).to(self(dtype))
        offset = x.storage_offset() if x.numel() else 0
        copy = self.storages[key].as_strided(tuple(x.shape), x.stride(), offset).detach()
        if self.with_gradients and x.requires_grad:
            self.leaves.append(copy.requires_grad_())
        self.tensors.append(copy)
        return copy
