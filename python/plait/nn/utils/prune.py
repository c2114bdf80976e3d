"""Setting some of a weight's elements to zero, and keeping them so.

A pruned `weight` is the parameter `weight_orig` times the buffer `weight_mask`, and each call of the module computes
it. An `amount` is a count if it is an integer, and else a share. It is taken from what earlier prunings have left.
"""

import abc
import numbers
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import plait._core.module_tools as native

from ... import _core
from ..._core import Tensor
from ..module import Module
from ._conversions import parameters_to_vector
from ._derived import plain_parameter

M = TypeVar("M", bound=Module)


def _find(module: Module, name: str) -> "tuple[int, BasePruningMethod] | None":
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key, hook
    return None


def _scores_for(x: Tensor, scores: Tensor | None) -> Tensor:
    if scores is not None and scores.shape != x.shape:
        raise _core.ShapeError(f"prune: the scores have shape {list(scores.shape)}, and the tensor {list(x.shape)}")
    return x if scores is None else scores


class BasePruningMethod(abc.ABC):
    """A way to prune, and the forward pre-hook that applies its mask.

    A subclass has `compute_mask`, and a `PRUNING_TYPE` that says what that is given after an earlier pruning: the
    elements that are left if "unstructured", the slices along `dim` if "structured", and everything if "global".
    """

    PRUNING_TYPE: str
    _tensor_name: str

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with more zeros, for the scores `t`."""

    def apply_mask(self, module: Module) -> Tensor:
        """The pruned tensor."""
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        mask: Tensor = getattr(module, f"{self._tensor_name}_mask")
        return mask.to(original.dtype) * original

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @classmethod
    def apply(
        cls, module: Module, name: str, *args: Any, importance_scores: Tensor | None = None, **kwargs: Any
    ) -> "BasePruningMethod":
        """Prunes with `cls(*args, **kwargs)`, by the scores if there are any and else by the tensor's values."""
        method: BasePruningMethod = cls(*args, **kwargs)
        method._tensor_name = name
        if found := _find(module, name):
            key, earlier = found
            method = PruningContainer(*(earlier if isinstance(earlier, PruningContainer) else [earlier]), method)
            scores = _scores_for(getattr(module, name), importance_scores)
            mask = method.compute_mask(scores, getattr(module, f"{name}_mask").detach().clone())
            del module._forward_pre_hooks[key]
        else:
            original = plain_parameter("prune", module, name)
            mask = method.compute_mask(_scores_for(original, importance_scores), _core.ones_like(original))
            module.register_parameter(f"{name}_orig", original)
            delattr(module, name)
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        module.register_forward_pre_hook(method)
        return method

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A pruned copy of any tensor."""
        mask = _core.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores_for(t, importance_scores), mask)

    def remove(self, module: Module) -> None:
        """Makes the pruned tensor a plain parameter, which keeps its zeros."""
        name = self._tensor_name
        original = getattr(module, f"{name}_orig")
        original.data = self.apply_mask(module)
        for suffix in ("", "_orig", "_mask"):
            delattr(module, name + suffix)
        setattr(module, name, original)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order. Its mask is that of the last, on what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Adds a method for the same tensor."""
        if not isinstance(method, BasePruningMethod):
            raise _core.TypeError(f"PruningContainer: a {type(method).__name__} is not a pruning method")
        if vars(self).setdefault("_tensor_name", method._tensor_name) != method._tensor_name:
            raise _core.ValueError(f"PruningContainer: this is for '{self._tensor_name}', not '{method._tensor_name}'")
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return _pruned_further(self[-1], t, default_mask)


def _pruned_further(method: Any, scores: Tensor, mask: Tensor) -> Tensor:
    left: Any
    if method.PRUNING_TYPE == "unstructured":
        left = mask == 1
    elif method.PRUNING_TYPE == "structured":
        is_left = native.as_weight_matrix(mask, method.dim).sum(1) != 0
        left = (*[slice(None)] * (method.dim % mask.ndim), is_left)
    elif method.PRUNING_TYPE == "global":
        left = ...
    else:
        raise _core.ValueError(
            f"prune: PRUNING_TYPE is {method.PRUNING_TYPE!r}, not unstructured, structured or global"
        )
    result = mask.to(scores.dtype).clone()
    result[left] = method.compute_mask(scores[left], default_mask=mask[left]).to(result.dtype)
    return result


class _ByAmount(BasePruningMethod):
    def __init__(self, amount: float) -> None:
        if not isinstance(amount, numbers.Real):
            raise _core.TypeError(f"prune: amount must be a number, not {type(amount).__name__}")
        if not (amount >= 0 if isinstance(amount, numbers.Integral) else 0 <= amount <= 1):
            raise _core.ValueError(f"prune: amount must be a count, or a share from 0 to 1, not {amount}")
        self.amount: Any = amount

    def _is_kept(self, scores: Tensor) -> Tensor:
        """False at the lowest of the scores."""
        size = scores.numel()
        count = int(self.amount) if isinstance(self.amount, numbers.Integral) else round(self.amount * size)
        if count > size:
            raise _core.ValueError(f"prune: cannot take {count} from {size}")
        lowest = scores.detach().flatten().topk(count, largest=False).indices
        return scores.new_ones(size, dtype=_core.bool).index_fill_(0, lowest, False).view(scores.shape)


class _BySlices(_ByAmount):
    PRUNING_TYPE = "structured"
    dim: int

    def _slices(self, t: Tensor) -> Tensor:
        if t.ndim < 2:
            raise _core.ValueError(f"prune: slices need at least 2 dimensions, not shape {list(t.shape)}")
        return native.as_weight_matrix(t.detach(), self.dim)

    def _without_lowest(self, scores: Tensor, mask: Tensor) -> Tensor:
        return mask * self._is_kept(scores).view(-1, *[1] * (mask.ndim - 1 - self.dim % mask.ndim))


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class RandomUnstructured(_ByAmount):
    """Prunes elements at random."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._is_kept(_core.rand(t.shape, dtype=_core.float32, device=t.device))


class L1Unstructured(_ByAmount):
    """Prunes the elements that are nearest to zero."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._is_kept(t.abs())


class RandomStructured(_BySlices):
    """Prunes slices along `dim` at random."""

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(_core.rand(len(self._slices(t)), device=t.device), default_mask)


class LnStructured(_BySlices):
    """Prunes the slices along `dim` that have the least `n`-norm."""

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return self._without_lowest(self._slices(t).norm(2 if self.n == "fro" else float(self.n), 1), default_mask)


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * _scores_for(default_mask, self.mask).to(default_mask.dtype)


def identity(module: M, name: str) -> M:
    """Gives a tensor a mask of ones, so that a pruned state can be loaded."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: M, name: str, amount: float) -> M:
    """Prunes elements at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(module: M, name: str, amount: float, importance_scores: Tensor | None = None) -> M:
    """Prunes the elements that are nearest to zero, or whose scores are."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: M, name: str, amount: float, dim: int) -> M:
    """Prunes slices along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: M, name: str, amount: float, n: float | str, dim: int, importance_scores: Tensor | None = None
) -> M:
    """Prunes the slices along `dim` that have the least `n`-norm, or whose scores have."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def custom_from_mask(module: M, name: str, mask: Tensor) -> M:
    """Prunes where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prunes several tensors as if they were one, with `pruning_method(**kwargs)`."""
    places, method = [(module, name) for module, name in parameters], pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise _core.TypeError(f"global_unstructured: the method is {method.PRUNING_TYPE}, not unstructured")
    tensors = {place: getattr(*place) for place in places}
    scores = [_scores_for(x, (importance_scores or {}).get(place)) for place, x in tensors.items()]
    masks = [getattr(module, f"{name}_mask", _core.ones_like(x)) for (module, name), x in tensors.items()]
    mask = _pruned_further(method, parameters_to_vector(scores), parameters_to_vector(masks))
    for (place, x), part in zip(tensors.items(), mask.split([x.numel() for x in masks]), strict=True):
        custom_from_mask(*place, part.view_as(x))


def remove(module: M, name: str) -> M:
    """Makes a pruned tensor a plain parameter, which keeps its zeros but may now be trained away from them."""
    if (found := _find(module, name)) is None:
        raise _core.ValueError(f"prune.remove: '{name}' of {type(module).__name__} is not pruned")
    key, method = found
    method.remove(module)
    del module._forward_pre_hooks[key]
    return module


def is_pruned(module: Module) -> bool:
    """Whether a tensor of this module, or of one under it, is pruned."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
