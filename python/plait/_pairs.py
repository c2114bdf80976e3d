"""The named tuples that operations return."""

import collections
from collections.abc import Callable
from typing import Any

import plait

ValuesAndIndices = collections.namedtuple("ValuesAndIndices", "values indices", module="plait")
ValuesAndIndices.__doc__ = "Chosen elements and their int64 places, as `sort` and `topk` return them."

MantissaAndExponent = collections.namedtuple("MantissaAndExponent", "mantissa exponent", module="plait")
MantissaAndExponent.__doc__ = "The parts of floating numbers, as `frexp` returns them."
MinAndMax = collections.namedtuple("MinAndMax", "min max", module="plait")
MinAndMax.__doc__ = "What `aminmax` returns."
Histogram = collections.namedtuple("Histogram", "hist bin_edges", module="plait")
Histogram.__doc__ = (
    "The totals of some bins, and their edges. `histogramdd` gives a tuple of edges for each coordinate."
)


class Extremes(ValuesAndIndices):
    """What `max` and `min` give along a dimension: the pair `(values, indices)`.

    Its length, iteration and subscripts are the pair's. In arithmetic, in a tensor's methods and as an argument it
    serves as `values`.
    """

    __slots__ = ()
    __module__ = "plait"

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` look for special names on the object, and must not find the tensor's.
        if name.startswith("__"):
            raise AttributeError(f"'Extremes' object has no attribute '{name}'")
        return getattr(self.values, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._fields:
            raise AttributeError(f"cannot set '{name}' of a tuple")
        setattr(self.values, name, value)

    def __bool__(self) -> bool:
        raise plait.TypeError("the truth of what max(dim) or min(dim) gives is ambiguous; test its values or its len()")

    def __format__(self, spec: str) -> str:
        return format(self.values, spec) if spec else str(self)

    def __add__(self, other: Any) -> Any:
        is_tuple = isinstance(other, tuple) and not isinstance(other, Extremes)
        return tuple(self) + other if is_tuple else self.values + other


def _of_the_values(name: str) -> Callable[..., Any]:
    # The extension module takes the pair wherever it takes a tensor, `self` included.
    return lambda self, *args, **kwargs: getattr(plait.Tensor, name)(self, *args, **kwargs)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")
for _name in (
    *(form + name for name in _ARITHMETIC for form in ("", "r", "i") if form + name != "add"),
    *("matmul", "rmatmul", "eq", "ne", "lt", "le", "gt", "ge", "pos", "neg", "abs", "invert", "int", "float", "index"),
    *("array", "array_ufunc", "array_function", "dlpack", "dlpack_device"),
):
    setattr(Extremes, f"__{_name}__", _of_the_values(f"__{_name}__"))


def as_argument(value: Any) -> Any:
    """`value`, or its tensor of values if it came from `max` or `min`."""
    return value.values if isinstance(value, Extremes) else value
