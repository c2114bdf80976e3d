"""Seeded arguments for the cases, described apart from either library."""

import math
import random
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

INF, NAN = math.inf, math.nan
EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}
FLOATS = tuple(EPSILON)
INTEGERS = ("int8", "int16", "int32", "int64", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")
UNSIGNED = ("uint16", "uint32", "uint64")

# The lengths are coprime, so that the trials pair every dtype with every size, and each of those with every flavour.
DTYPE_CYCLE = (*DTYPES, "float32", "float64", "float32")
SIZE_CYCLE = ("small", "small", "large", "small", "empty", "small", "0-d")
FLAVOUR_CYCLE = ("plain", "special", "ties", "extreme")
TRIALS = len(DTYPE_CYCLE) * len(SIZE_CYCLE)
FUSION_THRESHOLD = 8192

trial = SimpleNamespace()


def begin_trial(seed, number):
    trial.random = random.Random(f"{seed} {number}")
    trial.numbers = np.random.default_rng(trial.random.getrandbits(64))
    trial.dtype, trial.size, trial.flavour = (c[number % len(c)] for c in (DTYPE_CYCLE, SIZE_CYCLE, FLAVOUR_CYCLE))


@dataclass(frozen=True)
class Data:
    """A tensor to be made in each library."""

    values: np.ndarray
    dtype: str
    layout: str = "dense"
    differentiable: bool = True

    shape = property(lambda self: self.values.shape)
    ndim = property(lambda self: self.values.ndim)

    def __repr__(self):
        values = self.values.tolist() if self.values.size <= 24 else "..."
        return f"<{self.dtype} {self.shape} {self.layout} {values}>"


@dataclass(frozen=True)
class Own:
    """Something that each library has its own of, such as a dtype."""

    text: str
    make: object

    def __repr__(self):
        return self.text


def args(*positional, **keywords):
    return positional, keywords


def one_of(*choices):
    return trial.random.choice(choices)


def between(low, high):
    return trial.random.randint(low, high)


def chance(probability):
    return trial.random.random() < probability


def flag():
    return chance(0.5)


def maybe(value):
    return one_of(value, None)


def shuffled(items):
    return trial.random.sample(list(items), len(items))


def number():
    return one_of(0, 1, 2, 3, -1, -2, 7, 0.5, -0.5, 2.0, -1.75, 0.1, 0.0, -0.0, True, False, INF, -INF, NAN, 300)


def dtype(*names):
    name = one_of(*(names or DTYPES))
    return Own(name, lambda xp: getattr(xp, name))


def generator():
    return Own("Generator()", lambda xp: xp.Generator().manual_seed(5))


def shape(rank=None, least=0):
    """Of `rank` dimensions, or else of at least `least`."""
    if rank is None:
        rank = least if trial.size == "0-d" else between(max(least, 1), max(least, 3))
    sizes = [between(1, 4) for _ in range(rank)]
    if rank and trial.size == "empty":
        sizes[between(0, rank - 1)] = 0
    if rank and trial.size == "large":
        sizes = [round(FUSION_THRESHOLD ** (1 / rank)) + between(1, 3) for _ in sizes]
    return tuple(sizes)


def rounded(values, name):
    """`values` as the nearest NumPy dtype, holding only numbers of the dtype `name`."""
    with np.errstate(over="ignore"):
        values = np.array(values, dtype="float32" if name == "bfloat16" else name)
    if name == "bfloat16":
        values.view("uint32")[...] &= 0xFFFF0000
    return values


def given(values, name=None, differentiable=True):
    """A tensor of these values, in any layout."""
    name = name or trial.dtype
    return Data(rounded(values, name), name, one_of("dense", "dense", "transposed", "strided"), differentiable)


def constant(x):
    return replace(x, differentiable=False)


def sprinkled(values, specials):
    share = one_of(0.1, 0.4) if values.size < 100 else one_of(3 / values.size, 0.2)
    return np.where(trial.numbers.random(values.shape) < share, trial.numbers.choice(specials, values.shape), values)


def data(sizes=None, name=None, extreme=False):
    """A tensor of the trial's dtype and flavour. With `extreme`, it may span the dtype's whole range."""
    sizes, name, numbers = shape() if sizes is None else tuple(sizes), name or trial.dtype, trial.numbers
    is_extreme = extreme and trial.flavour == "extreme"
    if name == "bool":
        values = numbers.random(sizes) < 0.5
    elif name not in FLOATS:
        limits = np.iinfo(name)
        values = numbers.integers(max(limits.min, -5), 6, sizes, dtype=name)
        if trial.flavour == "plain":
            values = np.where(values == 0, 7, values)
        if is_extreme:
            values = sprinkled(values, np.array([limits.min, limits.max, limits.max // 3], name))
    elif is_extreme:
        reach = {"float16": 5, "float64": 308}.get(name, 38)
        values = numbers.uniform(-1, 1, sizes) * 10 ** (reach * numbers.uniform(-1, 1, sizes) ** 3)
    elif trial.flavour == "ties":
        values = numbers.integers(-4, 5, sizes) / 2
    else:
        values = np.asarray(numbers.normal(0, 1.5, sizes))
        if trial.flavour == "special":
            values = sprinkled(values, [NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0])
    x = given(values, name)
    if x.ndim and chance(0.08):
        return Data(np.broadcast_to(x.values[:1], sizes).copy(), name, "expanded")
    return x


def floating():
    """The trial's dtype, but seldom one that an operation on real numbers would only refuse."""
    if trial.dtype not in FLOATS and chance(0.8):
        trial.dtype = one_of("float32", "float64")
    return trial.dtype


def real(sizes=None):
    return data(sizes, floating())


def uniform(sizes, low=0.0, high=1.0, name=None):
    return given(trial.numbers.uniform(low, high, sizes), name or floating())


def mask(sizes):
    return data(sizes, "bool")


def integers(sizes, low, high, name="int64"):
    """In [low, high), or `low` if that is empty."""
    return given(trial.numbers.integers(low, max(high, low + 1), sizes), name)


def within(sizes):
    """A shape that broadcasts to `sizes`."""
    return sizes if flag() else tuple(one_of(size, size, 1) for size in sizes[between(0, len(sizes)) :])


def mixed():
    return one_of(*DTYPES) if chance(0.3) else trial.dtype


def operands(count=2, extreme=False):
    """Tensors that broadcast, and that may differ in dtype."""
    sizes = shape()
    tensors = [data(sizes, None, extreme), *(data(within(sizes), mixed(), extreme) for _ in range(count - 1))]
    return tensors if chance(0.8) else shuffled(tensors)


def dim(x, extra=0):
    """A dimension of `x`, counted from either end, and now and then one too far."""
    rank = max(x.ndim + extra, 1)
    return one_of(rank, -rank - 1) if chance(0.02) else between(-rank, rank - 1)


def dims(x):
    rank = max(x.ndim, 1)
    return tuple(d - one_of(0, rank) for d in shuffled(range(rank))[: between(1, rank)])


def length(x, d):
    return x.shape[d % x.ndim] if x.ndim else 1


def resized(sizes, d, size):
    return tuple(size if i == d % len(sizes) else old for i, old in enumerate(sizes))
