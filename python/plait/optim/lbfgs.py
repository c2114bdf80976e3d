"""Limited-memory BFGS."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.optim import check_lbfgs, step_lbfgs
from .optimizer import Optimizer, Params
from .standard import _options_among

_LISTS = ("old_dirs", "old_stps", "ro")
_NUMBERS = ("func_evals", "n_iter", "t", "prev_loss")
_OTHERS = ("d", "H_diag", "prev_flat_grad")


def _flat(kept: dict[str, Any]) -> dict[str, Tensor]:
    """In the form that the C++ class has."""
    entries = {name: kept[name] for name in _NUMBERS + _OTHERS if name in kept}
    entries |= {f"{name}.{i}": item for name in _LISTS for i, item in enumerate(kept.get(name, ()))}
    return {
        name: value if isinstance(value, Tensor) else _core.tensor(value, dtype=_core.float64, device="cpu")
        for name, value in entries.items()
    }


def _nested(flat: dict[str, Tensor]) -> dict[str, Any]:
    kept: dict[str, Any] = {name: [] for name in _LISTS if "d" in flat}
    for key, value in flat.items():
        name = key.partition(".")[0]
        if name in _LISTS:
            kept[name].append(value)
        else:
            kept[name] = value.item() if name in _NUMBERS else value
    return kept


class LBFGS(Optimizer):
    """Limited-memory BFGS, on one group of parameters as a single vector. `line_search_fn` may be "strong_wolfe"."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if max_eval is None:
            max_eval = max_iter * 5 // 4
        super().__init__(params, _options_among(locals()))
        self._group()

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Takes up to `max_iter` iterations, and returns the loss before them. `closure` clears the gradients, computes
        the loss, calls `backward` and returns the loss."""
        first: list[Any] = []

        def evaluate() -> float:
            loss = closure()
            if not first:
                first.append(loss)
            return float(loss.detach() if isinstance(loss, Tensor) else loss)

        group = self._group()
        kept = self.state[group["params"][0]]
        kept.update(_nested(step_lbfgs(group, _flat(kept), evaluate)))
        return first[0]

    def _group(self) -> dict[str, Any]:
        if len(self.param_groups) != 1 or not self.param_groups[0]["params"]:
            raise _core.ValueError("LBFGS: there must be just one parameter group, with some parameters")
        return self.param_groups[0]

    def _check_group(self, group: dict[str, Any], state: dict[Tensor, Any]) -> None:
        check_lbfgs(type(self).__name__, group, state)
