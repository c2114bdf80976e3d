"""Puts quantised weights into the layers that take them."""

from typing import TYPE_CHECKING, Any, TypeVar

from .. import _core
from .._core import Tensor
from .._quantized import QuantizedTensor
from .parameter import Parameter

if TYPE_CHECKING:
    from .module import Module

M = TypeVar("M", bound="Module")


class QuantizableWeights:
    """The tensors of a model that may be quantised, because every layer that holds them allows it."""

    def __init__(self, model: Any) -> None:
        # Keeping each tensor keeps its `id` from being used again.
        self._holders: dict[int, tuple[Tensor, list[tuple[Module, str]]]] = {}
        for module in model.modules():
            for name, x in (*module._parameters.items(), *module._buffers.items()):
                self._holders.setdefault(id(x), (x, []))[1].append((module, name))

    def __contains__(self, weight: Tensor) -> bool:
        _, holders = self._holders.get(id(weight), (weight, []))
        return bool(holders) and all(name in module._quantizable_names() for module, name in holders)

    def replace(self, weight: Tensor, data: Tensor) -> None:
        """Has each holder of `weight` take `data`."""
        new, (_, holders) = as_weight(data), self._holders[id(weight)]
        self._holders[id(new)] = new, holders
        for module, name in holders:
            put_weight(module, name, new)


def as_weight(data: Tensor) -> Tensor:
    return QuantizedTensor(data) if data.is_quantized else Parameter(data, requires_grad=False)


def put_weight(module: Any, name: str, weight: Tensor) -> None:
    """A quantised weight is a buffer, so that code which goes through a model's parameters never meets it."""
    requires_grad = vars(module).setdefault("_requires_grad_unless_quantized", {})
    if isinstance(old := getattr(module, name), Parameter):
        requires_grad[name] = old.requires_grad
    if isinstance(weight, Parameter):
        weight.requires_grad = requires_grad.pop(name, False)
    delattr(module, name)
    (module.register_parameter if isinstance(weight, Parameter) else module.register_buffer)(name, weight)


def quantize(model: M, bits: int = 8) -> M:
    """Quantises the weights of each Linear, Embedding and MultiheadAttention in `model` to 8 or 4 bits, and returns it.

    They become buffers, and keep their ties. One that is quantised already, or that another kind of layer shares, stays
    as it is. If any cannot be quantised, none is.
    """
    if not hasattr(model, "named_parameters"):
        raise _core.TypeError(
            f"nn.quantize: expected a module, not {type(model).__name__}; plait.quantize takes a tensor"
        )
    _core.quantize(_core.empty(0, device="cpu"), bits)  # checks `bits`, even if there is no weight
    weights, changes = QuantizableWeights(model), []
    for name, weight in model.named_parameters():
        if weight in weights and not weight.is_quantized:
            try:
                changes.append((weight, _core.quantize(weight, bits)))
            except _core.ValueError as error:
                raise _core.ValueError(f"{name}: {error}") from None
    for weight, data in changes:
        weights.replace(weight, data)
    return model
