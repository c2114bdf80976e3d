"""For writing tests."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from . import _core
from ._core import Tensor, diagnostics

__all__ = ["assert_close", "make_tensor"]


def _as_number(value: object) -> bool | int | float | complex | None:
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.number | numpy.bool_):
        value = value.item()
    return value if isinstance(value, int | float | complex) else None


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


class _Comparison:
    """The options of one `assert_close`."""

    def __init__(
        self, allow_subclasses: bool, rtol: float | None, atol: float | None, equal_nan: bool, *checks: bool
    ) -> None:
        self.allow_subclasses, self.rtol, self.atol, self.equal_nan = allow_subclasses, rtol, atol, bool(equal_nan)
        self.check_device, self.check_dtype, self.check_stride = map(bool, checks)

    def mismatches(self, actual: Any, expected: Any, item: str = "") -> Iterator[str]:
        if _is_sequence(actual) and _is_sequence(expected):
            text = ""
            if len(actual) != len(expected):
                text = f"The lengths do not match: {len(actual)} where {len(expected)} was expected."
            keys: Any = range(len(expected))
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            missing, extra = [k for k in expected if k not in actual], [k for k in actual if k not in expected]
            text = ""
            if missing or extra:
                text = f"The keys do not match: {missing} are missing, and {extra} were not expected."
            keys = expected
        else:
            text, keys = self.of_leaves(actual, expected), ()
        if text:
            yield f"{text}\nThis is item {item}." if item else text
            return
        for key in keys:
            yield from self.mismatches(actual[key], expected[key], f"{item}[{key!r}]")

    def of_leaves(self, actual: Any, expected: Any) -> str:
        if actual is None or expected is None:
            return "" if actual is expected else f"Only the {'actual' if actual is None else 'expected'} value is None."
        own, wanted = _as_number(actual), _as_number(expected)
        if own is not None and wanted is not None:
            return self.of_numbers(own, wanted)
        own_type, wanted_type = type(actual), type(expected)
        is_related = issubclass(own_type, wanted_type) or issubclass(wanted_type, own_type)
        is_tensor_like = isinstance(actual, Tensor) or hasattr(actual, "__array__") or hasattr(actual, "__dlpack__")
        if not is_tensor_like or not (is_related if self.allow_subclasses else own_type is wanted_type):
            raise _core.TypeError(f"assert_close: cannot compare {own_type.__name__} with {wanted_type.__name__}")
        x, y = (value if isinstance(value, Tensor) else _core.as_tensor(value) for value in (actual, expected))
        return diagnostics.mismatch(
            x, y, self.rtol, self.atol, self.equal_nan, self.check_device, self.check_dtype, self.check_stride
        )

    def of_numbers(self, actual: complex, expected: complex) -> str:
        """Python's numbers need not fit any dtype."""
        if isinstance(actual, bool) and isinstance(expected, bool):
            return "" if actual == expected else f"The bools are not equal: {actual} where {expected} was expected."
        own, wanted = (_core.int64 if isinstance(x, int) else _core.float64 for x in (actual, expected))
        rtol, atol = diagnostics.tolerances(own, wanted, self.rtol, self.atol)
        if self.check_dtype and type(actual) is not type(expected):
            return f"The types do not match: {type(actual).__name__} where {type(expected).__name__} was expected."
        if actual == expected or (self.equal_nan and actual != actual and expected != expected):
            return ""
        distance = abs(actual - expected)
        allowed = atol + rtol * abs(expected) if rtol else atol
        if distance <= allowed and distance < math.inf:
            return ""
        return f"The numbers are not close: {actual} where {expected} was expected ({allowed:g} apart is allowed)."


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raises `AssertionError` unless the shapes are equal and `|actual - expected| <= atol + rtol * |expected|`.

    Takes tensors, NumPy arrays, numbers, None, and sequences and mappings of them. Give both tolerances or neither: by
    default they follow the dtypes. `msg` replaces the message, or is a function that rewrites it.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    comparison = _Comparison(allow_subclasses, rtol, atol, equal_nan, check_device, check_dtype, check_stride)
    for text in comparison.mismatches(actual, expected):
        raise AssertionError(msg(text) if callable(msg) else text if msg is None else msg)


def make_tensor(
    *shape: int | Sequence[int],
    dtype: _core.dtype,
    device: _core.device | str,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: _core.memory_format | None = None,
) -> Tensor:
    """Uniform random values in [`low`, `high`), as far as the dtype reaches.

    By default they go from -9 to 9, which integers include. `noncontiguous` leaves a gap after each element, and
    `exclude_zero` replaces 0 by 1 or by the smallest normal number.
    """
    sizes = cast(Sequence[int], shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape)
    return diagnostics.make_tensor(
        sizes, dtype, device, low, high, bool(requires_grad), bool(noncontiguous), bool(exclude_zero), memory_format
    )
