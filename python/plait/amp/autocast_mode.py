"""Regions in which each operation chooses its own precision."""

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from .. import _core
from .._core import Tensor, get_autocast_dtype, is_autocast_enabled
from .._core.amp import AutocastBlock

P = ParamSpec("P")
R = TypeVar("R")


def is_autocast_available(device_type: str) -> bool:
    """Whether plait knows this type of device, all of which have autocast."""
    try:
        _core.device(device_type)
    except _core.DeviceError:
        return False
    return True


def _is_cuda_missing(owner: str, device_type: str) -> bool:
    """Warns if so. As in PyTorch, a program for CUDA then runs on the CPU in full precision."""
    is_missing = _core.device(device_type).type == "cuda" and not _core._has_cuda()
    if is_missing:
        warnings.warn(f"{owner}: CUDA is not available, so this is disabled", stacklevel=3)
    return is_missing


class autocast(AutocastBlock):
    """In a `with` block or a decorated function, runs products and convolutions in `dtype`, and in float32 the
    operations that need its range. It holds for this thread, and for tensors on `device_type`.

    `dtype` is bfloat16 or float16, by default that of `get_autocast_dtype`. `enabled=False` turns autocast off inside a
    region that has it on. `cache_enabled` changes nothing, since no converted weight is kept.
    """

    def __init__(
        self,
        device_type: str,
        dtype: _core.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise _core.ValueError(f"autocast: device_type must be a str, not {type(device_type).__name__}")
        self.device = device_type
        self.fast_dtype = get_autocast_dtype(device_type) if dtype is None else dtype
        is_half = self.fast_dtype in (_core.bfloat16, _core.float16)
        if enabled and _core.device(device_type).type == "cpu" and not is_half:
            warnings.warn(
                f"autocast: the CPU takes bfloat16 or float16, not {dtype}, so this is disabled", stacklevel=2
            )
            enabled = False
        self._enabled = bool(enabled) and not _is_cuda_missing("autocast", device_type)
        super().__init__(device_type, self.fast_dtype, self._enabled)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if not callable(function):
            raise _core.TypeError(f"autocast: can decorate a function, not {type(function).__name__}; use it in `with`")

        @functools.wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            with self:
                return function(*args, **kwargs)

        return run


def _converted(value: Any, device_type: str, dtype: _core.dtype) -> Any:
    if isinstance(value, Tensor):
        is_there = value.device.type == _core.device(device_type).type
        return value.to(dtype) if is_there and value.is_floating_point() and value.dtype != _core.float64 else value
    if isinstance(value, Mapping):
        return {key: _converted(item, device_type, dtype) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_converted(item, device_type, dtype) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: _core.dtype | None = None
) -> Callable[..., Any]:
    """Decorates the `forward` of an `autograd.Function`, for `custom_bwd`. With `cast_inputs`, a call under autocast
    converts the floating tensors on `device_type`, other than float64, to that dtype, and runs with autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_on = is_autocast_enabled(device_type)
        ctx._autocast = AutocastBlock(device_type, get_autocast_dtype(device_type), is_on and cast_inputs is None)
        if is_on and cast_inputs is not None:
            args, kwargs = _converted((args, kwargs), device_type, cast_inputs)
        with ctx._autocast:
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorates the `backward` of an `autograd.Function`, to run with the autocast that its `custom_fwd` ran with."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(ctx, "_autocast"):
            raise _core.AutogradError("custom_bwd: forward must take ctx, and be decorated with custom_fwd")
        with ctx._autocast:
            return bwd(ctx, *args, **kwargs)

    return backward
