"""Calls every public function with extreme arguments, and finds each call that crashes, hangs or fails unclearly.

For each signature it first finds some ordinary calls that work. It then puts each extreme value in each place, and
tries random mixtures of extreme shapes and values.
"""

import argparse
import ast
import collections
import contextlib
import inspect
import math
import mmap
import random
import re
import sys
import warnings
from dataclasses import dataclass, replace

import plait
from child import OUT_OF_TIME, cap_time, exit_code_of
from sanitizer import IS_SANITIZED

MOST_ELEMENTS = 2**59
MOST_DIMENSIONS = 64
SMALL = 4096
# Reading every element of a vast expanded tensor is work that the caller asked for, so it is cut short, and no fault.
VAST_SECONDS = 0.02
HANG_SECONDS = 5
INTEGERS = [0, -1, 2**50, 2**58, 2**59, 2**62, -(2**62), 2**63 - 1, -(2**63), 1 - 2**63]
# A machine may well grant sizes like these, so they are tried only under a cap.
INTEGERS += [] if IS_SANITIZED else [2**31 - 1, 2**31, -(2**31), 2**32 + 1]
REALS = [math.nan, math.inf, -math.inf, 1e308, -1e308, 5e-324, 2.0**63]
WORDS = {
    "approximate": ["none", "tanh"],
    "indexing": ["ij", "xy"],
    "interpolation": ["linear", "nearest", "midpoint"],
    "mode": ["constant", "reflect", "replicate", "circular", "nearest", "linear", "bilinear", "fan_in"],
    "padding": ["same"],
    "padding_mode": ["zeros", "reflect", "circular"],
    "reduce": ["add", "multiply"],
    "reduction": ["none", "mean", "sum"],
    "rounding_mode": ["floor", "trunc"],
}
PYTHONS_OWN = re.compile("incompatible function arguments|slice step cannot|cannot convert float|Unable to allocate")
# These touch files or settings, or take the address of a stream.
LEFT_OUT = re.compile(r"save|load|set_default|set_num_threads|__dlpack__|__setstate__|__new__")


@dataclass(frozen=True)
class Sample:
    """A tensor to be made. If it is large, all its elements are one."""

    shape: tuple
    dtype: str
    value: float = 1
    far_strides: int = 0

    def make(self, with_gradient):
        x = plait.full([], self.value, dtype=getattr(plait, self.dtype)).expand(self.shape)
        x = x.clone() if x.numel() <= SMALL else x
        if self.far_strides:
            unused = (self.far_strides if size <= 1 else None for size in self.shape)
            x = x.as_strided(self.shape, [far or own for far, own in zip(unused, x.stride(), strict=True)])
        return x.requires_grad_(with_gradient and x.is_floating_point())


@dataclass(frozen=True)
class Parameter:
    name: str
    kinds: tuple
    is_optional: bool
    is_keyword: bool


def kinds_in(annotation):
    text = re.sub(r"\b(collections\.abc|builtins|plait)\.|\.?_core\.", "", annotation)
    return tuple(re.sub(r"(?<=\[int) \| None", "", text).replace("Sizes", "int | Sequence[int]").split(" | "))


def parameters_of(signature):
    text = re.sub(r"\b(from|lambda):", r"\1_:", re.sub(r"\\=?\d+", "0", signature))
    given = ast.parse(text + ": ...").body[0].args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    return [
        Parameter(p.arg, kinds_in(ast.unparse(p.annotation or ast.Name("Tensor"))), bool(d), p in given.kwonlyargs)
        for p, d in zip(positional + given.kwonlyargs, defaults, strict=True)
    ]


def signatures():
    seen = set()  # most methods are also functions
    for owner in plait, plait.Tensor, plait.nn.functional, plait.nn.init, plait.nn:
        for name, function in vars(owner).items():
            title = f"{owner.__name__}.{name}"
            if LEFT_OUT.search(name) or name == "__init__":
                continue
            for signature in getattr(function, "__nb_signature__", ()):
                if signature[:2] not in seen:
                    seen.add(signature[:2])
                    yield title, function, parameters_of(signature[0])
            if inspect.isclass(function) and issubclass(function, plait.nn.Module):
                yield title, as_function(function), layer_parameters(function)
    yield (
        "Tensor(storage)",
        on_storage,
        parameters_of("def f(x: Tensor, size: Sequence[int], stride: Sequence[int], offset: int)"),
    )
    yield "x[start:stop:step]", sliced, parameters_of("def f(x: Tensor, start: int, stop: int, step: int)")
    yield "x[index, None]", lambda x, index: x[index, None], parameters_of("def f(x: Tensor, index: Tensor | int)")
    yield "x[index] = value", assigned, parameters_of("def f(x: Tensor, index: Tensor | int, value: Tensor | float)")


def on_storage(x, size, stride, offset):
    return plait.Tensor(x.storage(), size, stride, offset)


def sliced(x, start, stop, step):
    return x[..., start:stop:step]


def assigned(x, index, value):
    x[index] = value
    return x


def as_function(layer):
    def call(x, **settings):
        module = layer(**settings)
        if not hasattr(module, "forward"):
            return None
        inputs = inspect.signature(module.forward).parameters.values()
        return module(*(x for p in inputs if p.default is p.empty))

    return call


def layer_parameters(layer):
    return [Parameter("x", ("Tensor",), False, False)] + [
        Parameter(p.name, kinds_in(inspect.formatannotation(p.annotation)), p.default is not p.empty, True)
        for p in inspect.signature(layer).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def ordinary(rng, name, kind, rank):
    if kind in ("Tensor", "object"):
        is_index = name in ("index", "indices", "sorter", "repeats") or rng.random() < 0.15
        dtype = "bool" if name in ("mask", "condition") else "int64" if is_index else "float32"
        return Sample((2,) * (rank if rng.random() < 0.6 else rng.choice([0, 1, 1, 1, 2])), dtype)
    if kind.startswith("Sequence["):
        length = rng.choice([1, 2, rank])
        return rng.choice([[ordinary(rng, name, kind[9:-1], rank)] * length, list(range(length)), [2] * length])
    choices = {"int": [0, 1, 1, 2], "float": [0.5, 1, 2], "bool": [False, True], "str": WORDS.get(name, [None])}
    return rng.choice(choices.get(kind, [None]))


def ordinary_call(rng, parameters):
    rank = rng.randrange(5)
    share = rng.choice([0.1, 0.4])
    return {
        p.name: ordinary(rng, p.name, rng.choice(p.kinds), rank)
        for p in parameters
        if not p.is_optional or rng.random() < share
    }


def extremes(parameter, old):
    if "int" in parameter.kinds or "float" in parameter.kinds:
        yield from INTEGERS
    if "float" in parameter.kinds:
        yield from REALS
    if "Sequence[int]" in parameter.kinds:
        old = old if isinstance(old, list) and old else [1, 1]
        for value in INTEGERS:
            yield from ([value] * len(old), [value, *old[1:]], [*old[:-1], value], [0, value])
        for length in MOST_DIMENSIONS, MOST_DIMENSIONS + 1:
            yield from ([1] * length, [2] * length, list(range(length)))
    if isinstance(old, Sample) and old.dtype != "bool":
        yield from (replace(old, value=value) for value in (INTEGERS if old.dtype == "int64" else REALS[:3]))
    if isinstance(old, list) and old and isinstance(old[0], Sample):
        yield from (old[:1] * count for count in (0, MOST_DIMENSIONS, MOST_DIMENSIONS + 1))


def reshaper(rng):
    """A function that gives samples extreme shapes, and keeps equal sizes equal more often than not."""
    sizes = [rng.choice([0, 0, 1, 2, 2]) for _ in range(5)]
    sizes[rng.randrange(5)] = rng.choice([2**50, 2**57])
    if rng.random() < 0.5:
        sizes[rng.choice([0, 1, -2, -1])] = 2**50
    is_from_end, share = rng.random() < 0.5, rng.choice([1, 1, 0.6])
    rank = rng.choice([None, None, None, MOST_DIMENSIONS - 1, MOST_DIMENSIONS])
    place, far = rng.randrange(3), rng.choice([0, 0, 0, 0, 0, 2**60, -(2**60), 2**63 - 1])

    def reshape(x):
        if isinstance(x, list):
            return [reshape(item) for item in x]
        if not isinstance(x, Sample) or rng.random() > share:
            return x
        if rank:
            return replace(x, shape=x.shape[:place] + (1,) * (rank - len(x.shape)) + x.shape[place:])
        shape = sizes[len(sizes) - len(x.shape) :] if is_from_end else sizes[: len(x.shape)]
        return replace(x, shape=tuple(shape), far_strides=far)

    return reshape


def make(value, with_gradient):
    if isinstance(value, list):
        return [make(item, with_gradient) for item in value]
    return value.make(with_gradient) if isinstance(value, Sample) else value


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [x for item in value for x in tensors_in(item)]
    return [value] if isinstance(value, plait.Tensor) else []


def call(function, parameters, arguments, with_gradient=False):
    made = {name: make(value, with_gradient) for name, value in arguments.items()}
    inputs = tensors_in(list(made.values()))
    positional = [made.pop(p.name) for p in parameters if not (p.is_optional or p.is_keyword)]
    results = tensors_in(function(*positional, **made))
    for y in results:
        shape = tuple(y.shape)
        assert len(shape) <= MOST_DIMENSIONS, f"a result has {len(shape)} dimensions"
        assert min(shape, default=0) >= 0 and math.prod(filter(None, shape)) <= MOST_ELEMENTS, f"shape {shape}"
        if y.numel() <= SMALL:
            y.detach().clone().isnan().any()
    if results and results[0].requires_grad and results[0].numel() <= SMALL:
        results[0].sum().backward()
        plait.eval(*(x.grad for x in inputs if x.is_leaf and x.grad is not None))


def extreme_calls(rng, function, parameters, effort):
    working = []
    for _ in range(150 * effort):
        arguments = ordinary_call(rng, parameters)
        with contextlib.suppress(Exception):
            call(function, parameters, arguments)
            working.append(arguments)
        if len(working) == 4 * effort:
            break
    for arguments in working[:effort]:
        for p in parameters:
            yield from (arguments | {p.name: value} for value in extremes(p, arguments.get(p.name)))
    for arguments in working * 6:
        reshape = reshaper(rng)
        mixed = {name: reshape(value) for name, value in arguments.items()}
        yield mixed
        changes = [(p.name, value) for p in parameters for value in extremes(p, mixed.get(p.name))]
        if changes:
            yield rng.choice([arguments, mixed]) | dict(rng.choices(changes, k=2))


def has_vast_input(value):
    if isinstance(value, list):
        return any(map(has_vast_input, value))
    return isinstance(value, Sample) and math.prod(value.shape) > SMALL


def faults_in(function, parameters, calls, is_in_place):
    """Makes the calls in a child, and after one that ends it goes on in another."""
    place = memoryview(mmap.mmap(-1, 8)).cast("q")
    skips_vast = False

    def make_calls():
        for i in range(place[0], len(calls)):
            # The last call's short cap must not run out in this one's name.
            cap_time(HANG_SECONDS)
            place[0] = i
            is_vast = has_vast_input(list(calls[i].values()))
            if is_vast and skips_vast:
                continue
            if is_vast:
                cap_time(VAST_SECONDS)
            try:
                call(function, parameters, calls[i], with_gradient=i % 2 == 1 and not is_in_place)
            except Exception as error:
                if not (isinstance(error, plait.Error) or PYTHONS_OWN.search(str(error))):
                    raise

    while (code := exit_code_of(make_calls)) != 0:
        arguments = calls[place[0]]
        place[0] += 1
        if code == OUT_OF_TIME and has_vast_input(list(arguments.values())):
            skips_vast = True
        else:
            yield f"{ {1: 'bad result or error', OUT_OF_TIME: 'hang'}.get(code, f'exit code {code}') }: {arguments}"


def sweep(seed=0, effort=1, only=""):
    """Returns the faults, and how many calls each function was given."""
    faults, counts = [], collections.Counter()
    for title, function, parameters in signatures():
        if not re.search(only, title):
            continue
        with warnings.catch_warnings(action="ignore"):
            calls = list(extreme_calls(random.Random(f"{seed} {title}"), function, parameters, effort))
            faults += (f"{title}: {fault}" for fault in faults_in(function, parameters, calls, title.endswith("_")))
        counts[title] += len(calls)
    return faults, counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=int, default=10, help="how many ordinary calls to start from")
    parser.add_argument("--only", default="", help="a pattern for the functions' names")
    faults, counts = sweep(**vars(parser.parse_args()))
    print(f"{counts.total()} calls of {len(+counts)} functions")
    print("No ordinary call worked for:", *(title for title, count in counts.items() if count == 0))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
