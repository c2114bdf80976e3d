"""Loss scaling for float16."""

from collections.abc import Iterable
from typing import Any, TypeVar

from .. import _core
from .._core import Tensor
from .._core.amp import Scaler
from .._pairs import as_argument
from .autocast_mode import _is_cuda_missing

Outputs = TypeVar("Outputs", bound=Tensor | Iterable[Any])


def _parameters(optimizer: Any) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class GradScaler(Scaler):
    """Multiplies a loss by a large number, so that its float16 gradients do not underflow.

    An iteration is `scale(loss).backward()`, `step(optimizer)` and `update()`. One whose gradients overflow takes no
    step, and multiplies the scale by `backoff_factor`. `growth_interval` others in a row multiply it by
    `growth_factor`. A scaler that is not `enabled`, or whose `device` is CUDA where there is none, does nothing.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        enabled = bool(enabled) and not _is_cuda_missing("GradScaler", device)
        super().__init__(init_scale, growth_factor, backoff_factor, growth_interval, enabled)

    def scale(self, outputs: Outputs) -> Outputs:
        """A tensor, or each of an iterable of tensors, times the scale."""
        return self._scaled(outputs) if self.is_enabled() else outputs

    def unscale_(self, optimizer: Any) -> None:
        """Divides the optimiser's gradients by the scale, in place, so they can be clipped or read before `step`."""
        if self.is_enabled():
            self._unscale(optimizer, _parameters(optimizer))

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscales the gradients if that is still to do. Unless one has an infinity or a NaN, it then returns
        `optimizer.step(*args, **kwargs)`."""
        if self.is_enabled():
            if "closure" in kwargs:
                raise _core.AutogradError("GradScaler: step() takes no closure, whose gradients it could not unscale")
            if not self._allows_step(optimizer, _parameters(optimizer)):
                return None
        return optimizer.step(*args, **kwargs)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.state_dict(), vars(self)

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        GradScaler.__init__(self, "cpu", enabled=bool(state[0]))
        self.load_state_dict(state[0])
        vars(self).update(state[1])

    def _scaled(self, value: Any) -> Any:
        if isinstance(output := as_argument(value), Tensor):
            return self._scale(output)
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise _core.ValueError(f"GradScaler: can scale a tensor or an iterable of them, not {type(value).__name__}")
        scaled = map(self._scaled, value)
        return getattr(value, "_make", type(value))(scaled) if isinstance(value, list | tuple) else scaled
